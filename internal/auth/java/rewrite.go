package java

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"
)

// A Rewrite is a pattern and its replacement.
type Rewrite struct {
	anywhere, whole *regexp.Regexp
	// second matches from a text's second character on, where ^ does not hold.
	second   *regexp.Regexp
	template string // for Regexp.Expand
}

// NewRewrite refuses a pattern that Go cannot match as Java would, and a replacement that Java would fail on.
func NewRewrite(pattern, replacement string) (r *Rewrite, err error) {
	r = &Rewrite{}
	if r.anywhere, err = regexp.Compile(pattern); err != nil {
		return nil, fmt.Errorf("%w (Java's look-arounds, back-references and possessive forms cannot be used)", err)
	}
	if nestsClasses(pattern) {
		return nil, errors.New("a character class holds [ or &&, which would not mean what they do in Java")
	}
	var wholeErr, secondErr error
	r.whole, wholeErr = regexp.Compile(`\A(?:` + pattern + `)\z`)
	r.second, secondErr = regexp.Compile(`\A(?s:.)(?:` + pattern + `)`)
	r.template, err = translateReplacement(replacement, r.anywhere)
	return r, errors.Join(wholeErr, secondErr, err)
}

func nestsClasses(pattern string) bool {
	plain := regexp.MustCompile(`(?s)\\Q.*?\\E|\\.`).ReplaceAllString(pattern, "x")
	return regexp.MustCompile(`\[[^\]]*(\[|&&)`).MatchString(plain)
}

func translateReplacement(replacement string, pattern *regexp.Regexp) (template string, err error) {
	special := regexp.MustCompile(`(?s)\\.|\$(?:\d+|\{\w+\})?`)
	template = special.ReplaceAllStringFunc(replacement, func(found string) string {
		switch rest := found[1:]; {
		case found[0] == '\\':
			return strings.ReplaceAll(rest, "$", "$$")
		case strings.HasPrefix(rest, "{"):
			if pattern.SubexpIndex(strings.Trim(rest, "{}")) >= 0 {
				return found
			}
		case rest != "":
			if group, digits := groupNumber(rest, pattern.NumSubexp()); digits > 0 {
				return fmt.Sprintf("${%d}%s", group, rest[digits:])
			}
			if pattern.NumSubexp() > 0 { // Kafka then keeps it as text
				return "$" + found
			}
		}
		err = fmt.Errorf(`%q in the replacement names no group; write \$ for a dollar sign`, found)
		return ""
	})
	return template, err
}

// groupNumber takes as many digits as still name a group.
func groupNumber(number string, groups int) (group, digits int) {
	for ; digits < len(number); digits++ {
		longer := group*10 + int(number[digits]-'0')
		if longer > groups {
			break
		}
		group = longer
	}
	return group, digits
}

// Matches reports whether the pattern can match the whole text.
func (r *Rewrite) Matches(text string) bool { return r.whole.MatchString(text) }

// First replaces the first match.
func (r *Rewrite) First(text string) string {
	match := r.anywhere.FindStringSubmatchIndex(text)
	if match == nil {
		return text
	}
	return text[:match[0]] + string(r.anywhere.ExpandString(nil, r.template, text, match)) + text[match[1]:]
}

// All replaces every match.
func (r *Rewrite) All(text string) string {
	var result []byte
	done := 0
	for _, match := range r.anywhere.FindAllStringSubmatchIndex(text, -1) {
		result = r.anywhere.ExpandString(append(result, text[done:match[0]]...), r.template, text, match)
		done = match[1]
		// Java, unlike Go, also replaces an empty match that directly follows another: ".*" matches twice.
		_, size := utf8.DecodeLastRuneInString(text[match[0]:done])
		if next := r.second.FindStringIndex(text[done-size:]); size > 0 && next != nil && next[1] == size {
			result = r.anywhere.ExpandString(result, r.template, "", nil)
		}
	}
	return string(result) + text[done:]
}

// Recase obeys the flag that may end a rule: L, U or none.
func Recase(text, flag string) string {
	switch flag {
	case "L":
		return cases.Lower(language.English).String(text)
	case "U":
		return cases.Upper(language.English).String(text)
	}
	return text
}
