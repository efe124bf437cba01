package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/internal/phrase"
)

const dryRunNote = "This was a dry run; nothing was changed.\n"

// A table is rows of cells, printed in aligned columns.
type table [][]any

func (t table) String() string {
	var text strings.Builder
	aligned := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range t {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = printable(fmt.Sprint(cell), "")
		}
		fmt.Fprintln(aligned, strings.Join(cells, "\t"))
	}
	_ = aligned.Flush() // A strings.Builder takes every write.
	return text.String()
}

// sections prints a summary, and then each table that has more than its heading.
func sections(summary table, details ...table) string {
	text := summary.String()
	for _, section := range details {
		if len(section) > 1 {
			text += "\n" + section.String()
		}
	}
	return text
}

func yesOrNo(is bool) string {
	if is {
		return "yes"
	}
	return "no"
}

func isTerminal(stream any) bool {
	file, isFile := stream.(*os.File)
	if !isFile {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice != 0
}

func jsonEncoder(out io.Writer) *json.Encoder {
	encoder := json.NewEncoder(inertJSON{out})
	encoder.SetEscapeHTML(false)
	return encoder
}

// inertJSON escapes the control characters that JSON allows and a terminal acts on: DEL and those of C1. An encoder
// writes whole values, so none is split.
type inertJSON struct{ out io.Writer }

func (w inertJSON) Write(encoded []byte) (int, error) {
	acts := func(r rune) bool { return r >= unicode.MaxASCII && unicode.IsControl(r) }
	var escaped []byte
	rest := encoded
	for i := bytes.IndexFunc(rest, acts); i >= 0; i = bytes.IndexFunc(rest, acts) {
		r, size := utf8.DecodeRune(rest[i:])
		escaped, rest = fmt.Appendf(append(escaped, rest[:i]...), `\u%04x`, r), rest[i+size:]
	}
	if escaped != nil {
		rest = append(escaped, rest...)
	}
	_, err := w.out.Write(rest)
	return len(encoded), err
}

// print writes a result as JSON or as text, whichever the flags ask for.
func (c *common) print(out io.Writer, result any, text string) error {
	if c.json {
		return jsonEncoder(out).Encode(result)
	}
	_, err := io.WriteString(out, text)
	return err
}

func printable(text, allowed string) string   { return phrase.Printable(text, allowed) }
func counted(count int64, noun string) string { return phrase.Counted(count, noun) }
func nodeList(nodes []int32) string           { return phrase.Nodes(nodes) }

func orDash[T any](value *T) any {
	if value == nil {
		return "-"
	}
	return *value
}

// sizeText takes a negative size for an unknown one.
func sizeText(bytes int64) string {
	if bytes < 0 {
		return "-"
	}
	return phrase.Bytes(bytes)
}

func millisText(millis int64) string {
	if millis < 0 {
		return "-"
	}
	return time.UnixMilli(millis).UTC().Format("2006-01-02T15:04:05.000Z")
}

func noteIf(dryRun bool) string {
	if dryRun {
		return dryRunNote
	}
	return ""
}

// printPartly prints the rows that there are, and returns the failure that has kept others away.
func (c *common) printPartly(cmd *cobra.Command, result any, rows table, failure error) error {
	if failure != nil && len(rows) == 1 {
		return failure
	}
	return errors.Join(c.print(cmd.OutOrStdout(), result, rows.String()), failure)
}
