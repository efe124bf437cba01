package memdisk

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"testing"

	"pgregory.net/rapid"

	"github.com/klamm-io/klamm/internal/disk"
)

// A step does something under root, and returns what it saw.
type step func(files disk.FS, root string) (any, error)

func drawPath(t *rapid.T) string {
	return path.Join(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b"}), 1, 2).Draw(t, "path")...)
}

func drawStep(t *rapid.T) step {
	name, other := drawPath(t), drawPath(t)
	position, length := rapid.Int64Range(0, 2000).Draw(t, "position"), rapid.IntRange(1, 1500).Draw(t, "length")
	data := pattern(length, rapid.Byte().Draw(t, "fill"))
	onName := func(do func(disk.FS, string) error) step {
		return func(files disk.FS, root string) (any, error) { return nil, do(files, path.Join(root, name)) }
	}
	onFile := func(do func(disk.File) (any, error)) step {
		return func(files disk.FS, root string) (any, error) {
			file, err := files.Open(path.Join(root, name))
			if err != nil {
				return nil, err
			}
			seen, err := do(file)
			return seen, errors.Join(err, file.Close())
		}
	}
	create := onName(func(files disk.FS, name string) error {
		file, err := files.Create(name)
		if err != nil {
			return err
		}
		return errors.Join(file.WriteAt(0, [][]byte{data}), file.Close())
	})
	steps := []step{
		create, create,
		onFile(func(f disk.File) (any, error) { return nil, f.WriteAt(position, [][]byte{data[:1], data[1:]}) }),
		onFile(func(f disk.File) (any, error) { return nil, f.Truncate(position) }),
		onFile(func(f disk.File) (any, error) { return nil, f.Preallocate(position, int64(length)) }),
		onFile(func(f disk.File) (any, error) { return nil, f.DropCache() }),
		onFile(func(f disk.File) (any, error) {
			buffer := pattern(length, 1)
			read, err := f.ReadAt(buffer, position)
			return buffer[:read], err
		}),
		onName(disk.FS.MkdirAll), onName(disk.FS.Remove),
		func(files disk.FS, root string) (any, error) {
			return nil, files.Rename(path.Join(root, name), path.Join(root, other))
		},
		func(files disk.FS, root string) (any, error) { return nil, files.RemoveAll(path.Join(root, name[:1])) },
	}
	return steps[rapid.IntRange(0, len(steps)-1).Draw(t, "step")]
}

func outcome(seen any, err error) string {
	return fmt.Sprint(seen, err == nil, errors.Is(err, fs.ErrExist), errors.Is(err, io.EOF))
}

// dump describes everything under a name.
func dump(files disk.FS, name string) string {
	if data, err := disk.ReadFile(files, name); err == nil {
		return fmt.Sprintf("%x", data)
	}
	names, err := files.List(name)
	children := map[string]string{}
	for _, child := range names {
		children[child] = dump(files, path.Join(name, child))
	}
	return fmt.Sprint(children, errors.Is(err, fs.ErrNotExist))
}

func TestBehavesLikeARealDisk(t *testing.T) {
	newRoot := t.TempDir
	rapid.Check(t, func(t *rapid.T) {
		root, d := newRoot(), New()
		for range 30 {
			step := drawStep(t)
			if got, want := outcome(step(d, "/")), outcome(step(disk.OS{}, root)); got != want {
				t.Fatalf("got %s, want %s", got, want)
			}
		}
		want := dump(disk.OS{}, root)
		killed := d.Kill()
		must(t, killed.SyncAll("/"))
		for _, d := range []*Disk{d, killed, killed.Crash(nil)} {
			if got := dump(d, "/"); got != want {
				t.Fatalf("got %s, want %s", got, want)
			}
		}
		if used(t, d) != used(t, killed) {
			t.Fatalf("%d bytes used, and %d when counted afresh", used(t, d), used(t, killed))
		}
	})
}
