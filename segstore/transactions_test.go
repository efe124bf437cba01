package segstore_test

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/segstore"
)

func inTransaction(producer int64, epoch int16, sequence int32) batch.View {
	b := sequenced(producer, epoch, sequence, 1)
	b.Transactional = true
	return b.Bytes()
}

func settle(log *segstore.Log, a *segstore.Append) *segstore.Append {
	log.Append([]*segstore.Append{a}, 0, now())
	return a
}

// sendVerified appends a transaction's batch as if its coordinator had just confirmed it. It commits nothing.
func sendVerified(log *segstore.Log, b batch.View) error {
	return settle(log, &segstore.Append{Batch: b, Verified: &segstore.Verification{End: log.End()}}).Err
}

func sendMarker(log *segstore.Log, marker batch.Marker) *segstore.Append {
	return settle(log, &segstore.Append{Batch: marker.Batch(now()), Marker: &marker})
}

func abortOf(producer int64, epoch int16) batch.Marker {
	return batch.Marker{Producer: batch.Producer{ID: producer, Epoch: epoch}, Decision: -1}
}

// firstCommitted reads once as a read_committed consumer does, and returns the offsets shown and where to go on.
func (r *rig) firstCommitted(log *segstore.Log, offset, maxBytes int64) (shown []int64, next int64) {
	var aborts []segstore.Abort
	query := segstore.Query{Offset: offset, Limit: log.Stable(), MaxBytes: maxBytes, AtLeastOne: true, Aborts: &aborts}
	data, _, err := read(log, query)
	if query.MayBlock = true; err != nil {
		r.wantErr(err, segstore.ErrWouldBlock)
		data, _, err = read(log, query)
	}
	r.must(err)
	inOrder := slices.IsSortedFunc(aborts, func(a, b segstore.Abort) int { return cmp.Compare(a.First, b.First) })
	equal(r.t, "aborts are in order", inOrder, true)
	skipping := map[int64]bool{}
	for _, b := range split(data) {
		for ; len(aborts) > 0 && aborts[0].First <= b.LastOffset(); aborts = aborts[1:] {
			skipping[aborts[0].ProducerID] = true
		}
		if marker, ok := b.Marker(); ok && !marker.Commit {
			delete(skipping, marker.ID)
		} else if !ok && !skipping[b.ProducerID()] {
			shown = append(shown, b.BaseOffset())
		}
		next = b.NextOffset()
	}
	return shown, next
}

// transactionModel has an entry for each offset of a log.
type transactionModel []struct {
	producer       int64
	marker, commit bool
}

// fate returns the offset of the marker that ends a record's transaction, or the log's end.
func (m transactionModel) fate(offset int) (marker int, committed bool) {
	for marker = offset; marker < len(m); marker++ {
		if m[marker].marker && m[marker].producer == m[offset].producer {
			return marker, m[marker].commit
		}
	}
	return marker, false
}

func (r *rig) checkTransactions(log *segstore.Log, m transactionModel, random *rand.Rand) {
	r.t.Helper()
	var visible []int64
	stable := log.Committed()
	for offset := range int(stable) {
		switch marker, committed := m.fate(offset); {
		case marker >= int(log.Committed()):
			stable = min(stable, int64(offset))
		case committed && marker != offset:
			visible = append(visible, int64(offset))
		}
	}
	equal(r.t, "last stable offset", log.Stable(), stable)
	for from := range stable {
		shown, next := r.firstCommitted(log, from, random.Int64N(1000))
		first, _ := slices.BinarySearch(visible, from)
		last, _ := slices.BinarySearch(visible, next)
		if next <= from || next > stable || !slices.Equal(shown, visible[first:max(first, last)]) {
			r.t.Fatalf("from %d to %d: a consumer sees %v, and %v are committed", from, next, shown, visible)
		}
	}
}

func (r *rig) growTransactions(log *segstore.Log, m transactionModel, random *rand.Rand, batches int) transactionModel {
	for range batches {
		m = append(m, make(transactionModel, 1)...)
		next, sequence := &m[len(m)-1], int32(0)
		next.producer, next.marker, next.commit = 1+random.Int64N(4), random.IntN(5) < 2, random.IntN(4) == 0
		for _, known := range log.DescribeProducers() {
			if known.ID == next.producer {
				sequence = known.LastSequence + 1
			}
		}
		if marker := abortOf(next.producer, 0); next.marker {
			marker.Commit = next.commit
			r.must(sendMarker(log, marker).Err)
		} else {
			r.must(sendVerified(log, inTransaction(next.producer, 0, sequence)))
		}
	}
	return m
}

func TestReadCommittedMatchesAModelFromEveryOffset(t *testing.T) {
	t.Parallel()
	for seed := range uint64(24) {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
			scenario(t, func(t *testing.T, r *rig) {
				random := rand.New(rand.NewPCG(seed, 0))
				r.topic.SegmentBytes = []int64{300, 5000, 1 << 20}[seed%3]
				log := r.open().log("t")
				var m transactionModel
				if seed%12 == 1 { // more aborts than stay in memory
					m = r.growTransactions(log, m, random, 1800)
					log.Commit(log.End())
					pass(checkpointInterval)
				}
				for range 10 {
					m = r.growTransactions(log, m, random, random.IntN(25))
					log.Commit(log.Committed() + random.Int64N(log.End()-log.Committed()+1))
					log, m = r.disturb(log, m, random)
					r.checkTransactions(log, m, random)
				}
			}, "/a", "/b")
		})
	}
}

func (r *rig) disturb(log *segstore.Log, m transactionModel, random *rand.Rand) (*segstore.Log, transactionModel) {
	committed := log.Committed()
	switch random.IntN(7) {
	case 0:
		pass(checkpointInterval)
	case 1:
		r.must(log.Truncate(committed + random.Int64N(log.End()-committed+1)))
	case 2: // as after an unclean election
		r.must(log.Truncate(max(0, committed-random.Int64N(20))))
	case 3:
		log = r.restart().log("t")
	case 4:
		log = r.kill().open().log("t")
	case 5:
		r.close()
		r.must(r.disk.RemoveAll(log.Dir() + "/pebble"))
		log = r.open().log("t")
	case 6:
		if source := log; source.Dir() == "/a" {
			log = r.beginMove(source)
			r.must(log.FinishMove(source))
			source.Discard(true)
		}
	}
	log.Commit(min(committed, log.End()))
	return log, m[:log.End()]
}

func TestAWriteThatIsOvertakenByAMarkerOpensNoTransaction(t *testing.T) {
	scenario(t, func(t *testing.T, r *rig) {
		log := r.open().log("t")
		late := &segstore.Append{Batch: inTransaction(1, 0, 0)}
		r.wantErr(settle(log, late).Err, segstore.ErrUnverified)
		late.Verified = &segstore.Verification{LeaderEpoch: 1}
		r.wantErr(settle(log, late).Err, segstore.ErrUnverified)
		late.Verified = &segstore.Verification{End: log.End()}
		r.must(sendMarker(log, abortOf(1, 0)).Err)
		r.wantErr(settle(log, late).Err, segstore.ErrUnverified)
		r.must(sendVerified(log, late.Batch))
		r.must(settle(log, &segstore.Append{Batch: inTransaction(1, 0, 1)}).Err)
		r.wantErr(send(log, sequenced(1, 0, 2, 1).Bytes()).Err, segstore.ErrInTransaction)
		r.must(sendMarker(log, abortOf(1, 1)).Err)
		r.wantErr(sendVerified(log, inTransaction(1, 0, 2)), segstore.ErrStaleEpoch)
		r.wantErr(sendVerified(r.restart().log("t"), inTransaction(1, 1, 2)), segstore.ErrOutOfOrder)
	})
}

func TestALateMarkerEndsNoLaterTransaction(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*batch.Marker)
		want   error
	}{
		"a copy":                   {func(*batch.Marker) {}, nil},
		"of a deposed coordinator": {func(m *batch.Marker) { m.CoordinatorEpoch-- }, segstore.ErrStaleCoordinator},
		"of an earlier epoch":      {func(m *batch.Marker) { m.Epoch, m.Decision = 0, 8 }, segstore.ErrStaleEpoch},
		"that began this epoch":    {func(m *batch.Marker) { m.Bumped, m.CoordinatorEpoch = true, 4 }, segstore.ErrStaleEpoch},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(t *testing.T, r *rig) {
				log, marker := r.open().log("t"), abortOf(1, 1)
				marker.CoordinatorEpoch, marker.Decision = 3, 7
				r.must(sendMarker(log, marker).Err)
				r.must(sendVerified(log, inTransaction(1, 1, 0)))
				c.change(&marker)
				r.wantErr(sendMarker(log, marker).Err, c.want)
				log.Commit(log.End())
				equal(t, "end", log.End(), 2)
				equal(t, "last stable offset", log.Stable(), 1)
			})
		})
	}
}

func TestAnOpenTransactionOutlastsRetentionAndExpiry(t *testing.T) {
	scenario(t, func(t *testing.T, r *rig) {
		r.broker.Storage.ProducerExpiry, r.topic.SegmentBytes, r.topic.RetentionMillis = time.Minute, 1, 1
		log, began := r.open().log("t"), now()
		r.fill(log, 1, 10)
		r.must(sendVerified(log, inTransaction(1, 0, 0)))
		r.fill(log, 2, 10)
		pass(time.Hour)
		log = r.restart().log("t")
		oldest, _ := log.OldestTransaction()
		equal(t, "start", log.Start(), 1)
		equal(t, "start of the oldest transaction", oldest, began)
		equal(t, "its first offset", log.DescribeProducers()[0].TransactionStart, 1)
		r.must(log.DeleteBefore(3))
		equal(t, "last stable offset after a deletion", log.Stable(), 3)
		r.must(sendMarker(log, abortOf(1, 0)).Err)
		log.Commit(log.End())
		pass(time.Hour)
		equal(t, "start", log.Start(), 5)
		equal(t, "producers", r.restart().log("t").Producers(), 0)
	})
}

func TestTransactionsStayUnstableHoweverManyWait(t *testing.T) {
	t.Parallel()
	scenario(t, func(t *testing.T, r *rig) {
		log := r.open().log("t")
		for sequence := range int32(1<<16 + 1) {
			r.must(sendVerified(log, inTransaction(1, 0, sequence)))
			r.must(sendMarker(log, abortOf(1, 0)).Err)
		}
		log.Commit(1)
		equal(t, "last stable offset", log.Stable(), 0)
		r.must(log.Truncate(5))
		log.Commit(5)
		equal(t, "last stable offset after a truncation", log.Stable(), 4)
	})
}
