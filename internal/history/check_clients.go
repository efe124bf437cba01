package history

import "slices"

// knowledge is what a client has learnt of a partition.
type knowledge struct {
	// next is the offset that it reads on from.
	next int64
	// end is an offset that the partition is known to have reached, and start one below which all was deleted.
	start, end int64
}

// checkClients replays what each client was told against what it knew by then. The final read knows all.
func (a *account) checkClients() {
	clients := map[string]*knowledge{}
	var all knowledge
	var deletable, settledEnd int64
	lasting := a.lasting()
	for _, e := range a.events {
		k := clients[e.client]
		if k == nil {
			k = new(knowledge)
			clients[e.client] = k
		}
		switch e.action {
		case deleting:
			deletable = max(deletable, e.offset)
		case deleted:
			k.start = max(k.start, e.offset)
		case electingUncleanly:
			all.start = 0
			for _, k := range clients {
				k.start = 0
			}
		case polled:
			a.checkPoll(e, k, lasting, deletable)
		case sawStart:
			a.checkStart(e, k, deletable)
		case sawEnd:
			a.checkEnd(e, k, e.offset)
		case settled:
			settledEnd = e.offset
		case readWhole:
			a.checkStart(e, &all, deletable)
			whole := knowledge{next: e.offset}
			a.checkPoll(e, &whole, lasting, 0)
			a.checkEnd(e, &all, max(whole.next, settledEnd))
		}
		all.start, all.end = max(all.start, k.start), max(all.end, k.end)
	}
}

// lasting lists the offsets that no reader may step over. Markers, aborted records and all that compaction may
// remove are not among them.
func (a *account) lasting() []int64 {
	keys := a.keys()
	return slices.DeleteFunc(slices.Clone(a.offsets), func(offset int64) bool {
		value := a.stored[offset]
		return !a.writes[value].counts() || value.Key > 0 && !keys[value.Key].keeps(value)
	})
}

func (a *account) checkPoll(e *event, k *knowledge, lasting []int64, deletable int64) {
	for _, record := range e.records {
		first, _ := slices.BinarySearch(lasting, max(k.next, deletable))
		switch {
		case record.Offset < k.next:
			a.report(PollGoesBack, "%s got offset %d when %d was next", e.client, record.Offset, k.next)
		case first < len(lasting) && lasting[first] < record.Offset:
			a.report(PollSkips, "%s got offset %d and not %d", e.client, record.Offset, lasting[first])
		case record.Offset < k.start:
			a.report(DeletedReturns, "%s got offset %d after all below %d were deleted", e.client, record.Offset, k.start)
		}
		k.next, k.end = record.Offset+1, max(k.end, record.Offset+1)
	}
}

func (a *account) checkStart(e *event, k *knowledge, deletable int64) {
	if e.offset < k.start {
		a.report(DeletedReturns, "%s found the start at %d after all below %d were deleted", e.client, e.offset, k.start)
	}
	if e.offset > deletable {
		a.report(Lost, "%s found the start at %d, and only what is below %d was to be deleted", e.client, e.offset, deletable)
	}
}

func (a *account) checkEnd(e *event, k *knowledge, end int64) {
	if end < k.end {
		a.report(EndGoesBack, "%s found the end at %d after it had been at %d", e.client, end, k.end)
	}
	k.end = max(k.end, end)
}
