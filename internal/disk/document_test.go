package disk_test

import (
	"bytes"
	"errors"
	"io/fs"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/disk/memdisk"
)

type note struct {
	Text string `json:"text"`
}

var noteFormat = disk.Document{Kind: "note", Version: 1}

const storedNote = "klamm note v1 crc32=a6d2d618\n{\"text\":\"two\\nlines\"}\n"

func TestDocumentFormatIsFrozen(t *testing.T) {
	files, want := memdisk.New(), note{Text: "two\nlines"}
	var got note
	if err := noteFormat.Load(files, "note", &got); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("loading nothing: %v", err)
	}
	noError(t, noteFormat.Store(files, "note", want))
	if data, err := disk.ReadFile(files, "note"); string(data) != storedNote {
		t.Fatalf("stored %q, %v", data, err)
	}
	if err := (disk.Document{Kind: "note", Version: 2}).Load(files, "note", &got); err != nil || got != want {
		t.Fatalf("a later release loaded %+v, %v", got, err)
	}
}

func TestDocumentRefusesAnyFlippedBitOrCut(t *testing.T) {
	for bit := range len(storedNote) * 8 {
		data := []byte(storedNote)
		if err := noteFormat.Decode(data[:bit/8], &note{}); !errors.Is(err, disk.ErrCorrupt) {
			t.Errorf("%q: %v", data[:bit/8], err)
		}
		data[bit/8] ^= 1 << (bit % 8)
		if noteFormat.Decode(data, &note{}) == nil {
			t.Errorf("accepted %q", data)
		}
	}
}

func TestLaterDocumentIsNotCalledDamaged(t *testing.T) {
	files := memdisk.New()
	noError(t, disk.Document{Kind: "note", Version: 2}.Store(files, "/later", note{}))
	err := noteFormat.Load(files, "/later", &note{})
	if err == nil || errors.Is(err, disk.ErrCorrupt) || !strings.HasPrefix(err.Error(), "/later: format version 2") {
		t.Fatal(err)
	}
}

func FuzzDocument(f *testing.F) {
	f.Add([]byte(storedNote))
	f.Fuzz(func(t *testing.T, data []byte) {
		if noteFormat.Decode(data, &note{}) == nil && !bytes.HasPrefix(data, []byte("klamm note v1 crc32=")) {
			t.Fatalf("accepted %q", data)
		}
	})
}

func TestReplaceIsAtomicAndDurable(t *testing.T) {
	files, random := memdisk.New(), rand.New(rand.NewPCG(1, 1))
	before, after := bytes.Repeat([]byte("old"), 1000), bytes.Repeat([]byte("new"), 700)
	noError(t, disk.Replace(files, "file", before))
	files.Intercept(func(op memdisk.Op) error {
		for range 50 {
			crashed := files.Crash(random)
			if got, err := disk.ReadFile(crashed, "file"); !bytes.Equal(got, before) && !bytes.Equal(got, after) {
				t.Fatalf("a crash before %v left %d bytes, %v", op, len(got), err)
			}
			noError(t, disk.Replace(crashed, "file", after))
		}
		return nil
	})
	noError(t, disk.Replace(files, "file", after[:5], after[5:]))
	if got, err := disk.ReadFile(files.Crash(nil), "file"); !bytes.Equal(got, after) {
		t.Fatalf("%d bytes are durable, %v", len(got), err)
	}
}

func TestFailedReplaceLeavesOnlyTheOldFile(t *testing.T) {
	for _, kind := range []memdisk.Kind{memdisk.Create, memdisk.Write, memdisk.Sync, memdisk.Rename} {
		files := memdisk.New()
		noError(t, disk.Replace(files, "file", []byte("old")))
		files.Intercept(func(op memdisk.Op) error {
			if op.Kind == kind {
				return syscall.EDQUOT
			}
			return nil
		})
		if err := disk.Replace(files, "file", []byte("new")); !disk.IsFull(err) {
			t.Errorf("%s: %v", kind, err)
		}
		names, _ := files.List("/")
		if got, _ := disk.ReadFile(files, "file"); string(got) != "old" || !slices.Equal(names, []string{"file"}) {
			t.Errorf("%s: left %q among %v", kind, got, names)
		}
	}
}

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
