// Package raft keeps a log of opaque entries on a quorum and feeds the committed ones to a state machine. It drives
// etcd's raft over a store of its own, and sees to founding the quorum and to changing its members.
//
// Node is the handle, and Machine what its owner provides. One goroutine, the driver, owns all state: start at its loop
// in driver.go. It stores through writer.go, applies through apply.go, and without a leader looks for one in search.go.
// Format, Read and Recover need no running node.
//
// It is a part of the broker, not a library: its API may change in any release.
package raft

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/klamm-io/klamm/internal/uuid"
)

const maxWaitingEvents = 1024

var errStopped = errors.New("the metadata log has been closed")

// An event is work for the driver's goroutine. An error stops the node.
type event func(*driver) error

// Node is one member of the quorum. Its methods may be called from any goroutine.
type Node struct {
	proposals *queue
	events    chan event
	status    atomic.Pointer[Status]

	leave, abort func()
	done         chan struct{}
	err          error // set before done is closed
}

// Open starts the node stored in options.Dir, or formats a blank directory as options.Mode says. It does not wait for
// other nodes.
func Open(options Options) (*Node, error) {
	options = options.withDefaults()
	store, snapshot, err := openStore(options)
	if err != nil {
		return nil, fmt.Errorf("open the metadata log: %w", err)
	}
	ctx, abort := context.WithCancel(context.Background())
	leave := make(chan struct{})
	node := &Node{
		proposals: newQueue(), events: make(chan event, maxWaitingEvents),
		leave: sync.OnceFunc(func() { close(leave) }), abort: abort, done: make(chan struct{}),
	}
	driver := newDriver(ctx, options, node, store)
	go func() {
		defer close(node.done)
		if err := driver.run(snapshot, leave); err != nil {
			node.err = fmt.Errorf("metadata log in %s: %w", options.Dir, err)
		}
	}()
	return node, nil
}

// Propose queues an entry for the term that Lead announced, and keeps its bytes. It never waits. Accepted entries are
// applied in order until Follow; a refused one changes nothing.
func (n *Node) Propose(term uint64, entry []byte) error { return n.proposals.add(term, entry) }

// Status describes the quorum as this node last saw it. It never waits. The caller must not change Members.
func (n *Node) Status() Status { return *n.status.Load() }

// Receive takes what another node gave to Transport.Send. It never waits, and does not keep the bytes.
func (n *Node) Receive(message []byte) {
	letter, err := parseEnvelope(message)
	select {
	case n.events <- func(d *driver) error { return d.receive(letter, err) }:
	default:
	}
}

// Answer replies to what another node gave to Transport.Ask.
func (n *Node) Answer(ctx context.Context, message []byte) ([]byte, error) {
	letter, err := parseEnvelope(message)
	if err != nil {
		return nil, err
	}
	reply, err := call(ctx, n, func(d *driver) (*envelope, error) { return d.answer(letter) })
	if err != nil {
		return nil, err
	}
	return reply.encode()
}

// AddVoter, on the leader, makes a voter of a learner, waiting for it to join and catch up. A zero directory id
// matches any. After ErrNotLeader or the end of ctx the change may still commit.
func (n *Node) AddVoter(ctx context.Context, nodeID int32, directoryID uuid.UUID) error {
	return n.changeVoters(ctx, &voterChange{nodeID: nodeID, directoryID: directoryID, add: true})
}

// RemoveVoter, on the leader, makes a learner of a voter; learners are forgotten once they fall silent. A leader asked
// to remove itself hands over and returns ErrNotLeader, so that the call is repeated at its successor.
func (n *Node) RemoveVoter(ctx context.Context, nodeID int32, directoryID uuid.UUID) error {
	return n.changeVoters(ctx, &voterChange{nodeID: nodeID, directoryID: directoryID})
}

func (n *Node) changeVoters(ctx context.Context, change *voterChange) error {
	awaited := "the metadata log"
	for ctx.Err() == nil {
		outcome, err := call(ctx, n, func(d *driver) (outcome, error) { return d.advance(change), nil })
		if err != nil && ctx.Err() != nil {
			break
		}
		if awaited = outcome.awaited; awaited == "" {
			return cmp.Or(err, outcome.refusal)
		}
		select {
		case <-time.After(tickInterval):
		case <-ctx.Done():
		}
	}
	return fmt.Errorf("%w while waiting for %s", context.Cause(ctx), awaited)
}

// call runs work on the driver's goroutine. An error from it stops the node.
func call[T any](ctx context.Context, n *Node, work func(*driver) (T, error)) (none T, _ error) {
	result := make(chan T, 1)
	run := func(d *driver) error {
		value, err := work(d)
		if err == nil {
			result <- value
		}
		return err
	}
	for events := n.events; ; {
		select {
		case events <- run:
			events = nil
		case value := <-result:
			return value, nil
		case <-n.done:
			return none, cmp.Or(n.err, errStopped)
		case <-ctx.Done():
			return none, context.Cause(ctx)
		}
	}
}

// Done is closed once the node has stopped, by Close or by a failure, and will not call its Machine again.
func (n *Node) Done() <-chan struct{} { return n.done }

// Err returns the failure that stopped the node, or nil.
func (n *Node) Err() error {
	select {
	case <-n.done:
		return n.err
	default:
		return nil
	}
}

// Close stops the node, dropping proposals still queued, and returns Err. A leader first hands over to another voter,
// which takes up to a second and needs the transport in both directions.
func (n *Node) Close() error {
	n.leave()
	<-n.done
	return n.err
}

// Abort is Close without the handover.
func (n *Node) Abort() error {
	n.abort()
	<-n.done
	return n.err
}
