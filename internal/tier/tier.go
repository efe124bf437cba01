// Package tier keeps the old segments of partitions in an object store, and reads them back. The metadata's pointer
// is the truth: an object counts only once a committed list names it.
package tier

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/klamm-io/klamm/internal/await"
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/tier/objects"
)

// Tier is one broker's use of the object store.
type Tier struct {
	store  objects.Store
	logger *slog.Logger
	image  atomic.Pointer[meta.Image]
	config atomic.Pointer[config.Broker]

	cache              cache
	uploads, downloads await.Throttle
	health             health
	counts             counts

	stopping   context.Context
	stop       context.CancelFunc
	begin      sync.Once
	background sync.WaitGroup
}

type counts struct {
	uploaded, downloaded, deleted, hits, misses atomic.Int64
	uploadErrors, downloadErrors, deleteErrors  atomic.Int64
}

// New takes over a store, which is objects.Unusable if there is none. Apply must come before any other call.
func New(store objects.Store, logger *slog.Logger) *Tier {
	t := &Tier{store: store, logger: logger}
	t.cache.tier, t.cache.items = t, map[key]*item{}
	t.stopping, t.stop = context.WithCancel(context.Background())
	return t
}

// Apply follows a change of the metadata or of the settings.
func (t *Tier) Apply(image *meta.Image, settings *config.Broker) {
	t.image.Store(image)
	if t.config.Store(settings); settings.Tier.IsOn() {
		t.begin.Do(func() { t.background.Go(t.keepHouse) })
	}
}

func (t *Tier) settings() *config.Tier { return &t.config.Load().Tier }

// Close ends the downloads and empties the cache. No other call may be running.
func (t *Tier) Close() error {
	t.stop()
	t.background.Wait()
	t.cache.dropUnusedSince(time.Now().Add(time.Hour))
	return t.store.Close()
}

// Stats is the tier's work since the start.
type Stats struct {
	UploadedBytes, DownloadedBytes, DeletedObjects int64
	UploadErrors, DownloadErrors, DeleteErrors     int64
	// CacheHits and CacheMisses count the reads that found their block, and the blocks that a read had to wait for.
	CacheHits, CacheMisses, CacheBytes int64
	Reachable                          bool
}

// Stats returns the current figures.
func (t *Tier) Stats() Stats {
	c := &t.counts
	return Stats{
		c.uploaded.Load(), c.downloaded.Load(), c.deleted.Load(),
		c.uploadErrors.Load(), c.downloadErrors.Load(), c.deleteErrors.Load(),
		c.hits.Load(), c.misses.Load(), t.cache.diskBytes(), t.isReachable(),
	}
}
