package history

import "slices"

// fate is what a share group has done with one record so far.
type fate struct {
	deliveries []*event
	// accepts is when anybody asked to accept it, and accepted when that was first confirmed.
	accepts  []Moment
	accepted Moment
}

// checkQueue holds a share group to its promises. Locks are judged by whose acknowledgements are taken, never by the
// clock: a member may believe in one that has ended with its leader.
func (a *account) checkQueue() {
	if _, found := a.find(queued); !found {
		return
	}
	fates, acknowledgements := map[int64]*fate{}, map[Moment]*event{}
	for _, e := range a.events {
		if e.action == accepting || e.action == keeping {
			acknowledgements[e.moment] = e
		}
		for _, record := range e.records {
			if fates[record.Offset] == nil {
				fates[record.Offset] = &fate{accepted: never}
			}
			switch f := fates[record.Offset]; e.action {
			case delivered:
				if f.deliveries = append(f.deliveries, e); f.accepted < e.since {
					a.report(Redelivered, "%s got offset %d after it had been accepted", e.client, record.Offset)
				}
			case accepting:
				f.accepts = append(f.accepts, e.moment)
			case confirmed:
				a.checkLock(f, record.Offset, acknowledgements[e.since], e)
			default:
			}
		}
	}
	whole, _ := a.find(readWhole)
	for _, record := range whole.records {
		if len(fates[record.Offset].deliveries) == 0 {
			a.report(Undelivered, "no member got %s, at offset %d", record.Value, record.Offset)
		}
	}
}

// checkLock takes a confirmed acknowledgement, which shows that its member held the record from the delivery on. That
// is, unless another member may have finished the record first, after which every acknowledgement passes.
func (a *account) checkLock(f *fate, offset int64, asked, answer *event) {
	if asked.action == accepting {
		f.accepted = min(f.accepted, answer.moment)
	}
	if slices.ContainsFunc(f.accepts, func(moment Moment) bool { return moment != asked.moment }) {
		return
	}
	for _, other := range f.deliveries {
		if other.since > asked.since && other.moment < asked.moment {
			a.report(TwoHolders, "%s got offset %d while %s held it", other.client, offset, asked.client)
		}
	}
}
