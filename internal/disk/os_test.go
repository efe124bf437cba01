package disk_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/klamm-io/klamm/internal/disk"
)

func createOnOS(t *testing.T) (disk.File, string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	file, err := disk.OS{}.Create(path)
	noError(t, err)
	t.Cleanup(func() { noError(t, file.Close()) })
	return file, path
}

func TestWriteAtJoinsAnyNumberOfBuffers(t *testing.T) {
	for _, count := range []int{1, 15, 16, 17, 32, 2000} {
		buffers := make([][]byte, count)
		for i := range buffers {
			buffers[i] = bytes.Repeat([]byte{byte(i + 1)}, (i+1)%5)
		}
		file, path := createOnOS(t)
		noError(t, file.WriteAt(3, buffers))
		if got, err := os.ReadFile(path); !bytes.Equal(got, append(make([]byte, 3), slices.Concat(buffers...)...)) {
			t.Errorf("%d buffers: got %v, %v", count, got, err)
		}
	}
}

func TestWriteAtPastFourGiB(t *testing.T) {
	const position = 1<<32 + 5
	file, _ := createOnOS(t)
	noError(t, file.WriteAt(position, [][]byte{[]byte("far")}))
	if size, err := file.Size(); size != position+3 {
		t.Fatalf("size %d, %v", size, err)
	}
}

func TestLockExcludesThisProcessToo(t *testing.T) {
	path := filepath.Join(t.TempDir(), "lock")
	for range 2 {
		lock, err := disk.OS{}.Lock(path)
		noError(t, err)
		if _, err := (disk.OS{}).Lock(path); !errors.Is(err, disk.ErrLocked) {
			t.Errorf("locking twice: %v", err)
		}
		noError(t, lock.Close())
	}
}

func TestSpaceOfARealDirectory(t *testing.T) {
	if space, err := (disk.OS{}).Space(t.TempDir()); err != nil || space.Free <= 0 || space.Free > space.Total {
		t.Fatalf("%+v, %v", space, err)
	}
}
