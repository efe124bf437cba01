package history

import (
	"fmt"
	"strings"
)

// shownPerAnomaly keeps a verdict readable: one lost batch breaks many rules many times.
const shownPerAnomaly = 3

// Verdict is Check as an error that gives the first few violations of each kind, or nil.
func (h *History) Verdict() error {
	violations := h.Check()
	if len(violations) == 0 {
		return nil
	}
	var text strings.Builder
	shown := map[Anomaly]int{}
	for _, violation := range violations {
		if shown[violation.Anomaly]++; shown[violation.Anomaly] <= shownPerAnomaly {
			fmt.Fprintf(&text, "\n%s", violation)
		}
	}
	return fmt.Errorf("the history has %d violations:%s", len(violations), &text)
}

// Summary counts records by what happened to them.
func (h *History) Summary() string {
	var counts [readWhole + 1]int
	for _, e := range h.snapshot() {
		counts[e.action] += len(e.records)
	}
	return fmt.Sprintf("records: %d sent, %d acknowledged, %d refused, %d polled, %d in the final read",
		counts[sent], counts[acknowledged], counts[refused], counts[polled], counts[readWhole])
}

// Notes lists only the notes.
func (h *History) Notes() string { return h.text(func(e event) bool { return e.action == noted }) }

// String lists every event, one a line.
func (h *History) String() string { return h.text(func(event) bool { return true }) }

func (h *History) text(wanted func(event) bool) string {
	var text strings.Builder
	for _, e := range h.snapshot() {
		if wanted(e) {
			fmt.Fprintf(&text, "%8.3f %s\n", e.at.Seconds(), e)
		}
	}
	return text.String()
}

func (e event) String() string {
	switch e.action {
	case sent:
		return fmt.Sprintf("%s: sent%s", e.partition, runs(e.records, false))
	case acknowledged:
		return fmt.Sprintf("%s: acknowledged%s", e.partition, runs(e.records, true))
	case refused:
		return fmt.Sprintf("%s: refused%s", e.partition, runs(e.records, false))
	case sought:
		return fmt.Sprintf("%s: %s moves to %d", e.partition, e.client, e.offset)
	case polled:
		return fmt.Sprintf("%s: %s polled%s", e.partition, e.client, runs(e.records, true))
	case sawStart:
		return fmt.Sprintf("%s: %s saw the start at %d", e.partition, e.client, e.offset)
	case sawEnd:
		return fmt.Sprintf("%s: %s saw the end at %d", e.partition, e.client, e.offset)
	case deleting:
		return fmt.Sprintf("%s: deleting below %d", e.partition, e.offset)
	case deleted:
		return fmt.Sprintf("%s: %s has deleted below %d", e.partition, e.client, e.offset)
	case readWhole:
		return fmt.Sprintf("%s: %s from %d got%s", e.partition, e.client, e.offset, runs(e.records, true))
	default:
		return e.client
	}
}

// runs writes " 2/7..9@40" for producer 2's values 7 to 9 at offsets 40 to 42.
func runs(records []Record, withOffsets bool) string {
	var text strings.Builder
	for len(records) > 0 {
		first, n := records[0], 1
		for n < len(records) &&
			records[n] == (Record{first.Offset + int64(n), Value{first.Value.Producer, first.Value.Number + int32(n)}}) {
			n++
		}
		if fmt.Fprintf(&text, " %s", first.Value); n > 1 {
			fmt.Fprintf(&text, "..%d", records[n-1].Value.Number)
		}
		if withOffsets {
			fmt.Fprintf(&text, "@%d", first.Offset)
		}
		records = records[n:]
	}
	return text.String()
}
