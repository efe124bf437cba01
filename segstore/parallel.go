package segstore

import (
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// parallelLogs is how many logs of a directory are recovered, synced or trimmed at once. For a small log that is all
// waiting for the device, which can serve many requests together.
const parallelLogs = 16

// inParallel works through items, and starts on no more after an error.
func inParallel[Item any](items []Item, work func(Item) error) error {
	var taken atomic.Int64
	var workers errgroup.Group
	count := int64(len(items))
	for range min(parallelLogs, count) {
		workers.Go(func() error {
			for next := taken.Add(1); next <= count; next = taken.Add(1) {
				if err := work(items[next-1]); err != nil {
					taken.Store(count)
					return err
				}
			}
			return nil
		})
	}
	return workers.Wait()
}
