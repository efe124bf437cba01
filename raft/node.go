// Package raft keeps a log of opaque entries on a quorum and feeds the committed ones to a state machine. It drives
// etcd's raft over a store of its own. The quorum has one voter.
//
// It is a part of the broker, not a library: its API may change in any release.
package raft

import (
	"cmp"
	"fmt"
	"log/slog"
	"sync"

	"github.com/klamm-io/klamm/internal/disk"
)

const defaultSnapshotBytes = 20 << 20

// Machine is the state that the log describes. Its methods are called from one goroutine, possibly before Open has
// returned. They may call Propose, but not Close. An error from one stops the node.
type Machine interface {
	// Restore replaces the state with a snapshot taken at index, which may be past the last entry it had applied.
	Restore(index uint64, snapshot []byte) error
	// Apply takes the committed entries in order, and must not change their bytes. Indexes have gaps.
	Apply(index uint64, entry []byte) error
	// Snapshot captures the state after the last Apply. The function encodes it, on another goroutine.
	Snapshot() func() ([]byte, error)
	// Lead says that this node leads in a new term, and that everything from earlier terms has been applied.
	Lead(term uint64)
	// Follow ends the term that Lead began, also when the node stops. Any proposal of that term that has not been
	// applied by the next Lead, in this process or a later one, never will be.
	Follow()
}

// Options configure a Node.
type Options struct {
	Files disk.FS
	// Dir holds the store. The caller keeps other processes out of it.
	Dir    string
	NodeID int32
	// SnapshotBytes is how much log is applied between snapshots; zero means 20 MiB.
	SnapshotBytes int64
	Machine       Machine
	Logger        *slog.Logger
}

// Node is one member of the quorum. Its methods may be called from any goroutine.
type Node struct {
	proposals *queue
	stop      func()
	done      chan struct{}
	err       error // set before done is closed
}

// Open starts the node stored in options.Dir. In a blank directory it founds a quorum with itself as the only voter.
func Open(options Options) (*Node, error) {
	options.SnapshotBytes = cmp.Or(options.SnapshotBytes, defaultSnapshotBytes)
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	store, snapshot, err := openStore(options)
	if err != nil {
		return nil, fmt.Errorf("open the metadata log: %w", err)
	}
	stop := make(chan struct{})
	node := &Node{proposals: newQueue(), stop: sync.OnceFunc(func() { close(stop) }), done: make(chan struct{})}
	driver := &driver{Options: options, store: store, proposals: node.proposals}
	go func() {
		defer close(node.done)
		if err := driver.run(snapshot, stop); err != nil {
			node.err = fmt.Errorf("metadata log in %s: %w", options.Dir, err)
		}
	}()
	return node, nil
}

// Propose queues an entry for the term that Lead announced, and keeps its bytes. It never waits. Accepted entries are
// applied in order until Follow; a refused one changes nothing.
func (n *Node) Propose(term uint64, entry []byte) error { return n.proposals.add(term, entry) }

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

// Close stops the node, dropping proposals still queued, and returns Err.
func (n *Node) Close() error {
	n.stop()
	<-n.done
	return n.err
}
