package history

import "fmt"

// Transaction is one attempt of a producer. Unless it says Committing, nothing of it may ever be read. It may say so
// only once all its writes and offsets are acknowledged, and one that has offsets must have a write that is kept.
type Transaction struct {
	history *History
	client  string
	began   Moment
}

// Begin starts a transaction.
func (h *History) Begin(client string) Transaction {
	return Transaction{h, client, h.add(event{action: remarked, client: client + " begins a transaction"})}
}

func (t Transaction) say(what action) {
	t.history.add(event{action: what, client: t.client, transaction: t.began})
}

// Send is History.Send within the transaction. History.Acknowledged follows as for any write.
func (t Transaction) Send(p Partition, values ...Value) {
	t.history.add(event{action: sent, partition: p, records: recordsFrom(0, values), transaction: t.began})
}

// Process says that the transaction's writes are the results of some records, and comes before it commits the offset
// after them. Each record must be processed by exactly one transaction that commits.
func (t Transaction) Process(claim Claim, inputs []Record) Commit {
	e := claim.event(offsetSent)
	e.offset, e.records, e.transaction = inputs[len(inputs)-1].Offset+1, inputs, t.began
	return t.history.begin(e)
}

// Committing comes before the first request to commit. Until more is said, all or nothing of the transaction counts.
func (t Transaction) Committing() { t.say(committing) }

// Committed says that a request to commit has succeeded.
func (t Transaction) Committed() { t.say(committed) }

// Aborted says that the transaction can no longer commit, whatever is asked.
func (t Transaction) Aborted() { t.say(aborted) }

// outcome is what became of a transaction.
type outcome struct {
	began Moment
	// asked is when it was first asked to commit, and known when a client first learnt that it had. Both may be never.
	asked, known Moment
	aborted      bool
}

func (o *outcome) String() string { return fmt.Sprint("transaction ", o.began) }

func (o *outcome) mayHaveCommitted(by Moment) bool { return o.asked < by && !o.aborted }

// outcomesOf goes by what the producers were told. checkIsolation adds what readers have seen.
func outcomesOf(events []*event) map[Moment]*outcome {
	outcomes := map[Moment]*outcome{}
	for _, e := range events {
		if e.transaction == 0 {
			continue
		}
		o := outcomes[e.transaction]
		if o == nil {
			o = &outcome{began: e.transaction, asked: never, known: never}
			outcomes[e.transaction] = o
		}
		switch e.action {
		case committing:
			o.asked = min(o.asked, e.moment)
		case committed:
			o.known = min(o.known, e.moment)
		case aborted:
			o.aborted = true
		}
	}
	return outcomes
}

func (a *account) checkIsolation(e *event, w *write, record Record) {
	switch {
	case w.outcome == nil || !e.reads():
	case w.outcome.mayHaveCommitted(e.moment):
		w.outcome.known = min(w.outcome.known, e.moment)
	default:
		a.report(AbortedRead, "%s got %s, at offset %d, of %s", e.client, record.Value, record.Offset, w.outcome)
	}
}

func (a *account) checkStable() {
	var transactional, anyCommitted bool
	for _, w := range a.writes {
		if w.outcome != nil {
			transactional, anyCommitted = true, anyCommitted || w.counts()
		}
	}
	switch e, found := a.find(settled); {
	case found && e.stable < e.offset:
		a.report(StuckStable, "it stays at %d, and the end is at %d", e.stable, e.offset)
	case transactional && !found:
		a.report(Unproven, "its last stable offset was never checked")
	case transactional && !anyCommitted:
		a.report(Unproven, "no transaction has committed")
	}
}
