package txn

import (
	"bytes"
	"context"
	"errors"
	"log/slog"

	"github.com/klamm-io/klamm/coord"
	"github.com/klamm-io/klamm/coord/coordtest"
	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/peer"
)

// A rig is a machine whose markers the test delivers, in a cluster with the topics a and b of three partitions each.
type rig struct {
	*coordtest.Driver[*machine]
	log     bytes.Buffer
	lastID  int64
	decided []decision
}

func newRig(t coordtest.T, settings ...string) *rig {
	r := new(rig)
	logger := slog.New(slog.NewTextHandler(&r.log, &slog.HandlerOptions{
		ReplaceAttr: func(_ []string, attr slog.Attr) slog.Attr {
			if attr.Key == slog.TimeKey {
				return slog.Attr{}
			}
			return attr
		},
	}))
	r.Driver = coordtest.New(t, func() *machine {
		return newMachine(logger, func(_ context.Context, d decision) { r.decided = append(r.decided, d) })
	}, settings...)
	r.AddTopic("a", 3)
	r.AddTopic("b", 3)
	return r
}

// announced returns the decisions whose markers have been asked for since the last call.
func (r *rig) announced() (decided []decision) {
	for _, work := range r.Started() {
		work(context.Background())
	}
	decided, r.decided = r.decided, nil
	return decided
}

// A call is a request under way.
type call struct {
	id    string
	with  func(unusedID int64) request
	reply *coord.Reply[answer]
}

func (r *rig) send(id string, with func(unusedID int64) request) *call {
	c := &call{id: id, with: with}
	r.serve(c, noID)
	return c
}

func (r *rig) serve(c *call, unusedID int64) {
	c.reply = coord.NewReply[answer]()
	r.Do(func(s *coord.Step) { r.Machine.serve(s, c.id, c.with(unusedID), maxHold, c.reply) })
}

// poll returns a call's answer, if it has one. It supplies a producer id where that is wanted.
func (r *rig) poll(c *call) (a answer, answered bool) {
	if a, _ = c.reply.Value(); errors.Is(a.err, errNeedsID) {
		r.lastID++
		r.serve(c, r.lastID)
	}
	return c.reply.Value()
}

func (r *rig) init(id string, timeoutMillis int32, claimed batch.Producer) *call {
	return r.send(id, func(unusedID int64) request { return initRequest(id, timeoutMillis, claimed, unusedID) })
}

func (r *rig) enlist(id string, p batch.Producer, add bool, partitions ...peer.TopicPartition) *call {
	e := peer.Enlistment{TransactionalID: []byte(id), Producer: p, Partitions: partitions, Add: add}
	return r.send(id, func(int64) request { return enlistRequest(e) })
}

func (r *rig) end(id string, p batch.Producer, commit, old bool) *call {
	return r.send(id, func(unusedID int64) request {
		if old {
			return endRequest(id, p, commit)
		}
		return bumpingEndRequest(id, p, commit, unusedID)
	})
}

func (r *rig) complete(d decision, refused ...peer.TopicPartition) {
	r.Do(func(s *coord.Step) { r.Machine.complete(s, d, refused) })
}

// skipTo gives an idle id a later epoch.
func (r *rig) skipTo(id string, epoch int16) {
	later := r.Machine.transactions[id].record
	later.ProducerEpoch, later.PreviousProducerID = epoch, noID
	r.Do(func(s *coord.Step) { r.Machine.store(s, id, later) })
}
