package history

import "testing"

func claim(member string, epoch int32) Claim { return Claim{"readers", member, epoch, orders} }

func see(h *History, offsets ...int64) {
	for _, offset := range offsets {
		h.SawOffset("readers", orders, h.Now(), offset)
	}
}

func threeOrders(h *History) {
	h.Send(orders, a, b, c)
	h.Acknowledged(orders, 0, a, b, c)
	h.ReadWhole(orders, 0, at(0, a, b, c))
}

func TestEachAnomalyOfGroupsIsFoundAndNothingElse(t *testing.T) {
	// Each case goes on from here: Ann owns the partition in epoch 1, and has committed 10.
	ann, bob := claim("Ann", 1), claim("Bob", 2)
	begin := func(h *History) {
		threeOrders(h)
		h.Assigned(ann)
		h.Commit(ann, 10).Acknowledged()
	}
	judge(t, begin, cases{
		"a commit without an answer counts": {func(h *History) { h.Commit(ann, 20); see(h, 10, 20) }, nil},
		"a commit without an answer lands late": {func(h *History) {
			h.Commit(ann, 20)
			h.Commit(ann, 30).Acknowledged()
			see(h, 30, 20)
		}, nil},
		"a read overlaps a commit": {func(h *History) {
			since := h.Now()
			h.Commit(ann, 20).Acknowledged()
			h.SawOffset("readers", orders, since, 10)
			see(h, 20)
		}, nil},
		"a member goes back by choice": {func(h *History) { h.Commit(ann, 5).Acknowledged(); see(h, 5) }, nil},
		"a zombie is refused": {func(h *History) {
			h.Assigned(bob)
			h.Assigned(ann) // by a deposed coordinator
			h.Commit(ann, 20).Refused()
			see(h, 10)
		}, nil},
		"an answer to the former owner is slow": {func(h *History) {
			commit := h.Commit(ann, 20)
			h.Assigned(bob)
			commit.Acknowledged()
			see(h, 20)
		}, nil},
		"an acknowledged commit is lost": {func(h *History) {
			h.Commit(ann, 20).Acknowledged()
			see(h, 10)
		}, []Anomaly{CommitGoesBack}},
		"every commit is lost": {func(h *History) { see(h, -1) }, []Anomaly{CommitGoesBack}},
		"a commit that was seen goes": {func(h *History) {
			h.Commit(ann, 20)
			see(h, 20, 10)
		}, []Anomaly{CommitGoesBack}},
		"a refused commit counts": {func(h *History) {
			h.Commit(ann, 20).Refused()
			see(h, 20)
		}, []Anomaly{RefusedAppears}},
		"an offset comes from nowhere": {func(h *History) { see(h, 11) }, []Anomaly{NeverSent}},
		"one epoch has two owners": {func(h *History) {
			h.Assigned(claim("Bob", 1))
			see(h, 10)
		}, []Anomaly{TwoOwners}},
		"the former owner may commit": {func(h *History) {
			h.Assigned(bob)
			h.Commit(ann, 20).Acknowledged()
			see(h, 20)
		}, []Anomaly{TwoOwners}},
		"the last commit is not checked": {func(h *History) {
			see(h, 10)
			h.Commit(ann, 20)
		}, []Anomaly{Unproven}},
		"a group never commits": {func(h *History) {
			h.Assigned(Claim{"idlers", "Cem", 1, orders})
			see(h, 10)
		}, []Anomaly{Unproven}},
	})
}

func TestEachAnomalyOfALoopIsFoundAndNothingElse(t *testing.T) {
	// Attempt n puts its result at offset 2n, and each case goes on from a first one that has processed a.
	attempt := func(h *History, n int32, inputs []Record) Transaction {
		t := written(h, int64(2*n), v(9, n), results)
		t.Process(claim("Ann", 1), inputs).Acknowledged()
		return t
	}
	begin := func(h *History) {
		threeOrders(h)
		succeed(attempt(h, 0, at(0, a)))
	}
	end := func(h *History, offset int64, attempts ...int32) {
		var kept []Record
		for _, n := range attempts {
			kept = append(kept, at(int64(2*n), v(9, n))...)
		}
		h.Settled(results, 6, 6)
		h.ReadWhole(results, 0, kept)
		see(h, offset)
	}
	judge(t, begin, cases{
		"an aborted attempt is repeated": {func(h *History) {
			attempt(h, 1, at(1, b)).Committing()
			succeed(attempt(h, 2, at(1, b)))
			end(h, 2, 0, 2)
		}, nil},
		"a committed attempt is repeated": {func(h *History) {
			attempt(h, 1, at(1, b)).Committing()
			succeed(attempt(h, 2, at(1, b)))
			end(h, 2, 0, 1, 2)
		}, []Anomaly{Duplicated}},
		"a record gets no results": {func(h *History) {
			succeed(attempt(h, 1, at(2, c)))
			end(h, 3, 0, 1)
		}, []Anomaly{Lost}},
		"an aborted offset counts": {func(h *History) {
			attempt(h, 1, at(1, b))
			end(h, 2, 0)
		}, []Anomaly{AbortedRead}},
		"only the offset is committed": {func(h *History) {
			attempt(h, 1, at(1, b)).Committing()
			end(h, 2, 0)
		}, []Anomaly{Torn}},
		"only the results are committed": {func(h *History) {
			attempt(h, 1, at(1, b)).Committing()
			end(h, 1, 0, 1)
		}, []Anomaly{CommitGoesBack}},
	})
}
