package report

import (
	"fmt"
	"strings"
	"text/tabwriter"
	"unicode"
)

// Text is the case for a terminal.
func (c *Case) Text() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s: %s\n", c.Name, c.Title)
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	if len(c.Measured) > 0 {
		for _, row := range c.table() {
			fmt.Fprintf(columns, "  %s\n", strings.Join(row, "\t"))
		}
	}
	_ = columns.Flush() // a Builder takes everything
	for _, v := range c.Verdicts {
		fmt.Fprintf(&text, "  %-6s  %s\n", v.outcome(), c.sentence(v))
	}
	if c.Failure != "" {
		fmt.Fprintf(&text, "  FAILED  %s\n", strings.ReplaceAll(c.Failure, "\n", "\n          "))
	}
	return Printable(text.String())
}

func (c *Case) sentence(v Verdict) string {
	return fmt.Sprintf("%s: %s, target %s", c.question(v), short(v.Ratio), v.bound())
}

// Shortfalls has a line for a failure, and for each target that was missed.
func (c *Case) Shortfalls() (lines []string) {
	if c.Failure != "" {
		first, _, _ := strings.Cut(c.Failure, "\n")
		lines = append(lines, Printable(fmt.Sprintf("%s FAILED: %s", c.Name, first)))
	}
	for _, v := range c.Verdicts {
		if !v.Met {
			lines = append(lines, Printable(fmt.Sprintf("%s MISSED %s", c.Name, c.sentence(v))))
		}
	}
	return lines
}

// Printable keeps names and other programs' output from steering a terminal, and from breaking XML.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if r == '\n' || unicode.IsGraphic(r) {
			return r
		}
		return ' '
	}, text)
}
