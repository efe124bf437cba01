package history

import (
	"fmt"
	"maps"
	"slices"
)

// Anomaly is a kind of thing that must not happen.
type Anomaly string

// The anomalies that Check looks for.
const (
	Lost           Anomaly = "lost"
	Duplicated     Anomaly = "duplicated"
	Reordered      Anomaly = "reordered"
	NeverSent      Anomaly = "never sent"
	TwoValues      Anomaly = "two values at one offset"
	RefusedAppears Anomaly = "refused write appears"
	PollSkips      Anomaly = "poll skips"
	PollGoesBack   Anomaly = "poll goes back"
	EndGoesBack    Anomaly = "end offset goes back"
	DeletedReturns Anomaly = "deleted records return"
	// Unproven keeps a run that wrote nothing, or never read a partition whole, from passing.
	Unproven Anomaly = "unproven"
)

// Violation is one anomaly in one place.
type Violation struct {
	Anomaly   Anomaly
	Partition Partition
	Detail    string
}

func (v Violation) String() string {
	return fmt.Sprintf("anomaly (%s) in %s: %s", v.Anomaly, v.Partition, v.Detail)
}

// Check returns what is wrong with the history.
func (h *History) Check() (violations []Violation) {
	var accounts []*account
	byPartition := map[Partition]*account{}
	for _, e := range h.snapshot() {
		if e.action == noted {
			continue
		}
		a := byPartition[e.partition]
		if a == nil {
			a = &account{partition: e.partition, writes: map[Value]*write{}, stored: map[int64]Value{}}
			accounts, byPartition[e.partition] = append(accounts, a), a
		}
		a.events = append(a.events, e)
	}
	if len(accounts) == 0 {
		return []Violation{{Anomaly: Unproven, Detail: "no client did anything"}}
	}
	for _, a := range accounts {
		a.checkWrites()
		a.checkOrder()
		a.checkClients()
		a.checkSurvival()
		violations = append(violations, a.violations...)
	}
	return violations
}

// account is all that was said of one partition.
type account struct {
	partition Partition
	events    []event
	writes    map[Value]*write
	// stored is the first value that any client was told of at each offset, and offsets its keys in order.
	stored     map[int64]Value
	offsets    []int64
	violations []Violation
}

type write struct {
	offset                int64 // -1 until it is seen
	acknowledged, refused bool
}

func (a *account) report(anomaly Anomaly, format string, args ...any) {
	a.violations = append(a.violations, Violation{anomaly, a.partition, fmt.Sprintf(format, args...)})
}

// checkWrites holds values and offsets to be one to one.
func (a *account) checkWrites() {
	for _, e := range a.events {
		for _, record := range e.records {
			switch w := a.writes[record.Value]; {
			case e.action == sent:
				a.writes[record.Value] = &write{offset: -1}
			case w == nil:
				a.report(NeverSent, "offset %d holds %s", record.Offset, record.Value)
			case e.action == refused:
				w.refused = true
			default:
				w.acknowledged = w.acknowledged || e.action == acknowledged
				a.place(w, record)
			}
		}
	}
	a.offsets = slices.Sorted(maps.Keys(a.stored))
	for _, offset := range a.offsets {
		if value := a.stored[offset]; a.writes[value].refused {
			a.report(RefusedAppears, "offset %d holds %s", offset, value)
		}
	}
}

func (a *account) place(w *write, record Record) {
	if w.offset < 0 {
		w.offset = record.Offset
	} else if w.offset != record.Offset {
		a.report(Duplicated, "%s is at offsets %d and %d", record.Value, w.offset, record.Offset)
	}
	if earlier, taken := a.stored[record.Offset]; !taken {
		a.stored[record.Offset] = record.Value
	} else if earlier != record.Value {
		a.report(TwoValues, "offset %d holds %s and %s", record.Offset, earlier, record.Value)
	}
}

// checkOrder leaves out writes that were never acknowledged: one that its producer gave up on may arrive at any time.
func (a *account) checkOrder() {
	latest := map[int32]Value{}
	for _, offset := range a.offsets {
		value := a.stored[offset]
		if w := a.writes[value]; !w.acknowledged || w.offset != offset {
			continue
		}
		if before, found := latest[value.Producer]; found && before.Number > value.Number {
			a.report(Reordered, "%s is at offset %d, after %s", value, offset, before)
		}
		latest[value.Producer] = value
	}
}

// checkSurvival looks for every record that was acknowledged or read in the final read.
func (a *account) checkSurvival() {
	last := slices.IndexFunc(a.events, func(e event) bool { return e.action == readWhole })
	if last < 0 {
		a.report(Unproven, "it was never read whole")
		return
	}
	if !slices.ContainsFunc(a.events, func(e event) bool { return e.action == acknowledged }) {
		a.report(Unproven, "no write was acknowledged")
	}
	whole, survivors := a.events[last], map[Value]bool{}
	for _, record := range whole.records {
		survivors[record.Value] = true
	}
	for _, e := range a.events {
		if e.action != acknowledged && e.action != polled {
			continue
		}
		for _, record := range e.records {
			if record.Offset >= whole.offset && !survivors[record.Value] && a.writes[record.Value] != nil {
				a.report(Lost, "%s was at offset %d", record.Value, record.Offset)
				survivors[record.Value] = true // once is enough
			}
		}
	}
}
