package raft

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	etcd "go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
)

const (
	maxAppendBytes   = 1 << 20
	maxInflight      = 256
	maxInflightBytes = 32 << 20
)

// A driver is the goroutine that owns raft's state, the store and the machine. It leaves the disk and the network to
// other goroutines, so that neither delays a heartbeat.
type driver struct {
	Options
	ctx   context.Context // ends when the node stops
	node  *Node
	store *store
	raw   *etcd.RawNode
	tasks sync.WaitGroup

	// identity runs ahead of the store's while the node is joining.
	identity identity
	contacts map[uint64]contact
	warned   warnings
	waiting  string // for Status

	applier
	timers
	reign     reign
	search    search
	writer    writer
	snapshots snapshotter
}

func newDriver(ctx context.Context, options Options, node *Node, store *store) *driver {
	d := &driver{Options: options, ctx: ctx, node: node, store: store, contacts: map[uint64]contact{}}
	d.snapshots.scrubs = time.Tick(scrubInterval)
	d.restoreIdentity()
	d.publish()
	return d
}

func (d *driver) run(snapshot *snapshot, leave <-chan struct{}) error {
	err := d.start(snapshot)
	if err == nil {
		err = d.loop(leave)
	}
	d.follow()
	d.node.abort()
	d.tasks.Wait()
	if d.writer.done != nil {
		err = errors.Join(err, d.abandonWrite())
	}
	if err == nil {
		err = d.store.log.file.Sync() // for the log's mark
	}
	return errors.Join(err, d.store.log.file.Close())
}

func (d *driver) start(snapshot *snapshot) error {
	if snapshot != nil {
		if err := d.restore(snapshot); err != nil {
			return err
		}
	}
	if err := d.reload(); err != nil {
		return err
	}
	// The committed entries say who the members are.
	if err := d.drain(); err != nil {
		return err
	}
	if d.Transport == nil && !d.alone() {
		return errors.New("the quorum has other members, and this node has no controller listener to meet them on")
	}
	d.patience = retryTicks + rankTicks*d.rank()
	if d.soleVoter() {
		return d.campaign()
	}
	d.knock()
	return nil
}

func (d *driver) loop(leave <-chan struct{}) (err error) {
	defer d.setTicking(false)
	var deadline <-chan time.Time // of the handover, once leaving
	for err == nil {
		if err := d.drain(); err != nil {
			return err
		}
		if deadline != nil && d.succeeded() {
			return nil
		}
		d.maybeSnapshot()
		d.publish()
		select {
		case <-d.ctx.Done():
			return nil
		case <-deadline:
			return nil
		case <-leave:
			if !d.resign("the node is stopping") {
				return nil
			}
			leave, deadline = nil, time.After(electionTicks*tickInterval)
		case <-d.setTicking(!d.alone() || !d.reign.established):
			err = d.tick()
		case <-d.proposalsWanted():
			err = d.propose(d.node.proposals.take())
		case writeErr := <-d.writer.done:
			err = d.finishWrite(writeErr)
		case event := <-d.node.events:
			err = event(d)
		case <-d.snapshots.retry:
			d.snapshots.retry = nil
		case <-d.scrubWanted():
			d.scrub()
		}
	}
	return err
}

// spawn runs work on a goroutine of its own, and then the event that it returns on the driver's.
func (d *driver) spawn(work func() event) {
	d.tasks.Go(func() {
		select {
		case d.node.events <- work():
		case <-d.ctx.Done():
		}
	})
}

// reload gives raft a fresh start from the store, which makes it forget whatever could not be stored, as a crash would.
// No write may be under way.
func (d *driver) reload() (err error) {
	d.follow()
	d.reign, d.unapplied, d.writer.queue = reign{}, nil, nil
	d.store.state = withCommit(d.store.state, d.applied) // the stored index may lag, even behind the snapshot
	d.restoreIdentity()
	d.raw, err = etcd.NewRawNode(&etcd.Config{
		ID:                        d.identity.RaftID,
		Storage:                   d.store,
		Applied:                   d.applied,
		AsyncStorageWrites:        true,
		HeartbeatTick:             1,
		ElectionTick:              electionTicks,
		MaxSizePerMsg:             maxAppendBytes,
		MaxInflightMsgs:           maxInflight,
		MaxInflightBytes:          maxInflightBytes,
		PreVote:                   true,
		CheckQuorum:               true,
		DisableProposalForwarding: true,
		StepDownOnRemoval:         true,
		Logger:                    &etcd.DefaultLogger{Logger: slog.NewLogLogger(d.Logger.Handler(), slog.LevelDebug)},
	})
	return err
}

// drain does all the work that raft has ready. Raft itself holds back each vote and acknowledgement until what it
// vouches for is stored: they travel with the write, as its responses.
func (d *driver) drain() error {
	for {
		d.observe()
		if err := d.applyCommitted(); err != nil {
			return err
		}
		if err := d.startWrite(); err != nil {
			return err
		}
		if !d.raw.HasReady() {
			d.settleConfirmations(nil)
			return nil
		}
		ready := d.raw.Ready()
		d.settleConfirmations(ready.ReadStates)
		for _, message := range ready.Messages {
			switch message.GetTo() {
			case etcd.LocalAppendThread:
				d.writer.queue = append(d.writer.queue, message)
			case etcd.LocalApplyThread:
				d.unapplied = append(d.unapplied, message)
			default:
				d.send(message)
			}
		}
	}
}

// respond delivers the messages that waited for a piece of local work.
func (d *driver) respond(work *pb.Message) error {
	for _, response := range work.GetResponses() {
		if response.GetTo() != d.identity.RaftID {
			d.send(response)
		} else if err := d.step(response); err != nil {
			return err
		}
	}
	return nil
}

func (d *driver) step(message *pb.Message) error {
	if err := d.raw.Step(message); err != nil && !errors.Is(err, etcd.ErrStepPeerNotFound) {
		return fmt.Errorf("%v: %w", message.GetType(), err)
	}
	return nil
}

func (d *driver) soleVoter() bool {
	voters := d.store.roster.voters()
	return len(voters) == 1 && voters[0] == d.identity.RaftID
}

func (d *driver) alone() bool { return len(d.store.roster.Seats) == 1 && d.soleVoter() }
