package replica

import (
	"sync"
	"sync/atomic"
)

// A Watcher gathers which of a connection's partitions have changed. A waiting request belongs to its connection;
// a partition does no more for it than to mark a watch.
type Watcher struct {
	// Wake is called at the first mark after Collect. It must not block.
	Wake func()

	mu            sync.Mutex // taken after a partition's
	marked, spare []*Watch
	armed         bool
}

// A Watch ties a watcher to at most one partition. Its methods are for the watcher's owner.
type Watch struct {
	// Tag is the owner's, to tell its watches apart.
	Tag any

	watcher   *Watcher
	partition *Partition
	place     int // in the partition's watches
	marked    atomic.Bool
}

// Follow moves a watch to a partition or, with nil, ends it. Any change from now on marks it.
func (w *Watcher) Follow(watch *Watch, partition *Partition) {
	if old := watch.partition; old == partition {
		return
	} else if old != nil {
		old.mu.Lock()
		last := len(old.watches) - 1
		old.watches[watch.place] = old.watches[last]
		old.watches[last].place = watch.place
		old.watches[last], old.watches = nil, old.watches[:last]
		old.mu.Unlock()
	}
	if watch.watcher, watch.partition = w, partition; partition != nil {
		partition.mu.Lock()
		watch.place, partition.watches = len(partition.watches), append(partition.watches, watch)
		partition.mu.Unlock()
	}
}

// Partition is what the watch follows, or nil.
func (w *Watch) Partition() *Partition { return w.partition }

func (w *Watch) mark() {
	if w.marked.Load() || w.marked.Swap(true) {
		return
	}
	watcher := w.watcher
	watcher.mu.Lock()
	wake := watcher.armed
	watcher.marked, watcher.armed = append(watcher.marked, w), false
	watcher.mu.Unlock()
	if wake {
		watcher.Wake()
	}
}

// Collect returns the watches that have been marked since its last call, in a slice that is valid until the next.
// Some may have been ended or moved meanwhile.
func (w *Watcher) Collect() []*Watch {
	w.mu.Lock()
	defer w.mu.Unlock()
	clear(w.spare)
	w.marked, w.spare, w.armed = w.spare[:0], w.marked, true
	for _, watch := range w.spare {
		watch.marked.Store(false)
	}
	return w.spare
}

// Rest stops wakes until the next Collect. Marks go on gathering.
func (w *Watcher) Rest() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.armed = false
}

func (p *Partition) markWatches() {
	for _, watch := range p.watches {
		watch.mark()
	}
}
