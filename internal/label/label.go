// Package label puts users' text into the labels of Prometheus's text format.
package label

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Value returns what goes between a label's quotes. Each byte that is not UTF-8, or is of a control character that
// labels have no escape for, becomes U+FFFD and two hex digits. So does U+FFFD itself, so that different texts stay
// different.
func Value(text string) string {
	var value strings.Builder
	value.Grow(len(text))
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r == '\n':
			value.WriteString(`\n`)
		case r == '\\' || r == '"':
			value.WriteString(`\` + text[:size])
		case r == utf8.RuneError || unicode.IsControl(r):
			for _, b := range []byte(text[:size]) {
				fmt.Fprintf(&value, "%c%02X", utf8.RuneError, b)
			}
		default:
			value.WriteRune(r)
		}
		text = text[size:]
	}
	return value.String()
}
