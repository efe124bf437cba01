package apis

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/wire"
)

// clearance is the authorizer's answers to the produce that is being offered. They outlast an offer that has to wait,
// so that none is asked for, or audited, twice.
type clearance struct {
	transactionChecked bool
	transaction        *kerr.Error
	topics             []*kerr.Error // so far
}

func (c *clearance) reset() { *c = clearance{topics: c.topics[:0]} }

// refusal is why the produce may not write to one of its topics, if it may not.
func (c *clearance) refusal(topic int) *kerr.Error {
	if c.transaction != nil || len(c.topics) == 0 {
		return c.transaction
	}
	return c.topics[topic]
}

// clearProduce fills in the clearance, or leaves the request for later: for an authorizer, or for its unknown topic.
func (s *session) clearProduce(call *produceCall, unknown *topicRef) error {
	if s.pass.Open() {
		return s.awaitTopic(unknown, call.byID)
	}
	c := &s.producer.clearance
	if call.byID && !c.transactionChecked { // rights go by name
		if err := s.awaitTopic(unknown, true); err != nil {
			return err
		}
	}
	if !s.askToWrite(call, false) {
		s.pause(func() { s.askToWrite(call, true) })
		return errLater
	}
	// A wait would tell that a hidden topic does not exist.
	if call.byID || c.transaction != nil || slices.Contains(c.topics, kerr.TopicAuthorizationFailed) {
		return nil
	}
	return s.awaitTopic(unknown, false)
}

// askToWrite goes on where it last stopped, and reports false if it would have to wait.
func (s *session) askToWrite(call *produceCall, mayBlock bool) bool {
	c, body := &s.producer.clearance, &call.body
	asker := auth.Request{API: call.route.name, ClientID: inPlace(call.clientID)}
	if !c.transactionChecked && body.TransactionalID != nil && slices.ContainsFunc(body.Partitions, isTransactional) {
		action := auth.Action{
			Operation: kmsg.ACLOperationWrite, Resource: kmsg.ACLResourceTypeTransactionalId, Name: inPlace(body.TransactionalID),
		}
		allowed, known := s.ask(asker, action, mayBlock)
		if !known {
			return false
		}
		if !allowed {
			c.transaction = kerr.TransactionalIDAuthorizationFailed
		}
	}
	for c.transactionChecked = true; c.transaction == nil && len(c.topics) < len(body.Topics); {
		refusal, known := s.askForTopic(asker, kmsg.ACLOperationWrite, &call.topics[len(c.topics)].ref, call.byID, mayBlock)
		if !known {
			return false
		}
		c.topics = append(c.topics, refusal)
	}
	return true
}

func isTransactional(partition wire.ProducePartition) bool {
	b := batch.View(partition.Records)
	return b.CheckHeader() == nil && b.IsTransactional()
}

// askForTopic returns the code that refuses an operation on a topic, or nil.
func (s *session) askForTopic(
	asker auth.Request, operation kmsg.ACLOperation, ref *topicRef, byID, mayBlock bool,
) (refusal *kerr.Error, known bool) {
	action := auth.Action{Operation: operation, Resource: kmsg.ACLResourceTypeTopic, Name: ref.name}
	if byID {
		topic := s.server.replicas.TopicByID(&ref.id)
		if topic == nil {
			return kerr.UnknownTopicID, true
		}
		action.Name = topic.Name
	}
	allowed, known := s.ask(asker, action, mayBlock)
	if !allowed {
		refusal = kerr.TopicAuthorizationFailed
	}
	return refusal, known
}

func (s *session) ask(asker auth.Request, action auth.Action, mayBlock bool) (allowed, known bool) {
	if allowed, known = s.pass.Try(asker, action); known || !mayBlock {
		return allowed, known
	}
	action.Name = strings.Clone(action.Name) // the authorizer may keep it
	return s.pass.Allows(s.server.stopping, asker, action), true
}
