package disk_test

import (
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/disk/memdisk"
)

// cacheOf returns a cache and files in it that each hold their own index.
func cacheOf(t *testing.T, limit, files int) (*disk.Cache, []*disk.Handle) {
	cache := disk.NewCache(memdisk.New(), limit)
	t.Cleanup(cache.Close)
	handles := make([]*disk.Handle, files)
	for i := range handles {
		handle, err := cache.Create(fmt.Sprint(i))
		if err != nil {
			t.Fatal(err)
		}
		file := handle.TryPin()
		if err := file.WriteAt(0, [][]byte{{byte(i)}}); err != nil {
			t.Fatal(err)
		}
		file.Release()
		handles[i] = handle
	}
	return cache, handles
}

func checkHolds(t *testing.T, file *disk.Pinned, index int) {
	t.Helper()
	var got [1]byte
	if _, err := file.ReadAt(got[:], 0); err != nil || int(got[0]) != index {
		t.Errorf("file %d holds %d; error %v", index, got[0], err)
	}
}

func countOpen(handles []*disk.Handle) (open int) {
	for _, handle := range handles {
		if file := handle.TryPin(); file != nil {
			file.Release()
			open++
		}
	}
	return open
}

func TestCacheKeepsToItsLimit(t *testing.T) {
	_, handles := cacheOf(t, 3, 10)
	var readers sync.WaitGroup
	for stride := range 4 {
		readers.Go(func() {
			for i := range 1000 {
				index := i * stride % len(handles)
				file, err := handles[index].Pin()
				if err != nil {
					t.Error(err)
					return
				}
				checkHolds(t, file, index)
				file.Release()
			}
		})
	}
	if readers.Wait(); countOpen(handles) != 3 {
		t.Errorf("%d files are open, want 3", countOpen(handles))
	}
}

func TestPinOutlivesRetirement(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, handles := cacheOf(t, 1, 1)
		file := handles[0].TryPin()
		handles[0].Retire()
		if _, err := handles[0].Pin(); !errors.Is(err, disk.ErrRetired) || countOpen(handles) != 0 {
			t.Errorf("pinning a retired file gave error %v", err)
		}
		synctest.Wait()
		checkHolds(t, file, 0)
		file.Release()
		synctest.Wait()
		if _, err := file.Size(); !errors.Is(err, fs.ErrClosed) {
			t.Errorf("the released file gave error %v, want it closed", err)
		}
	})
}

func TestCloseIdleSparesFilesInUse(t *testing.T) {
	cache, handles := cacheOf(t, 5, 5)
	cache.CloseIdle()
	used := countOpen(handles[:2])
	if cache.CloseIdle(); used != 2 || countOpen(handles[:2]) != 2 || countOpen(handles[2:]) != 0 {
		t.Errorf("%d files are open, want the first two", countOpen(handles))
	}
}
