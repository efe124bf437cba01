package raft

import (
	"errors"
	"fmt"
	"sync"
)

const (
	// MaxEntryBytes is the size of the largest entry.
	MaxEntryBytes = 64 << 20

	maxQueuedBytes   = 4 * MaxEntryBytes
	maxQueuedEntries = 1 << 16
)

// Reasons for which Propose refuses an entry.
var (
	ErrNotLeader = errors.New("this node does not lead the quorum in that term")
	ErrBusy      = errors.New("too many entries are waiting for the metadata log")
	ErrEntrySize = errors.New("entry of the wrong size for the metadata log")
)

// A queue gathers the proposals of one term while the driver is busy, so that they share a sync.
type queue struct {
	wake chan struct{}

	mu      sync.Mutex
	term    uint64 // zero when not leading
	entries [][]byte
	bytes   int
}

func newQueue() *queue { return &queue{wake: make(chan struct{}, 1)} }

func (q *queue) add(term uint64, entry []byte) error {
	if len(entry) == 0 || len(entry) > MaxEntryBytes { // raft marks the start of a term with an empty entry
		return fmt.Errorf("%w: %d bytes, not 1 to %d", ErrEntrySize, len(entry), MaxEntryBytes)
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.term == 0 || term != q.term {
		return ErrNotLeader
	}
	if len(q.entries) == maxQueuedEntries || q.bytes+len(entry) > maxQueuedBytes {
		return ErrBusy
	}
	q.entries, q.bytes = append(q.entries, entry), q.bytes+len(entry)
	select {
	case q.wake <- struct{}{}:
	default:
	}
	return nil
}

func (q *queue) take() [][]byte {
	q.mu.Lock()
	defer q.mu.Unlock()
	entries := q.entries
	q.entries, q.bytes = nil, 0
	return entries
}

// reset drops what is queued and accepts only the given term from now on.
func (q *queue) reset(term uint64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.term, q.entries, q.bytes = term, nil, 0
}
