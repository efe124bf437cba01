// Package quota holds clients to the cluster's quotas, on one broker. Clients that share a quota share a bucket, which
// carries debt: a request is served whole, and its connection then stays silent until the request is paid for.
package quota

import (
	"hash/maphash"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/meta"
)

const (
	// maxBuckets is how many buckets may be in use. Past it, new clients share one for each kind and rate.
	maxBuckets    = 100_000
	sweepInterval = 10 * time.Second
	// maxDebt keeps a tiny rate from overflowing a bucket.
	maxDebt = 24 * time.Hour
	// retired marks a bucket that has left the ledger.
	retired = math.MinInt64
)

// View is a node's copy of the metadata. Its methods are called on event loops.
type View interface {
	Image() *meta.Image
	Settings() *config.Settings
}

// Ledger is the buckets of one node.
type Ledger struct {
	view  View
	epoch time.Time
	seed  maphash.Seed
	// overruns counts the requests and connections that found their bucket in debt, by meta.QuotaKey.
	overruns [len(meta.QuotaValues{})]atomic.Int64

	mu      sync.Mutex
	buckets map[bucketKey]*bucket
	sweptAt time.Duration
}

// bucketKey includes the rate, so that a changed quota forgives debts that were run up under the old one.
type bucketKey struct {
	kind   meta.QuotaKey
	rate   float64
	credit time.Duration
	owner  uint64 // a digest of the names, which may be long
}

// bucket is the moment, counted from the ledger's epoch, at which all that was spent from it will have been earned.
type bucket struct {
	bucketKey
	paidAt atomic.Int64
}

// NewLedger returns a ledger without debts.
func NewLedger(view View) *Ledger {
	return &Ledger{view: view, epoch: time.Now(), seed: maphash.MakeSeed(), buckets: map[bucketKey]*bucket{}}
}

// Overruns is how many requests, or connections, have been over a kind of quota.
func (l *Ledger) Overruns(kind meta.QuotaKey) int64 { return l.overruns[kind].Load() }

// key says how much may be saved up too: one window, or for mutations all of the samples, as in Kafka.
func (l *Ledger) key(kind meta.QuotaKey, rate float64, owner meta.QuotaEntity) bucketKey {
	windows := &l.view.Settings().Broker.Security.Quota
	key := bucketKey{kind, rate, windows.Window, maphash.Comparable(l.seed, owner)}
	if kind == meta.ControllerMutationRate {
		key.credit = windows.MutationWindow * time.Duration(windows.MutationSamples)
	}
	return key
}

func (l *Ledger) open(key bucketKey, now time.Duration) *bucket {
	l.mu.Lock()
	defer l.mu.Unlock()
	if now-l.sweptAt >= sweepInterval {
		l.sweepLocked(now)
	}
	if l.buckets[key] == nil && len(l.buckets) >= maxBuckets {
		key.owner = 0
	}
	b := l.buckets[key]
	if b == nil {
		b = &bucket{bucketKey: key}
		b.paidAt.Store(int64(now - key.credit))
		l.buckets[key] = b
	}
	return b
}

// sweepLocked forgets the buckets that are as full as new ones.
func (l *Ledger) sweepLocked(now time.Duration) {
	l.sweptAt = now
	for key, b := range l.buckets {
		if paidAt := b.paidAt.Load(); paidAt <= int64(now-key.credit) && b.paidAt.CompareAndSwap(paidAt, retired) {
			delete(l.buckets, key)
		}
	}
}

// spend returns how long it takes to pay for an amount and all before it, and the bucket to use from now on. With
// onlyIfClear, a bucket that is in debt is left as it is.
func (l *Ledger) spend(b *bucket, amount float64, at time.Time, onlyIfClear bool) (_ *bucket, debt time.Duration, spent bool) {
	now, cost := at.Sub(l.epoch), time.Duration(min(amount/b.rate*float64(time.Second), float64(maxDebt)))
	for {
		before := b.paidAt.Load()
		if before == retired {
			b = l.open(b.bucketKey, now)
			continue
		}
		after := max(time.Duration(before), now-b.credit)
		if spent = !onlyIfClear || after <= now; spent {
			after = min(after+cost, now+maxDebt)
		}
		if b.paidAt.CompareAndSwap(before, int64(after)) {
			return b, max(0, after-now), spent
		}
	}
}
