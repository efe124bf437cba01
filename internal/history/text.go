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

// Summary counts records, transactions and commits by what happened to them.
func (h *History) Summary() string {
	records, events := map[action]int{}, map[action]int{}
	for _, e := range h.snapshot() {
		records[e.action] += len(e.records)
		events[e.action]++
	}
	return fmt.Sprintf("records: %d sent, %d acknowledged, %d refused, %d polled, %d in the final read; "+
		"transactions: %d committed, %d aborted; offsets: %d committed, %d refused, %d read; %d assignments; "+
		"queue: %d records delivered, %d acknowledgements confirmed",
		records[sent], records[acknowledged], records[refused], records[polled], records[readWhole],
		events[committed], events[aborted], events[offsetAcknowledged], events[offsetRefused], events[sawOffset],
		events[assigned], records[delivered], events[confirmed])
}

// Notes lists only the notes.
func (h *History) Notes() string { return h.text(func(e *event) bool { return e.action == noted }) }

// String lists every event, one a line.
func (h *History) String() string { return h.text(func(*event) bool { return true }) }

func (h *History) text(wanted func(*event) bool) string {
	var text strings.Builder
	for _, e := range h.snapshot() {
		if wanted(e) {
			fmt.Fprintf(&text, "%8.3f %s\n", e.at.Seconds(), e)
		}
	}
	return text.String()
}

func (e *event) String() string {
	if e.transaction > 0 {
		return fmt.Sprintf("%s [transaction %d]", e.describe(), e.transaction)
	}
	return e.describe()
}

func (e *event) describe() string {
	switch e.action {
	case sent:
		return fmt.Sprintf("%s: sent%s", e.partition, runs(e.records, false))
	case acknowledged:
		return fmt.Sprintf("%s: acknowledged%s", e.partition, runs(e.records, true))
	case refused:
		return fmt.Sprintf("%s: refused%s", e.partition, runs(e.records, false))
	case polled:
		return fmt.Sprintf("%s: %s polled%s", e.partition, e.client, runs(e.records, true))
	case sawStart:
		return fmt.Sprintf("%s: %s saw the start at %d", e.partition, e.client, e.offset)
	case sawEnd:
		return fmt.Sprintf("%s: %s saw the end at %d", e.partition, e.client, e.offset)
	case deleting:
		return fmt.Sprintf("%s: deleting below %d", e.partition, e.offset)
	case electingUncleanly:
		return fmt.Sprintf("%s: electing uncleanly", e.partition)
	case deleted:
		return fmt.Sprintf("%s: %s has deleted below %d", e.partition, e.client, e.offset)
	case readWhole, readReplica:
		return fmt.Sprintf("%s: %s from %d got%s", e.partition, e.client, e.offset, runs(e.records, true))
	case settled:
		return fmt.Sprintf("%s: settled, stable to %d of %d", e.partition, e.stable, e.offset)
	case committing:
		return e.client + " asks to commit"
	case committed:
		return e.client + " has committed"
	case aborted:
		return e.client + " will never commit"
	case assigned:
		return fmt.Sprintf("%s: %s of %s owns it in epoch %d", e.partition, e.client, e.group, e.epoch)
	case offsetSent:
		return fmt.Sprintf("%s: %s of %s commits %d in epoch %d", e.partition, e.client, e.group, e.offset, e.epoch)
	case offsetAcknowledged:
		return fmt.Sprintf("%s: %s of %s has its commit of %d acknowledged", e.partition, e.client, e.group, e.offset)
	case offsetRefused:
		return fmt.Sprintf("%s: %s of %s has its commit of %d refused", e.partition, e.client, e.group, e.offset)
	case sawOffset:
		return fmt.Sprintf("%s: %s was seen at %d", e.partition, e.group, e.offset)
	case queued:
		return fmt.Sprintf("%s: a share group reads it", e.partition)
	case delivered:
		return fmt.Sprintf("%s: %s acquired%s", e.partition, e.client, runs(e.records, true))
	case accepting:
		return fmt.Sprintf("%s: %s accepts%s", e.partition, e.client, runs(e.records, true))
	case keeping:
		return fmt.Sprintf("%s: %s releases or renews%s", e.partition, e.client, runs(e.records, true))
	case confirmed:
		return fmt.Sprintf("%s: %s has that confirmed for%s", e.partition, e.client, runs(e.records, true))
	default:
		return e.client
	}
}

// runs writes " 2/7..9@40" for producer 2's values 7 to 9 at offsets 40 to 42.
func runs(records []Record, withOffsets bool) string {
	var text strings.Builder
	for len(records) > 0 {
		first, n := records[0], 1
		for next := (Value{Producer: first.Value.Producer, Number: first.Value.Number + 1}); first.Value.Key == 0 &&
			n < len(records) && records[n] == (Record{first.Offset + int64(n), next}); next.Number++ {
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
