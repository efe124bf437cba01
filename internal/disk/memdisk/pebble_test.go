package memdisk

import (
	"bytes"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2"
)

// quiet drops pebble's notes on its progress.
type quiet struct{ pebble.Logger }

func (quiet) Infof(string, ...any) {}

func openPebble(t *testing.T, d *Disk) *pebble.DB {
	t.Helper()
	db, err := pebble.Open("/store", &pebble.Options{
		FS: d.Pebble(), FormatMajorVersion: pebble.FormatNewest, Logger: quiet{pebble.DefaultLogger},
	})
	must(t, err)
	return db
}

func TestPebbleKeepsSyncedWritesThroughAnyCrash(t *testing.T) {
	type wreck struct {
		disk  *Disk
		acked int64
	}
	var (
		mu     sync.Mutex
		wrecks []wreck
		acked  atomic.Int64
	)
	d, random := New(), rand.New(rand.NewPCG(1, 1))
	db := openPebble(t, d)
	d.Intercept(func(Op) error {
		mu.Lock()
		defer mu.Unlock()
		count := acked.Load()
		wrecks = append(wrecks, wreck{d.Crash(random), count}, wreck{d.Kill(), count})
		return nil
	})
	for i := range byte(6) {
		must(t, db.Set([]byte{i}, pattern(2000, i), pebble.Sync))
		if acked.Add(1); i == 3 {
			must(t, db.Flush())
		}
	}
	must(t, db.Close())
	for _, w := range wrecks {
		db := openPebble(t, w.disk)
		for i := range byte(w.acked) {
			value, closer, err := db.Get([]byte{i})
			if err != nil || !bytes.Equal(value, pattern(2000, i)) {
				t.Fatalf("key %d of %d: %d bytes, %v", i, w.acked, len(value), err)
			}
			must(t, closer.Close())
		}
		must(t, db.Close())
	}
}

func TestPebbleSharesNamesAndSpace(t *testing.T) {
	d := New()
	must(t, openPebble(t, d).Close())
	if names, err := d.List("/store"); len(names) == 0 || used(t, d) == 0 {
		t.Fatalf("%v in %d bytes, %v", names, used(t, d), err)
	}
	must(t, d.RemoveAll("/store"))
	if names, err := d.Pebble().List("/"); len(names) > 0 || used(t, d) > 0 {
		t.Fatalf("%v in %d bytes are left, %v", names, used(t, d), err)
	}
}
