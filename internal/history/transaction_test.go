package history

import "testing"

var results = Partition{"results", 0}

// written returns a transaction that has one value acknowledged in each of some partitions.
func written(h *History, offset int64, value Value, partitions ...Partition) Transaction {
	t := h.Begin("the producer")
	for _, p := range partitions {
		t.Send(p, value)
		h.Acknowledged(p, offset, value)
	}
	return t
}

func succeed(t Transaction) {
	t.Committing()
	t.Committed()
}

func TestEachAnomalyOfTransactionsIsFoundAndNothingElse(t *testing.T) {
	// Each case goes on from here: in both partitions a is committed at 0, and b is at 2 in an open transaction.
	var open Transaction
	begin := func(h *History) {
		succeed(written(h, 0, a, orders, results))
		open = written(h, 2, b, orders, results)
	}
	without, with := at(0, a), append(at(0, a), at(2, b)...)
	end := func(h *History, ofOrders, ofResults []Record) {
		h.Settled(orders, 4, 4)
		h.Settled(results, 4, 4)
		h.ReadWhole(orders, 0, ofOrders)
		h.ReadWhole(results, 0, ofResults)
	}
	judge(t, begin, cases{
		"a commit without an answer counts": {func(h *History) { open.Committing(); end(h, with, with) }, nil},
		"a commit without an answer fails":  {func(h *History) { open.Committing(); end(h, without, without) }, nil},
		"a reader steps over markers and aborted records": {func(h *History) {
			succeed(written(h, 4, c, orders))
			h.Polled("reader", orders, append(at(0, a), at(4, c)...))
			h.SawEnd("reader", orders, 6)
			h.Settled(orders, 6, 6)
			h.Settled(results, 4, 4)
			h.ReadWhole(orders, 0, append(at(0, a), at(4, c)...))
			h.ReadWhole(results, 0, without)
		}, nil},
		"a reader steps over a committed record": {func(h *History) {
			succeed(open)
			h.Polled("reader", orders, at(2, b))
			end(h, with, with)
		}, []Anomaly{PollSkips}},
		"an abandoned transaction is read": {func(h *History) { end(h, with, without) }, []Anomaly{AbortedRead}},
		"an open transaction is read": {func(h *History) {
			h.Polled("reader", orders, with)
			succeed(open)
			end(h, with, with)
		}, []Anomaly{AbortedRead}},
		"a refused commit counts": {func(h *History) {
			open.Committing()
			open.Aborted()
			end(h, with, with)
		}, []Anomaly{AbortedRead, AbortedRead}},
		"a replica shows an aborted record": {func(h *History) {
			end(h, without, without)
			h.ReadReplica("node 2", orders, 0, with)
		}, []Anomaly{AbortedRead}},
		"a commit is missing": {func(h *History) { succeed(open); end(h, without, without) }, []Anomaly{Torn, Torn}},
		"half of a commit without an answer counts": {func(h *History) {
			open.Committing()
			end(h, without, with)
		}, []Anomaly{Torn}},
		"a transaction hangs in an internal topic": {func(h *History) {
			end(h, without, without)
			h.Settled(Partition{"__consumer_offsets", 0}, 7, 9)
		}, []Anomaly{StuckStable}},
		"the last stable offset is not checked": {func(h *History) {
			h.Settled(orders, 4, 4)
			h.ReadWhole(orders, 0, without)
			h.ReadWhole(results, 0, without)
		}, []Anomaly{Unproven}},
	})
}
