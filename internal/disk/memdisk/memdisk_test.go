package memdisk

import (
	"bytes"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"

	"github.com/klamm-io/klamm/internal/disk"
)

type tester interface {
	Helper()
	Fatal(args ...any)
}

func must(t tester, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func pattern(length int, first byte) []byte {
	data := make([]byte, length)
	for i := range data {
		data[i] = first + byte(i%251)
	}
	return data
}

func used(t tester, d *Disk) int64 {
	space, err := d.Space("/")
	must(t, err)
	return space.Total - space.Free
}

// sectors returns one sector for each letter.
func sectors(letters string) (buffers [][]byte) {
	for _, letter := range []byte(letters) {
		buffers = append(buffers, bytes.Repeat([]byte{letter}, sectorSize))
	}
	return buffers
}

// letters returns a letter for each sector of a file, with a dot for zeros.
func letters(d *Disk, name string) string {
	data, err := disk.ReadFile(d, name)
	if err != nil {
		return "-"
	}
	var firsts []byte
	for sector := range slices.Chunk(data, sectorSize) {
		firsts = append(firsts, max(sector[0], '.'))
	}
	return string(firsts)
}

func durableFile(t *testing.T, d *Disk, name, content string) disk.File {
	t.Helper()
	must(t, disk.Replace(d, name, sectors(content)...))
	file, err := d.Open(name)
	must(t, err)
	return file
}

// wantOutcomes checks all that power cuts can leave of the named files. The first is what is durable.
func wantOutcomes(t *testing.T, d *Disk, names []string, want ...string) {
	t.Helper()
	describe := func(d *Disk) (text string) {
		for _, name := range names {
			text += " " + letters(d, name)
		}
		return text[1:]
	}
	if got := describe(d.Crash(nil)); got != want[0] {
		t.Errorf("durable: got %q, want %q", got, want[0])
	}
	random, seen := rand.New(rand.NewPCG(1, 1)), map[string]bool{}
	for range 500 {
		seen[describe(d.Crash(random))] = true
	}
	if got := slices.Sorted(maps.Keys(seen)); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestUnsyncedSectorsSurviveInAnySubset(t *testing.T) {
	d, name := New(), []string{"f"}
	file := durableFile(t, d, "f", "a")
	must(t, file.WriteAt(sectorSize, sectors("bc")), file.WriteBack(0, 3*sectorSize))
	all := []string{"a", "a.", "ab", "a..", "ab.", "a.c", "abc"}
	wantOutcomes(t, d, name, all...)
	killed := d.Kill()
	must(t, file.Sync())
	wantOutcomes(t, d, name, "abc")
	wantOutcomes(t, killed, name, all...)
	must(t, file.WriteAt(0, sectors("x")))
	wantOutcomes(t, d, name, "abc", "xbc")
	if got := letters(killed, "f"); got != "abc" {
		t.Errorf("after a kill: %q", got)
	}
}

func TestUnsyncedTruncationMayBeUndone(t *testing.T) {
	d := New()
	file := durableFile(t, d, "f", "ab")
	must(t, file.Truncate(sectorSize))
	wantOutcomes(t, d, []string{"f"}, "ab", "a.", "a")
	must(t, file.Sync(), file.Truncate(2*sectorSize), file.Sync())
	wantOutcomes(t, d, []string{"f"}, "a.")
}

func TestDirectoryOperationsSurviveInAnySubset(t *testing.T) {
	d, names := New(), []string{"a", "b", "c"}
	durableFile(t, d, "a", "a")
	durableFile(t, d, "b", "b")
	must(t, d.Remove("a"), d.Rename("b", "c"))
	wantOutcomes(t, d, names, "a b -", "- b -", "a - b", "- - b")
	must(t, d.SyncDir("/"))
	wantOutcomes(t, d, names, "- - b")
}

func TestNewDirectoryNeedsItsParentSynced(t *testing.T) {
	d := New()
	must(t, d.MkdirAll("dir"))
	durableFile(t, d, "dir/f", "f")
	wantOutcomes(t, d, []string{"dir/f"}, "-", "f")
}

func TestRenameBetweenDirectoriesIsAtomic(t *testing.T) {
	d, names := New(), []string{"from/f", "to/f"}
	must(t, d.MkdirAll("from"), d.MkdirAll("to"), d.SyncDir("/"))
	durableFile(t, d, "from/first", "f")
	must(t, d.Rename("from/first", "from/f"), d.Rename("from/f", "to/f"))
	wantOutcomes(t, d, names, "- -", "f -", "- f")
	must(t, d.SyncDir("to"))
	wantOutcomes(t, d, names, "- f")
}

func TestSeedFixesTheCrash(t *testing.T) {
	d := New()
	for _, name := range []string{"a", "b", "c", "d"} {
		must(t, durableFile(t, d, name, "a").WriteAt(0, sectors("bcdef")))
	}
	for seed := range uint64(20) {
		a, b := d.Crash(rand.New(rand.NewPCG(seed, 0))), d.Crash(rand.New(rand.NewPCG(seed, 0)))
		if dump(a, "/") != dump(b, "/") {
			t.Fatalf("seed %d gave two disks", seed)
		}
	}
}

func failAll(kind Kind) func(Op) error {
	return func(op Op) error {
		if op.Kind == kind {
			return syscall.EIO
		}
		return nil
	}
}

func TestFailedWriteIsPartial(t *testing.T) {
	d := New()
	file := durableFile(t, d, "f", "")
	d.Intercept(failAll(Write))
	if err := file.WriteAt(0, sectors("ab")); !errors.Is(err, syscall.EIO) || letters(d, "f") != "a" {
		t.Fatalf("%v left %q", err, letters(d, "f"))
	}
}

func TestFailedSyncLosesSectorsForGood(t *testing.T) {
	for _, kind := range []Kind{Sync, SyncAll, WriteBack} {
		d := New()
		file := durableFile(t, d, "f", "a")
		must(t, file.WriteAt(sectorSize, sectors("b")))
		d.Intercept(failAll(kind))
		syncs := map[Kind]func() error{
			Sync:      file.Sync,
			SyncAll:   func() error { return d.SyncAll("/") },
			WriteBack: func() error { return file.WriteBack(0, 2*sectorSize) },
		}
		if err := syncs[kind](); !errors.Is(err, syscall.EIO) {
			t.Fatalf("%s: %v", kind, err)
		}
		d.Intercept(nil)
		must(t, file.WriteAt(2*sectorSize, sectors("c")), file.Sync())
		wantOutcomes(t, d, []string{"f"}, "a.c")
		cached := letters(d.Kill(), "f")
		must(t, file.DropCache())
		if stored := letters(d, "f"); cached != "abc" || stored != "a.c" {
			t.Errorf("%s: %q in the cache and %q behind it", kind, cached, stored)
		}
	}
}

func TestCapacity(t *testing.T) {
	d := New()
	d.SetCapacity(4 * sectorSize)
	reserved, other := durableFile(t, d, "reserved", ""), durableFile(t, d, "other", "")
	must(t, reserved.Preallocate(0, 3*sectorSize))
	if err := other.WriteAt(0, sectors("ab")); !disk.IsFull(err) || letters(d, "other") != "a" {
		t.Fatalf("%v left %q", err, letters(d, "other"))
	}
	if err := reserved.Preallocate(0, 3*sectorSize+1); !disk.IsFull(err) {
		t.Fatalf("preallocating on a full disk: %v", err)
	}
	wantUsed := func(want int64, errs ...error) {
		t.Helper()
		if must(t, errs...); used(t, d) != want*sectorSize {
			t.Fatalf("%d bytes used, want %d sectors", used(t, d), want)
		}
	}
	wantUsed(4, reserved.WriteAt(0, sectors("ab")))
	wantUsed(3, reserved.Truncate(2*sectorSize))
	wantUsed(3, d.Remove("reserved"))
	wantUsed(1, reserved.Close())
}

func TestEvictedRangesAreColdUntilRead(t *testing.T) {
	d := New()
	file := durableFile(t, d, "f", "abc")
	must(t, file.WriteAt(3*sectorSize, sectors("d")))
	wantCached := func(want ...bool) {
		t.Helper()
		for i := range want {
			if file.Cached(int64(i)*sectorSize, sectorSize) != want[i] {
				t.Errorf("sector %d: want cached %v", i, want[i])
			}
		}
	}
	wantCached(true, true, true, true, false)
	d.Evict()
	wantCached(false, false, false, true)
	_, err := file.ReadAt(make([]byte, 1), 2*sectorSize)
	must(t, err, file.Warm(0, sectorSize))
	wantCached(true, false, true, true)
}

func TestLocksDieWithTheProcess(t *testing.T) {
	d := New()
	lock, err := d.Lock("lock")
	must(t, err)
	if _, err := d.Lock("lock"); !errors.Is(err, disk.ErrLocked) {
		t.Fatalf("locking twice: %v", err)
	}
	killed := d.Kill()
	must(t, lock.Close())
	for _, d := range []*Disk{killed, d} {
		_, err := d.Lock("lock")
		must(t, err)
	}
}
