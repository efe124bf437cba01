package sim

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/klamm-io/klamm/internal/history"
)

const (
	// pace is the longest that a client of the events rests between requests.
	pace            = 400 * time.Millisecond
	membersPerGroup = 2

	classicGroup, consumerGroup, streamsGroup, loopGroup = "classic", "consumer", "streams", "loop"
)

var groupNames = []string{classicGroup, consumerGroup, streamsGroup, loopGroup}

// paceOf is slower where the clients of transactions add to the work.
func paceOf(p history.Partition) time.Duration {
	if p.Topic == events {
		return pace
	}
	return 3 * pace
}

// load is the clients that work while faults strike.
type load struct {
	*world
	random    *rand.Rand
	working   sync.WaitGroup
	producers int32
}

// startLoad starts plain clients that stop with running. Groups and transactions take longer to wind up, and begin to
// once the faults are over. Wait returns when each client has settled its last request.
func (w *world) startLoad(running context.Context, random *rand.Rand) (wait func()) {
	l := &load{world: w, random: random}
	for _, p := range ownPartitions() {
		l.startOn(running, p)
	}
	for _, implicit := range []bool{false, true} {
		t := l.newTransactor(implicit)
		l.start(w.striking, t.close, t.transact)
	}
	for _, name := range groupNames {
		l.startGroup(name)
	}
	w.history.Queued(queued)
	for i := range membersPerGroup {
		m := w.newQueueMember(fmt.Sprint("queue-", i), random)
		l.start(w.striking, m.close, m.takePart)
	}
	return l.working.Wait
}

func (l *load) start(running context.Context, hangUp func(), work func(context.Context) error) {
	l.working.Go(func() {
		defer hangUp()
		l.fail(work(running))
	})
}

func (l *load) client() *client { return l.newClient(fork(l.random)) }

// firstValue is that of a new producer.
func (l *load) firstValue() history.Value {
	l.producers++
	return history.Value{Producer: l.producers}
}

func (l *load) startOn(running context.Context, p history.Partition) {
	if p.Topic != ledger {
		idempotent := &producer{client: l.client(), partition: p, next: l.firstValue()}
		l.start(running, idempotent.close, idempotent.produceIdempotently)
	}
	if p.Topic == events {
		plain := &producer{client: l.client(), partition: p, next: l.firstValue(), id: -1}
		l.start(running, plain.close, plain.produceOnce)
	}
	reader := &consumer{client: l.client(), name: "the consumer", partition: p}
	l.start(running, reader.close, reader.consume)
	if l.isTiered(p) && p != pruned {
		historian := &consumer{client: l.client(), partition: p}
		l.start(running, historian.close, historian.reread)
	}
}

func (l *load) startGroup(name string) {
	g := &group{name: name}
	classic := name == classicGroup || name == loopGroup && l.random.IntN(2) == 0
	for i := range membersPerGroup {
		m := &member{client: l.client(), group: g, name: fmt.Sprint(name, "-", i), positions: map[int32]int64{}}
		if m.protocol = (&consumerProtocol{member: m}); classic {
			m.protocol = classicProtocol{m}
		} else if name == streamsGroup {
			m.protocol = streamsProtocol{m}
		}
		hangUp := m.close
		if m.work = m.commitAny; name == loopGroup {
			t := l.newTransactor(l.random.IntN(2) == 0)
			m.work = processor{m, t}.process
			hangUp = func() { m.close(); t.close() }
		}
		l.start(l.striking, hangUp, m.takePart)
	}
}
