package config

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// kind is a set of allowed values.
type kind struct {
	wire    kmsg.ConfigType
	allowed string // completes "want ..."
	// clean returns the one spelling of an allowed value. Its input has no surrounding space.
	clean func(string) (string, bool)
}

var (
	boolean = kind{kmsg.ConfigTypeBoolean, "true or false", oneOf("true", "false").clean}

	text = kind{kmsg.ConfigTypeString, "printable UTF-8 text", func(s string) (string, bool) {
		return s, !strings.ContainsFunc(s, func(r rune) bool { return r == utf8.RuneError || unicode.IsControl(r) })
	}}

	ratio = kind{kmsg.ConfigTypeDouble, "a number from 0 to 1", func(s string) (string, bool) {
		cleaned, ok := anyDouble.clean(s)
		f := value(cleaned).float64()
		return javaDouble(math.Abs(f)), ok && f >= 0 && f <= 1
	}}

	anyDouble = kind{kmsg.ConfigTypeDouble, "a number", func(s string) (string, bool) {
		f, err := strconv.ParseFloat(strings.TrimRight(s, "dDfF"), 64) // Java allows a suffix for the type
		return javaDouble(max(min(f, math.MaxFloat64), -math.MaxFloat64)), err == nil && !math.IsNaN(f)
	}}

	anyInt  = intFrom(math.MinInt32)
	anyLong = longFrom(math.MinInt64)
)

// javaDouble prints a number as Java does, or tools that compare text see a change.
func javaDouble(f float64) string {
	digits, suffix := strconv.FormatFloat(f, 'f', -1, 64), ""
	if size := math.Abs(f); size >= 1e7 || size > 0 && size < 1e-3 {
		mantissa, exponent, _ := strings.Cut(strconv.FormatFloat(f, 'E', -1, 64), "E")
		digits, suffix = mantissa, fmt.Sprint("E", value(exponent).int64())
	}
	if !strings.Contains(digits, ".") {
		digits += ".0"
	}
	return digits + suffix
}

func shortFrom(low int64) kind        { return integer(kmsg.ConfigTypeShort, low, math.MaxInt16) }
func intFrom(low int64) kind          { return intBetween(low, math.MaxInt32) }
func intBetween(low, high int64) kind { return integer(kmsg.ConfigTypeInt, low, high) }
func longFrom(low int64) kind         { return integer(kmsg.ConfigTypeLong, low, math.MaxInt64) }

func integer(wire kmsg.ConfigType, low, high int64) kind {
	allowed := fmt.Sprintf("an integer from %d to %d", low, high)
	switch {
	case low == math.MinInt64:
		allowed = "a 64-bit integer"
	case low == math.MinInt32:
		allowed = "a 32-bit integer"
	case high == math.MaxInt64:
		allowed = fmt.Sprintf("a 64-bit integer of at least %d", low)
	}
	return kind{wire, allowed, func(s string) (string, bool) {
		n, err := strconv.ParseInt(s, 10, 64)
		return strconv.FormatInt(n, 10), err == nil && n >= low && n <= high
	}}
}

// oneOf allows the given words, in any letter case.
func oneOf(words ...string) kind {
	return kind{kmsg.ConfigTypeString, "one of " + strings.Join(words, ", "), func(s string) (string, bool) {
		i := slices.IndexFunc(words, func(word string) bool { return strings.EqualFold(word, s) })
		if i < 0 {
			return "", false
		}
		return words[i], true
	}}
}

// listOf allows items separated by commas. It drops empty and repeated ones.
func listOf(item kind) kind {
	return kind{kmsg.ConfigTypeList, "a comma-separated list, each item " + item.allowed, func(s string) (string, bool) {
		var items []string
		seen := map[string]bool{}
		for _, raw := range value(s).list() {
			cleaned, ok := item.clean(raw)
			if !ok {
				return "", false
			}
			if !seen[cleaned] {
				seen[cleaned] = true
				items = append(items, cleaned)
			}
		}
		return strings.Join(items, ","), true
	}}
}

// where narrows a kind to the cleaned values that pass a test.
func (k kind) where(allowed string, test func(value) bool) kind {
	return kind{k.wire, allowed, func(s string) (string, bool) {
		s, ok := k.clean(s)
		return s, ok && test(value(s))
	}}
}

func (k kind) orEmpty() kind {
	return kind{k.wire, k.allowed + ", or nothing", func(s string) (string, bool) {
		if s == "" {
			return "", true
		}
		return k.clean(s)
	}}
}

// as changes the type that DescribeConfigs reports.
func (k kind) as(wire kmsg.ConfigType) kind {
	k.wire = wire
	return k
}

// value is text that its setting's kind has cleaned, so reading it cannot fail.
type value string

func (v value) int64() int64 {
	n, _ := strconv.ParseInt(string(v), 10, 64)
	return n
}

func (v value) float64() float64 {
	f, _ := strconv.ParseFloat(string(v), 64)
	return f
}

func (v value) int() int     { return int(v.int64()) }
func (v value) int32() int32 { return int32(v.int64()) }
func (v value) bool() bool   { return v == "true" }

// millis saturates at the 292 years that a time.Duration holds. A negative value is zero.
func (v value) millis() time.Duration {
	return time.Duration(min(max(v.int64(), 0), math.MaxInt64/int64(time.Millisecond))) * time.Millisecond
}

func (v value) seconds(most int64) time.Duration {
	return time.Duration(min(v.int64(), most)) * time.Second
}

func (v value) list() []string { return v.split(",") }

func (v value) split(separator string) []string {
	var items []string
	for item := range strings.SplitSeq(string(v), separator) {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

func (v value) has(item string) bool { return slices.Contains(v.list(), item) }
