package disk_test

import (
	"errors"
	"io"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/klamm-io/klamm/internal/disk"
)

func TestTruncateGivesBackPreallocation(t *testing.T) {
	const reserve = 1 << 20
	file, _ := createOnOS(t)
	check := func(wantReserved bool) {
		t.Helper()
		var stat unix.Stat_t
		noError(t, unix.Fstat(file.Fd(), &stat))
		if stat.Size != 4 || (stat.Blocks*512 >= reserve) != wantReserved {
			t.Fatalf("size %d in %d blocks", stat.Size, stat.Blocks)
		}
	}
	noError(t, file.WriteAt(0, [][]byte{[]byte("data")}))
	noError(t, file.Preallocate(0, reserve))
	check(true)
	noError(t, file.Truncate(4))
	check(false)
}

func TestCacheHintsStopAtTheEndOfTheFile(t *testing.T) {
	const size = 1 << 18
	file, _ := createOnOS(t)
	noError(t, file.WriteAt(0, [][]byte{make([]byte, size)}))
	noError(t, errors.Join(file.WriteBack(0, size), file.Sync(), file.DropCache(), file.Warm(100, size-100)))
	if err := file.Warm(size-1, 2); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("warming past the end: %v", err)
	}
	if sees := (disk.OS{}).SeesCache(); file.Cached(100, size-100) != sees {
		t.Errorf("whether a warmed range is cached differs from SeesCache, which is %v", sees)
	}
	if file.Cached(size-1, size) {
		t.Error("a range past the end is cached")
	}
}

func TestWriteAtDoesNotAllocate(t *testing.T) {
	file, _ := createOnOS(t)
	buffers := make([][]byte, 40)
	for i := range buffers {
		buffers[i] = []byte("batch")
	}
	if allocations := testing.AllocsPerRun(10, func() { noError(t, file.WriteAt(0, buffers)) }); allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}
