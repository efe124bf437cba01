package apis

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/replica"
	"github.com/klamm-io/klamm/internal/wire"
)

// sessionsPerConnection is more than any client uses. Past it the oldest is closed.
const sessionsPerConnection = 4

// fetchSession is the partitions that a client fetches (KIP-227). It belongs to a connection, so it needs no lock
// and no expiry; a client that reconnects is told that it is gone, and makes a new one.
type fetchSession struct {
	id, epoch int32
	byID      bool
	slots     map[slotKey]*slot
	peak      int // the most slots so far, since a map does not shrink
	// due is the slots that the next plan visits: those that have changed, on either side, or have more to give.
	due, served []*slot
}

type slotKey struct {
	ref   topicRef
	index int32
}

func (s *fetchSession) size() int { return max(len(s.slots), len(s.due)) }

func (s *fetchSession) makeDue(changed *slot) {
	if !changed.due {
		changed.due, s.due = true, append(s.due, changed)
	}
}

// openSession finds or makes the session of the request just read, and puts the request's partitions in it.
func (f *fetcher) openSession() (refusal *kerr.Error, err error) {
	epoch, byID := f.body.SessionEpoch, f.Version >= wire.FetchTopicIDs
	known := slices.IndexFunc(f.sessions, func(s *fetchSession) bool { return s.id == f.body.SessionID })
	switch f.full = epoch == wire.NewSessionEpoch || epoch == wire.NoSessionEpoch; {
	case f.full:
		if known >= 0 {
			f.closeSession(known)
		}
		if epoch == wire.NoSessionEpoch || !f.newSession(byID) {
			f.fillTransient(byID)
			return nil, nil
		}
	case known < 0:
		return kerr.FetchSessionIDNotFound, nil
	case f.sessions[known].epoch != epoch:
		return kerr.InvalidFetchSessionEpoch, nil
	case f.sessions[known].byID != byID:
		return kerr.FetchSessionTopicIDError, nil
	default:
		f.session = f.sessions[known]
	}
	f.session.epoch = f.session.epoch%math.MaxInt32 + 1
	if f.updateSession(); !f.full && len(f.session.slots) == 0 {
		f.closeSession(known)
		f.full = true
		f.fillTransient(byID)
	}
	if f.session.size() > wire.MaxPartitions {
		return nil, fmt.Errorf("a fetch session has grown past %d partitions", wire.MaxPartitions)
	}
	return nil, nil
}

func (f *fetcher) newSession(byID bool) bool {
	if len(f.sessions) == sessionsPerConnection {
		f.closeSession(0)
	}
	if f.server.fetchSessions.Add(1) > int64(f.server.view.Settings().Broker.MaxFetchSessions) {
		f.server.fetchSessions.Add(-1)
		return false
	}
	f.session = &fetchSession{id: 1 + rand.Int32N(math.MaxInt32), byID: byID, slots: map[slotKey]*slot{}}
	f.sessions = append(f.sessions, f.session)
	return true
}

func (f *fetcher) updateSession() {
	session, partitions := f.session, f.body.Partitions
	for i := range f.body.Topics {
		topic := &f.body.Topics[i]
		for _, wanted := range partitions[:topic.Partitions] {
			s := session.slots[slotKey{borrow(&topic.Topic), wanted.Index}]
			if s == nil {
				s = newSlot()
				s.ref, _ = f.server.keep(&topic.Topic, session.byID)
				s.session, s.told.Code = session, -1
				session.slots[slotKey{s.ref, wanted.Index}] = s
			}
			s.FetchPartition = wanted
			session.makeDue(s)
		}
		partitions = partitions[topic.Partitions:]
	}
	session.peak = max(session.peak, len(session.slots))
	forgotten := f.body.ForgottenPartitions
	for i := range f.body.ForgottenTopics {
		topic := &f.body.ForgottenTopics[i]
		for _, index := range forgotten[:topic.Partitions] {
			if s := session.slots[slotKey{borrow(&topic.Topic), index}]; s != nil {
				delete(session.slots, slotKey{s.ref, index})
				f.drop(s)
			}
		}
		forgotten = forgotten[topic.Partitions:]
	}
	if len(f.body.ForgottenPartitions) > 0 {
		session.due = slices.DeleteFunc(session.due, func(s *slot) bool { return s.session == nil })
	}
}

// find tells a session what has become of a topic that it has read by id.
func (f *fetcher) find(s *slot) (*replica.Topic, *replica.Partition, error) {
	topic := f.server.topic(&s.ref, f.session.byID)
	partition, err := replicaOf(topic, f.session.byID, s.Index)
	switch {
	case f.session == &f.transient || !f.session.byID:
	case topic != nil:
		s.knownAs = topic.Name
	case s.knownAs == "":
	case f.server.replicas.Topic(s.knownAs) == nil:
		err = kerr.UnknownTopicOrPartition
	default:
		err = kerr.InconsistentTopicID
	}
	return topic, partition, err
}

func newSlot() *slot {
	s := new(slot)
	s.watch.Tag = s
	return s
}

func (f *fetcher) drop(s *slot) {
	f.watcher.Follow(&s.watch, nil)
	s.records.Release()
	s.session, s.topic, s.due = nil, nil, false
}

func (f *fetcher) closeSession(i int) {
	for _, s := range f.sessions[i].slots {
		f.drop(s)
	}
	f.sessions = slices.Delete(f.sessions, i, i+1)
	f.server.fetchSessions.Add(-1)
}

func (f *fetcher) fillTransient(byID bool) {
	f.session, f.transient.byID = &f.transient, byID
	for i := range f.body.Topics {
		ref, _ := f.server.keep(&f.body.Topics[i].Topic, byID)
		for _, wanted := range f.body.Partitions[len(f.transient.due):][:f.body.Topics[i].Partitions] {
			if len(f.spare) == 0 {
				f.spare = append(f.spare, newSlot())
			}
			s := f.spare[len(f.spare)-1]
			f.spare = f.spare[:len(f.spare)-1]
			s.ref, s.FetchPartition, s.session = ref, wanted, f.session
			f.transient.makeDue(s)
		}
	}
}

func (f *fetcher) clearTransient() {
	for _, s := range f.transient.due {
		f.drop(s)
	}
	f.spare, f.transient.due = append(f.spare, f.transient.due...), f.transient.due[:0]
}

// finishSession keeps due the slots that may have more to say. Those that were served go last, so that a byte
// limit starves none.
func (f *fetcher) finishSession() {
	session := f.session
	if session == &f.transient {
		f.clearTransient()
		return
	}
	waiting, served := session.due[:0], session.served[:0]
	for _, s := range session.due {
		switch {
		case s.bytes > 0:
			served = append(served, s)
		case s.more || s.result.Code != 0 || s.result.Redirect.Set:
			waiting = append(waiting, s)
		default:
			s.due = false
		}
	}
	session.due, session.served = append(waiting, served...), served
}
