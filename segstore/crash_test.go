package segstore_test

import (
	"fmt"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/klamm-io/klamm/internal/disk/memdisk"
)

// moment is a disk as a kill just before one operation leaves it, and what had been promised by then.
type moment struct {
	op     memdisk.Op
	disk   *memdisk.Disk
	ledger *ledger
}

// isInsideCatalog is true of the catalog's operations other than syncs. One sweep of those is enough.
func (m moment) isInsideCatalog() bool {
	return strings.Contains(m.op.Path, "/pebble") && m.op.Kind != memdisk.Sync
}

// record returns a moment for each operation that a function causes and that can change the disk.
func record(r *rig, l *ledger, run func()) (moments []moment) {
	files := r.disk
	files.Intercept(func(op memdisk.Op) error {
		if op.Kind != memdisk.Read && op.Kind != memdisk.Open && op.Kind != memdisk.List {
			l.mu.Lock()
			defer l.mu.Unlock()
			moments = append(moments, moment{op, files.Kill(), l.cloneLocked()})
		}
		return nil
	})
	defer files.Intercept(nil)
	run()
	return moments
}

// labelled adds where a sweep had got to to its failures.
type labelled struct {
	tester
	label string
}

func (l labelled) Fatalf(format string, args ...any) {
	l.Helper()
	l.tester.Fatalf("%s: %s", l.label, fmt.Sprintf(format, args...))
}

// revisit returns an unopened rig at the moment, after a power cut unless random is nil.
func (m moment) revisit(t tester, random *rand.Rand, dirs ...string) (*rig, *ledger) {
	r := newRig(labelled{t, fmt.Sprintf("crash (power cut: %t) before %v", random != nil, m.op)}, dirs...)
	if r.disk = m.disk.Kill(); random != nil {
		r.disk = m.disk.Crash(random)
	}
	return r, m.ledger.clone()
}

func firstLife(r *rig) []moment {
	l := newLedger()
	moments := record(r, l, func() { l.work(r.open()) })
	if len(moments) < 100 {
		r.t.Fatalf("the workload made only %d operations", len(moments))
	}
	return append(moments, moment{disk: r.disk, ledger: l})
}

func TestCrashAtEveryOperation(t *testing.T) {
	t.Parallel()
	scenario(t, func(t *testing.T, r *rig) {
		random := rand.New(rand.NewPCG(1, 1))
		for _, m := range firstLife(r) {
			for _, luck := range []*rand.Rand{nil, random} {
				r, l := m.revisit(t, luck)
				l.audit(r.open())
				l.close(r)
				if luck == nil {
					l.audit(r.cutPower().open())
					r.close()
				}
			}
		}
	})
}

// The second crash comes during recovery or the writes after it, which are as long as those that were lost.
func TestTwoCrashesInARow(t *testing.T) {
	t.Parallel()
	scenario(t, func(t *testing.T, r *rig) {
		random := rand.New(rand.NewPCG(2, 2))
		either := func() *rand.Rand { return []*rand.Rand{nil, random, random}[random.IntN(3)] }
		for _, first := range slices.DeleteFunc(firstLife(r), moment.isInsideCatalog) {
			r, l := first.revisit(t, either())
			moments := record(r, l, func() {
				l.audit(r.open())
				l.produce(r, lazyTopic, 3)
				l.produce(r, syncedTopic, 2)
			})
			r.close()
			for range 2 {
				again, l := moments[random.IntN(len(moments))].revisit(r.t, either())
				l.audit(again.open())
				again.close()
			}
		}
	})
}

func TestFailureOfEveryOperation(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name    string
		err     error
		lasting bool
	}{
		{"ENOSPC once", syscall.ENOSPC, false},
		{"ENOSPC from then on", syscall.ENOSPC, true},
		{"EIO once", syscall.EIO, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			scenario(t, func(t *testing.T, _ *rig) {
				random := rand.New(rand.NewPCG(3, 3))
				for n := int64(1); failOperation(t, n, c.err, c.lasting, random); n++ {
				}
			})
		})
	}
}

// failOperation runs the workload with its nth operation failing, and reports whether there were as many.
func failOperation(t *testing.T, n int64, err error, lasting bool, random *rand.Rand) bool {
	var count atomic.Int64
	r, l := newRig(labelled{t, fmt.Sprintf("failing operation %d", n)}), newLedger()
	r.disk.Intercept(func(memdisk.Op) error {
		if at := count.Add(1); at == n || lasting && at > n {
			return err
		}
		return nil
	})
	if r.tryOpen() == nil {
		l.work(r)
	}
	if n%2 == 0 {
		l.audit(r.kill().open())
	}
	l.audit(r.moveTo(r.disk.Crash(random)).open())
	r.close()
	return count.Load() >= n
}

func TestCleanMarkDoesNotComeBack(t *testing.T) {
	scenario(t, func(_ *testing.T, r *rig) {
		l := newLedger()
		l.produce(r.open(), syncedTopic, 1)
		r.close()
		r.must(r.disk.Remove("/a/clean-stop")) // as by a start that was killed before it synced
		r.kill().leaveFree(0)                  // or opening the catalog would sync it
		r.open().leaveFree(1 << 30)
		l.produce(r, syncedTopic, 3)
		l.audit(r.cutPower().open())
	})
}

func TestLogStartSurvivesACrashAndThenACleanStop(t *testing.T) {
	scenario(t, func(t *testing.T, r *rig) {
		r.fill(r.open().log("t"), 5, 10)
		r.close()
		catalog := r.snapshot("/a/pebble")
		r.must(r.open().log("t").DeleteBefore(3))
		r.kill().restore("/a/pebble", catalog)
		equal(t, "start", r.open().restart().log("t").Start(), 3)
	})
}

func TestDeleteBeforeIsDurableWhereRetentionWasNot(t *testing.T) {
	scenario(t, func(t *testing.T, r *rig) {
		r.topic.SegmentBytes, r.topic.RetentionBytes = 1, 100
		log := r.open().log("t")
		pass(retentionInterval - 1)
		r.fill(log, 5, 100)
		gate := make(chan struct{})
		r.on("/pebble/", func() error { <-gate; return nil }, memdisk.Write)
		pass(1)
		equal(t, "start after retention", log.Start(), 4)
		r.must(log.DeleteBefore(2))
		crashed := r.disk.Crash(nil)
		close(gate)
		equal(t, "start", r.moveTo(crashed).open().log("t").Start(), 4)
	})
}

// The batches are of one size, so that the old third one would follow a new second one.
func TestBatchesBehindATornOneNeverReturn(t *testing.T) {
	scenario(t, func(t *testing.T, r *rig) {
		stored := r.fill(r.open().log("t"), 3, 100)
		size, torn := len(stored)/3, r.kill().segments("t")[0]
		r.flipBit(torn, 2*size-1)
		log := r.open().log("t")
		want := slices.Concat(stored[:size], r.fill(log, 1, 100))
		r.must(log.Sync())
		r.wantContent(r.cutPower().open().log("t"), want)
		equal(t, "size of the file that was torn", len(r.readFile(torn)), size)
	})
}

func TestAFileBehindALostTailIsDroppedWithIt(t *testing.T) {
	for _, compacted := range []bool{false, true} {
		scenario(t, func(_ *testing.T, r *rig) {
			r.topic.SegmentBytes = 2 * int64(len(plain(100).Bytes()))
			log := r.open().log("t")
			if compacted {
				r.must(log.ExpectGaps(0))
			}
			first := r.fill(log, 1, 100)
			r.fill(log, 2, 100)
			r.kill().writeFile(r.segments("t")[0], first)
			r.wantContent(r.open().log("t"), first)
		})
	}
}

func TestCatalogKeepsThePebbleFormatOfEarlierReleases(t *testing.T) {
	scenario(t, func(t *testing.T, r *rig) {
		markers := slices.DeleteFunc(r.open().files("/a/pebble", ""), func(name string) bool {
			return !strings.Contains(name, "marker.format-version")
		})
		equal(t, "format", path.Ext(markers[0]), ".024")
	})
}
