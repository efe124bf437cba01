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
	AbortedRead    Anomaly = "aborted read"
	Torn           Anomaly = "torn transaction"
	StuckStable    Anomaly = "stuck last stable offset"
	CommitGoesBack Anomaly = "committed offset goes back"
	TwoOwners      Anomaly = "two owners"
	KeyLost        Anomaly = "key loses its value"
	KeyReturns     Anomaly = "deleted key returns"
	Undelivered    Anomaly = "undelivered"
	TwoHolders     Anomaly = "two holders"
	Redelivered    Anomaly = "delivered after its acceptance"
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
	events := h.snapshot()
	outcomes := outcomesOf(events)
	var accounts []*account
	byPartition := map[Partition]*account{}
	for _, e := range events {
		if e.partition == (Partition{}) {
			continue
		}
		a := byPartition[e.partition]
		if a == nil {
			a = &account{partition: e.partition, outcomes: outcomes, writes: map[Value]*write{}, stored: map[int64]Value{}}
			accounts, byPartition[e.partition] = append(accounts, a), a
		}
		a.events = append(a.events, e)
	}
	if len(accounts) == 0 {
		return []Violation{{Anomaly: Unproven, Detail: "no client did anything"}}
	}
	// A read of any partition can show how a transaction has ended, and the other checks need to know.
	for _, a := range accounts {
		a.checkWrites()
	}
	for _, a := range accounts {
		a.checkOrder()
		a.checkClients()
		a.checkStable()
		a.checkSurvival()
		a.checkGroups()
		a.checkQueue()
		violations = append(violations, a.violations...)
	}
	return violations
}

// account is all that was said of one partition.
type account struct {
	partition Partition
	events    []*event
	outcomes  map[Moment]*outcome
	writes    map[Value]*write
	// stored is the first value that any client was told of at each offset, and offsets its keys in order.
	stored  map[int64]Value
	offsets []int64
	// compacted says that the values have keys.
	compacted  bool
	violations []Violation
}

type write struct {
	offset                int64 // -1 until it is seen
	acknowledged, refused bool
	outcome               *outcome // of its transaction, if it has one
}

// counts reports whether readers must find the write, if it is stored.
func (w *write) counts() bool { return w.outcome == nil || w.outcome.known != never }

func (a *account) report(anomaly Anomaly, format string, args ...any) {
	a.violations = append(a.violations, Violation{anomaly, a.partition, fmt.Sprintf(format, args...)})
}

// find returns the first event of a kind.
func (a *account) find(kind action) (*event, bool) {
	if i := slices.IndexFunc(a.events, func(e *event) bool { return e.action == kind }); i >= 0 {
		return a.events[i], true
	}
	return new(event), false
}

func (e *event) reads() bool {
	return e.action == polled || e.action == delivered || e.action == readWhole || e.action == readReplica
}

// checkWrites holds values and offsets to be one to one.
func (a *account) checkWrites() {
	for _, e := range a.events {
		for _, record := range e.records {
			switch w := a.writes[record.Value]; {
			case e.action == sent:
				a.writes[record.Value] = &write{offset: -1, outcome: a.outcomes[e.transaction]}
				a.compacted = a.compacted || record.Value.Key > 0
			case w == nil:
				a.report(NeverSent, "offset %d holds %s", record.Offset, record.Value)
			case e.action == refused:
				w.refused = true
			default:
				w.acknowledged = w.acknowledged || e.action == acknowledged
				a.place(w, record)
				a.checkIsolation(e, w, record)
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

// checkSurvival looks for every record that was acknowledged or read in the final read, and in each replica's.
func (a *account) checkSurvival() {
	whole, found := a.find(readWhole)
	if _, watched := a.find(settled); watched && !found && len(a.writes) == 0 {
		return // an internal topic, to which only the brokers write
	}
	if !found {
		a.report(Unproven, "it was never read whole")
		return
	}
	if !slices.ContainsFunc(a.offsets, func(offset int64) bool {
		w := a.writes[a.stored[offset]]
		return w.acknowledged && w.counts()
	}) {
		a.report(Unproven, "no write was acknowledged")
	}
	if a.compacted {
		a.checkKeys(whole)
		return
	}
	for _, e := range a.events {
		if e.action == readWhole || e.action == readReplica {
			a.checkRecords(e)
		}
	}
}

func (a *account) checkRecords(whole *event) {
	survivors := map[Value]bool{}
	for _, record := range whole.records {
		survivors[record.Value] = true
	}
	for _, offset := range a.offsets {
		switch value := a.stored[offset]; {
		case offset < whole.offset || survivors[value] || !a.writes[value].counts():
		case a.writes[value].outcome != nil:
			a.report(Torn, "%s lacks %s, at offset %d, of %s", whole.client, value, offset, a.writes[value].outcome)
		default:
			a.report(Lost, "%s lacks %s, which was at offset %d", whole.client, value, offset)
		}
	}
}
