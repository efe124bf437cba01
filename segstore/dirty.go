package segstore

import (
	"sync"
	"sync/atomic"

	"github.com/klamm-io/klamm/internal/await"
	"github.com/klamm-io/klamm/internal/disk"
)

const (
	// maxDirtyBytes caps the default limit, and with it the scan after a crash, on machines with much memory.
	maxDirtyBytes = 4 << 30
	minDirtyBytes = 64 << 20
)

// dirtyBytes counts what a directory has in the page cache and not yet on the device. Past half of the limit
// the housekeeper writes it out. At the limit appends wait, off the event loops, which the kernel would stall.
type dirtyBytes struct {
	bytes atomic.Int64
	limit int64
	heavy chan struct{}

	mu   sync.Mutex
	room sync.Cond
}

func (d *dirtyBytes) init(limit int64, directories int) {
	if limit == 0 {
		limit = max(minDirtyBytes, min(maxDirtyBytes, disk.DirtyLimit()/10*9/int64(directories)))
	}
	d.limit, d.heavy, d.room.L = limit, make(chan struct{}, 1), &d.mu
}

func (d *dirtyBytes) add(bytes int64) {
	if d.bytes.Add(bytes); d.isHeavy() {
		await.Signal(d.heavy)
	}
}

func (d *dirtyBytes) isHeavy() bool { return d.bytes.Load() >= d.limit/2 }

func (d *dirtyBytes) atLimit() bool { return d.bytes.Load() >= d.limit }

func (d *dirtyBytes) subtract(bytes int64) {
	if d.bytes.Add(-bytes)+bytes >= d.limit {
		d.wake()
	}
}

func (d *dirtyBytes) wake() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.room.Broadcast()
}

// await returns once appends may go on, or the directory has failed.
func (d *dirtyBytes) await(failure *fault) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for d.atLimit() && failure.get() == nil {
		await.Signal(d.heavy)
		d.room.Wait()
	}
}
