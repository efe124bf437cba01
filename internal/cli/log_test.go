package cli_test

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"pgregory.net/rapid"

	"github.com/klamm-io/klamm/internal/batch/batchtest"
	"github.com/klamm-io/klamm/internal/node/nodetest"
	"github.com/klamm-io/klamm/segstore"
)

// stamps has each file's size and time of change.
func stamps(dir string) map[string]string {
	all := map[string]string{}
	must(0, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		info := must(entry.Info())
		all[path] = fmt.Sprint(info.Size(), info.ModTime())
		return err
	}))
	return all
}

// storedLog has a node write orders-0: three files with a record each, and then an aborted transaction.
func storedLog(t *testing.T) (dir string, files []string) {
	dir = t.TempDir()
	node := nodetest.Start(t, "log.dirs="+dir, "transaction.state.log.num.partitions=1")
	s := shell{t, node.Address}
	s.run("topic create orders -c segment.bytes=1048576", "")
	for _, key := range []string{"a", "b", "c"} {
		s.run("produce orders -k "+key, strings.Repeat(key, 600_000))
	}
	producer := must(kgo.NewClient(kgo.SeedBrokers(node.Address), kgo.TransactionalID("t")))
	defer producer.Close()
	must(0, producer.BeginTransaction())
	record := &kgo.Record{Topic: "orders", Value: []byte("\x1b" + strings.Repeat("z", 100)), Headers: []kgo.RecordHeader{{Key: "h"}}}
	must(producer.ProduceSync(t.Context(), record).First())
	must(0, producer.EndTransaction(context.WithoutCancel(t.Context()), kgo.TryAbort))
	s.eventuallyPrints("topic describe orders", ` 0 +5\n`)
	expect(t, "log verify "+filepath.Join(dir, "orders-0"), 0, "5 records") // while it runs
	must(0, node.Close())
	return dir, must(filepath.Glob(filepath.Join(dir, "orders-0", "*.log")))
}

func TestALogIsReadAndCheckedWithoutAChange(t *testing.T) {
	t.Parallel()
	dir, files := storedLog(t)
	folder, before := filepath.Dir(files[0]), stamps(dir)
	expect(t, "log verify "+dir, 0, "Read 2 partitions")
	expect(t, "log verify --json "+folder, 0, `"partitions":1,"batches":5,"records":5,`)
	expect(t, "log dump "+folder+" --from 3 --records", 0, ` key=null value="\x1bzzz`)
	expect(t, "log dump "+files[2], 0, "abort\n")
	if out, _, _ := typed(t, "log", "dump", folder, "--from=3", "-n1", "--records", "--json"); strings.Count(out, "\n") != 1 ||
		!strings.Contains(out, `"codec":"snappy"`) || !strings.Contains(out, `"kind":"transactional","records":[{"topic":"orders","partition":0,"offset":3,`) {
		t.Errorf("printed %s", out)
	}
	expect(t, "log verify "+filepath.Dir(dir), 1, "is not one of a Klamm broker's log.dirs")
	expect(t, "log dump "+filepath.Join(dir, "klamm.meta"), 1, "is not one of")
	if after := stamps(dir); !maps.Equal(before, after) {
		t.Errorf("reading has changed\n%v\nto\n%v", before, after)
	}

	last := must(os.ReadFile(files[2]))
	next := slices.Concat([]byte{0, 0, 0, 0, 0, 0, 0, 5}, last[8:1000])
	for _, c := range []struct {
		file    string
		content []byte // nil to remove it
		code    int
		says    string
	}{
		{files[1], nil, 3, "offsets 1 to 1 are in no file"},
		{files[2], nil, 3, "offsets up to 4 had been synced"},
		{files[2], last[:len(last)-1], 3, "damaged  the file ends inside a batch"},
		{files[2], slices.Concat(last, next), 0, "unfinished  the file ends inside a batch"},
		{files[2], slices.Concat(last, make([]byte, 4096)), 0, "unfinished"},
		{files[2], slices.Concat(last, next, make([]byte, len(last))), 0, "unfinished"},
		{files[1], must(os.ReadFile(files[1]))[:1000], 3, "damaged  the file ends inside a batch"},
		{files[1], []byte{}, 3, "offsets 1 to 1 are in no file"},
		{filepath.Join(folder, "partition.meta"), []byte("klamm"), 3, "partition.meta"},
	} {
		sound := must(os.ReadFile(c.file))
		if must(0, os.Remove(c.file)); c.content != nil {
			must(0, os.WriteFile(c.file, c.content, 0o600))
		}
		expect(t, "log verify "+dir, c.code, c.says)
		expect(t, "log dump "+folder, c.code, c.says)
		if c.content != nil && slices.Contains(files, c.file) {
			expect(t, "log verify "+c.file, c.code, c.says)
		}
		must(0, os.WriteFile(c.file, sound, 0o600))
	}

	// Only the leader epoch, bytes 12 to 15 of a batch, is beyond checking.
	file := must(os.OpenFile(files[0], os.O_WRONLY, 0))
	defer func() { must(0, file.Close()) }()
	first, folders := must(os.ReadFile(files[0])), must(segstore.FindFolders(folder))
	rapid.Check(t, func(r *rapid.T) {
		at := rapid.OneOf(rapid.IntRange(0, 11), rapid.IntRange(16, 80), rapid.IntRange(16, len(first)-1)).Draw(r, "byte")
		must(file.WriteAt([]byte{first[at] ^ 1<<rapid.IntRange(0, 7).Draw(r, "bit")}, int64(at)))
		defer func() { must(file.WriteAt(first[at:at+1], int64(at))) }()
		batches := 0
		found := must(folders[0].Scan(0, func(segstore.StoredBatch) error { batches++; return nil }))
		if len(found) != 1 || found[0].Harmless || found[0].File != filepath.Base(files[0]) || batches != 4 {
			r.Fatalf("found %+v, and %d sound batches", found, batches)
		}
	})
}

func TestVerifyTellsOfALostFolderOrCatalog(t *testing.T) {
	t.Parallel()
	dir, files := storedLog(t)
	folder, aside := filepath.Dir(files[0]), filepath.Join(t.TempDir(), "aside")
	expect(t, "log verify --json "+files[1], 0, `"findings":[],"unchecked":[]`)
	must(0, os.Rename(folder, aside))
	expect(t, "log verify "+dir, 3, "the folder is missing, but offsets up to 4")
	must(0, os.Mkdir(folder, 0o700))
	expect(t, "log verify "+dir, 3, "partition.meta")
	must(0, os.Remove(folder))
	must(0, os.Rename(aside, folder))

	must(0, os.RemoveAll(filepath.Join(dir, "pebble")))
	for _, path := range []string{dir, folder, files[2]} {
		expect(t, "log verify "+path, 0, "would go unnoticed")
	}
	must(0, os.Truncate(files[1], 1000))
	expect(t, "log verify "+files[1], 3, "damaged")
	must(0, os.WriteFile(files[2], append(must(os.ReadFile(files[2])), make([]byte, 4096)...), 0o600))
	expect(t, "log verify "+files[2], 3, "damaged") // as a start without a catalog finds
	must(0, os.Remove(filepath.Join(folder, "partition.meta")))
	expect(t, "log verify "+files[0], 0, "belongs to no partition's folder")
}

func TestTheGapsOfCompactionAreNoDamage(t *testing.T) {
	dir := t.TempDir()
	s := newShell(t, "log.dirs="+dir, "log.cleaner.backoff.ms=10")
	s.run("topic create state -c cleanup.policy=compact -c segment.bytes=1048576 -c min.cleanable.dirty.ratio=0", "")
	for range 7 {
		s.run("produce state -k a --acks 1", strings.Repeat("v", 300_000))
	}
	nodetest.Eventually(t, func() error {
		if out, errs, code := typed(t, "log", "verify", dir); code != 0 || !strings.Contains(out, " 2 records") {
			return fmt.Errorf("exit %d: %s%s", code, out, errs)
		}
		return nil
	})
}

func FuzzDump(f *testing.F) {
	f.Add(batchtest.Batch{Records: batchtest.Values("\x1b")}.Bytes())
	path := filepath.Join(f.TempDir(), "00000000000000000000.0.log")
	f.Fuzz(func(t *testing.T, content []byte) {
		must(0, os.WriteFile(path, batchtest.Resealed(content), 0o600))
		if out, errs, _ := typed(t, "log", "dump", "--records", path); strings.Contains(out+errs, "\x1b") {
			t.Errorf("a control character is printed: %q", out+errs)
		}
	})
}
