package apis

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/wire"
	"github.com/klamm-io/klamm/segstore"
)

// readRights is what a fetcher knows of its client's rights.
type readRights struct {
	asker auth.Request
	// version is the authorizer's when every slot was last made due.
	version uint64
	// The latest answer of this plan spares a topic's other partitions the question, and the audit its repeats.
	answered bool
	topic    topicRef
	refusal  *kerr.Error
}

// awaitReadable waits for a fetch's first unknown topic, unless that would tell that a hidden one does not exist.
func (s *session) awaitReadable(topics []wire.RequestTopic, byID bool) error {
	if !byID && s.server.guard.Authorizes() && !s.pass.Open() {
		return nil
	}
	for i := range topics {
		if ref, topic := s.server.keep(&topics[i].Topic, byID); topic == nil {
			return s.awaitTopic(new(ref), byID)
		}
	}
	return nil
}

// reviewRights has a fetch visit all of its session's partitions after a change of the rules.
func (f *fetcher) reviewRights() {
	if f.rights.asker.API = f.route.name; f.rights.asker.ClientID != string(f.clientID) {
		f.rights.asker.ClientID = string(f.clientID)
	}
	if version := f.client.pass.Version(); version != f.rights.version {
		f.rights.version = version
		for _, session := range f.sessions {
			for _, s := range session.slots {
				session.makeDue(s)
			}
		}
	}
}

// mayRead is asked at every read, so a right that is taken away holds at once, for a parked fetch too.
func (f *fetcher) mayRead(s *slot, mayBlock bool) error {
	r := &f.rights
	if !r.answered || r.topic != s.ref {
		r.topic = s.ref
		r.refusal, r.answered = f.client.askForTopic(r.asker, kmsg.ACLOperationRead, &s.ref, f.session.byID, mayBlock)
	}
	switch {
	case !r.answered:
		return segstore.ErrWouldBlock
	case r.refusal != nil:
		return r.refusal
	default:
		return nil
	}
}

func (f *fetcher) auditFetched(s *slot) {
	f.client.pass.Record(f.rights.asker, auth.Event{
		Kind: auth.Fetched, Partition: s.Index, First: s.Offset, End: s.end,
		Action: auth.Action{Operation: kmsg.ACLOperationRead, Resource: kmsg.ACLResourceTypeTopic, Name: s.topic.Name},
	})
}
