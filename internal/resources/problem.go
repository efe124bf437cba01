// Package resources reads Strimzi's KafkaTopic and KafkaUser manifests, and plans, as an ordinary client, the changes
// that make a cluster match them. It knows nothing of the Kubernetes API.
package resources

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/klamm-io/klamm/internal/phrase"
)

// maxQuotedBytes is how much of a name or value a message repeats.
const maxQuotedBytes = 256

// A Problem is a reason to refuse a manifest. Parts that are not known are empty.
type Problem struct {
	File   string
	Line   int
	Object string // such as "KafkaTopic orders"
	Field  string // such as "spec.partitions"
	Reason error
}

func (p *Problem) Error() string {
	var text strings.Builder
	place := p.File
	if place != "" && p.Line > 0 {
		place += ":" + strconv.Itoa(p.Line)
	}
	for _, part := range []string{place, p.Object, p.Field} {
		if part != "" {
			text.WriteString(phrase.Printable(part, "") + ": ")
		}
	}
	return text.String() + p.Reason.Error()
}

func (p *Problem) Unwrap() error { return p.Reason }

// origin is where a manifest was read, with the line of each field.
type origin struct {
	file, object string
	lines        map[string]int
}

// Refuse returns a Problem at a field, or at the nearest one around it that the manifest has.
func (o *origin) Refuse(field, format string, args ...any) error {
	return &Problem{File: o.file, Line: o.line(field), Object: o.object, Field: field, Reason: fmt.Errorf(format, args...)}
}

func (o *origin) line(field string) int {
	for field != "" && o.lines[field] == 0 {
		field = field[:max(strings.LastIndexAny(field, ".["), 0)]
	}
	return o.lines[field]
}

func (o *origin) place() string {
	return fmt.Sprintf("%s:%d", phrase.Printable(o.file, ""), o.line(""))
}

func shortened(text string) string {
	if len(text) > maxQuotedBytes {
		return strings.ToValidUTF8(text[:maxQuotedBytes], "") + "..."
	}
	return text
}
