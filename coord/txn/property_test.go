package txn

import (
	"errors"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"pgregory.net/rapid"

	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/peer"
)

const (
	worldID      = "tx"
	worldTimeout = 10 * time.Second
)

// An attempt is a transaction as its producer sees it.
type attempt struct {
	commitSent, commitAcknowledged bool
	committed, aborted             bool // in any partition
}

// An instance is one life of an application. It repeats a request whose answer is lost, and stops when it is fenced.
type instance struct {
	producer batch.Producer
	old      bool
	attempt  *attempt
	// An instance is a zombie once another, which began after it had its epoch, has got one.
	elders               []*instance
	zombie, sentAsZombie bool

	repeat  func() *call
	call    *call
	onReply func(answer)
	// lost is a success that the instance has not heard of, and quiet the world's disturbances when it first asked.
	lost  *answer
	quiet int
}

type write struct {
	batch.Producer
	*attempt
}

// A world is the instances of one application, their coordinator, and partitions that take only verified writes.
type world struct {
	*rapid.T
	rig       *rig
	instances []*instance
	holders   map[batch.Producer]*instance
	// late are answered requests of the new protocol, of which the network may still have a copy.
	late []func() *call
	// disturbances counts what may rightly change the answer to a repeated request: time, and new instances.
	disturbances int

	open     map[peer.TopicPartition][]write
	decision *decision
	unmarked []peer.TopicPartition
	attempts []*attempt
}

// Instances fence each other, lose answers and time out near the end of their epochs, while coordinators fail at any
// step. Every transaction must end one way in all of its partitions, and that must be the way its producer was told.
func TestTransactionsAreAtomicThroughFailovers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := &world{T: t, rig: newRig(t)}
		w.holders, w.open = map[batch.Producer]*instance{}, map[peer.TopicPartition][]write{}
		w.rig.poll(w.rig.init(worldID, 1, nobody()))
		w.rig.skipTo(worldID, lastEpoch-rapid.Int16Range(0, 6).Draw(t, "epochs left"))
		steps := slices.Concat(slices.Repeat([]func(){w.act}, 8), slices.Repeat([]func(){w.mark}, 5),
			[]func(){w.start, w.failOver, w.failOver, w.wait, w.replay})
		w.start()
		for range 150 {
			steps[rapid.IntRange(0, len(steps)-1).Draw(t, "step")]()
			w.settle()
		}
		w.drain()
	})
}

func (w *world) start() {
	in := &instance{old: rapid.Bool().Draw(w.T, "old"), producer: nobody()}
	in.elders = slices.DeleteFunc(slices.Clone(w.instances), (*instance).isStarting)
	w.instances = append(w.instances, in)
	w.initialise(in)
}

func (w *world) initialise(in *instance) {
	claimed := in.producer
	w.ask(in, func() *call { return w.rig.init(worldID, int32(worldTimeout.Milliseconds()), claimed) }, func(a answer) {
		if a.err != nil {
			w.instances = slices.DeleteFunc(w.instances, func(other *instance) bool { return other == in })
			return
		}
		w.adopt(in, a.producer)
	})
}

func (w *world) ask(in *instance, send func() *call, onReply func(answer)) {
	in.repeat, in.onReply, in.call, in.sentAsZombie = send, onReply, send(), in.zombie
	if in.lost == nil {
		in.quiet = w.disturbances
	}
}

func (w *world) adopt(in *instance, p batch.Producer) {
	if holder := w.holders[p]; holder != nil && holder != in || p.Epoch < 0 || p.Epoch > lastEpoch {
		w.Fatalf("producer %v was given out twice, or has no epoch left for a marker", p)
	}
	w.holders[p], in.producer, in.attempt = in, p, nil
}

func (w *world) act() {
	if len(w.instances) == 0 {
		w.start()
		return
	}
	in := w.instances[len(w.instances)-1-rapid.IntRange(0, len(w.instances)-1).Draw(w.T, "instance")]
	switch choice := rapid.IntRange(0, 6).Draw(w.T, "request"); {
	case in.call != nil:
	case in.repeat != nil:
		w.ask(in, in.repeat, in.onReply)
	case choice == 6:
		w.initialise(in)
	case choice < 3 || in.attempt == nil && (in.old || choice < 5):
		w.write(in, peer.TopicPartition{Topic: "a", Partition: int32(choice % 3)})
	default:
		w.end(in, choice < 5)
	}
}

func (w *world) write(in *instance, partition peer.TopicPartition) {
	if in.attempt == nil {
		in.attempt = new(attempt)
		w.attempts = append(w.attempts, in.attempt)
	}
	p := in.producer
	w.ask(in, func() *call { return w.rig.enlist(worldID, p, true, partition) }, func(a answer) {
		switch {
		case a.err != nil && in.old:
			w.initialise(in)
		case a.err != nil:
			w.end(in, false)
		case w.decision == nil && w.rig.Machine.transactions[worldID].admit(p) == nil: // or it came too late
			w.open[partition] = append(w.open[partition], write{p, in.attempt})
		}
	})
}

func (w *world) end(in *instance, commit bool) {
	p, ended := in.producer, in.attempt
	if commit {
		ended.commitSent = true
	}
	send := func() *call { return w.rig.end(worldID, p, commit, in.old) }
	w.ask(in, send, func(a answer) {
		if a.err != nil {
			w.initialise(in)
			return
		}
		if commit {
			ended.commitAcknowledged = true
		}
		if !in.old {
			w.late = append(w.late, send)
		}
		w.adopt(in, a.producer)
	})
}

// settle hands out the answers that there are, or loses them.
func (w *world) settle() {
	for _, in := range slices.Clone(w.instances) {
		for in.call != nil {
			a, answered := w.rig.poll(in.call)
			if w.collect(); !answered {
				break
			}
			if in.call = nil; !errors.Is(a.err, kerr.ConcurrentTransactions) {
				w.hear(in, a)
			}
		}
	}
	w.collect()
}

func (w *world) hear(in *instance, a answer) {
	if in.sentAsZombie && a.err == nil {
		w.Fatalf("the zombie %v got %+v", in.producer, a)
	}
	if in.isStarting() {
		w.disturbances++
		for _, elder := range in.elders {
			elder.zombie = true
		}
	}
	undisturbed := in.quiet == w.disturbances && !slices.ContainsFunc(w.instances, (*instance).isStarting)
	if in.lost != nil && undisturbed && !reflect.DeepEqual(*in.lost, a) {
		w.Fatalf("a repeated request got %+v, after %+v", a, *in.lost)
	}
	if in.lost = nil; a.err == nil && rapid.IntRange(0, 3).Draw(w.T, "lose") == 3 {
		in.lost = &a
		return
	}
	in.repeat = nil
	in.onReply(a)
}

func (in *instance) isStarting() bool { return in.producer == nobody() }

func (w *world) collect() {
	for _, d := range w.rig.announced() {
		if w.decision != nil {
			w.Fatalf("%+v was decided while %+v was completing", d, *w.decision)
		}
		w.decision, w.unmarked = &d, slices.Collect(d.partitions.all())
	}
}

// mark writes one marker, or reports that all are written.
func (w *world) mark() {
	switch d := w.decision; {
	case d == nil:
	case len(w.unmarked) == 0:
		w.decision = nil
		w.rig.complete(*d)
	default:
		for _, written := range w.open[w.unmarked[0]] {
			if written.ID != d.marker.ID || d.marker.Bumped != (d.marker.Epoch == written.Epoch+1) {
				w.Fatalf("%+v cannot end a write of %v", d.marker, written.Producer)
			}
			written.committed = written.committed || d.marker.Commit
			written.aborted = written.aborted || !d.marker.Commit
		}
		delete(w.open, w.unmarked[0])
		w.unmarked = w.unmarked[1:]
	}
}

func (w *world) failOver() {
	before := w.rig.Machine
	if rapid.Bool().Draw(w.T, "compact") {
		w.rig.Compact()
	}
	w.rig.Reload()
	w.decision = nil
	for _, in := range w.instances {
		in.call = nil
	}
	after := w.rig.Machine
	if !reflect.DeepEqual(before.describe(worldID), after.describe(worldID)) || before.counts != after.counts ||
		before.footprint() != after.footprint() || len(before.open) != len(after.open) {
		w.Fatalf("the machine was %+v, and has loaded as %+v", before, after)
	}
}

func (w *world) wait() {
	w.disturbances++
	w.rig.Advance(time.Duration(rapid.IntRange(1, 12).Draw(w.T, "seconds")) * time.Second)
}

func (w *world) replay() {
	if len(w.late) > 0 {
		before := len(w.rig.Log)
		w.late[len(w.late)-1-rapid.IntRange(0, len(w.late)-1).Draw(w.T, "late")]()
		if len(w.rig.Log) > before {
			w.Fatal("a late EndTxn has changed the state")
		}
	}
}

// drain has the producers fall silent, after which the coordinator must end everything by itself.
func (w *world) drain() {
	for range 3 {
		for w.rig.Advance(worldTimeout); ; w.mark() {
			if w.collect(); w.decision == nil {
				break
			}
		}
	}
	if len(w.open) > 0 || len(w.rig.Machine.open) > 0 {
		w.Fatalf("still open: %v", w.open)
	}
	for _, a := range w.attempts {
		if a.committed && (a.aborted || !a.commitSent) || a.aborted && a.commitAcknowledged {
			w.Fatalf("a transaction ended as %+v", *a)
		}
	}
}
