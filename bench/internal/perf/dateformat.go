package perf

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// A dateFormat is a pattern of Java's SimpleDateFormat, cut into its parts.
type dateFormat []func(time.Time) string

func parseDateFormat(pattern string) (dateFormat, error) {
	var format dateFormat
	quoted := false
	for rest := pattern; rest != ""; {
		first, length := rest[0], 1
		literal := rest[:1]
		part := func(time.Time) string { return literal }
		switch {
		case strings.HasPrefix(rest, "''"):
			length = 2
		case first == '\'':
			quoted, literal = !quoted, ""
		case !quoted && 'a' <= first|0x20 && first|0x20 <= 'z':
			length = len(rest) - len(strings.TrimLeft(rest, literal))
			if part = dateField(first, length); part == nil {
				return nil, fmt.Errorf("--date-format has the letter %q; quote it, or use yMdDHhmsSEazZX", first)
			}
		}
		format, rest = append(format, part), rest[length:]
	}
	if quoted {
		return nil, fmt.Errorf("--date-format is %q, where a quote is not closed", pattern)
	}
	return format, nil
}

// dateField returns what a letter repeated count times stands for, or nil.
func dateField(letter byte, count int) func(time.Time) string {
	layouts := map[string]string{
		"y2": "06", "M3": "Jan", "M4": "January", "E": "Mon", "E4": "Monday", "a": "PM",
		"z": "MST", "Z": "-0700", "X1": "Z07", "X2": "Z0700", "X3": "Z07:00",
	}
	for _, name := range []string{string(letter) + strconv.Itoa(min(count, 4)), string(letter)} {
		if layout, found := layouts[name]; found {
			return func(t time.Time) string { return t.Format(layout) }
		}
	}
	number, found := map[byte]func(time.Time) int{
		'y': time.Time.Year, 'd': time.Time.Day, 'D': time.Time.YearDay,
		'H': time.Time.Hour, 'm': time.Time.Minute, 's': time.Time.Second,
		'M': func(t time.Time) int { return int(t.Month()) },
		'h': func(t time.Time) int { return (t.Hour()+11)%12 + 1 },
		'S': func(t time.Time) int { return t.Nanosecond() / int(time.Millisecond) },
	}[letter]
	if !found {
		return nil
	}
	return func(t time.Time) string { return fmt.Sprintf("%0*d", count, number(t)) }
}

func (f dateFormat) format(t time.Time) string {
	var text strings.Builder
	for _, part := range f {
		text.WriteString(part(t))
	}
	return text.String()
}
