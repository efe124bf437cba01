package node_test

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/klamm-io/klamm/internal/batch/batchtest"
	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/meta/record"
	"github.com/klamm-io/klamm/internal/node"
	"github.com/klamm-io/klamm/internal/promise"
	"github.com/klamm-io/klamm/raft"
)

// formats is a set of names of stored formats.
type formats map[string]bool

func (f formats) add(name ...any) { f[strings.TrimSpace(fmt.Sprintln(name...))] = true }

func (f formats) addEach(names []string) {
	for _, name := range names {
		f.add(name)
	}
}

func (f formats) without(other formats) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(f)), func(name string) bool { return other[name] })
}

// Both lists are compared both ways, so a pattern below that no longer finds its declarations fails the test too.
func TestTheCommittedDirectoriesHoldEveryStoredFormat(t *testing.T) {
	t.Parallel()
	declared, held := declaredFormats(t), heldFormats(t)
	for _, name := range declared.without(held) {
		t.Errorf("No directory in testdata holds the %s. Add one, with a test that opens it, so that later releases must read it.", name)
	}
	for _, name := range held.without(declared) {
		t.Errorf("A released directory holds the %s, whose declaration is gone. Every later release must read it.", name)
	}
	manual := readFile(t, "docs/storage.md")
	for name := range declared {
		if kind, is := strings.CutPrefix(name, "document "); is && !strings.Contains(manual, "`"+kind+"`") {
			t.Errorf("The table of formats in docs/storage.md lacks `%s`.", kind)
		}
	}
}

var recordTypes = new(record.Record).ProtoReflect().Descriptor().Oneofs().ByName("type")

// declaredFormats reads the source, since each package keeps its formats to itself.
func declaredFormats(t *testing.T) formats {
	f, all, store := formats{}, promise.Read(t, "cmd", "coord", "internal", "raft", "segstore"), promise.Read(t, "segstore")
	documents := all.Find(`disk\.Document\{Kind: "([\w-]+)", Version: (\d*)`, "$1 $2")
	if len(documents) != strings.Count(string(all), "disk.Document{") {
		t.Error(`Declare each document as disk.Document{Kind: "name", Version: 1}, which is what this test finds.`)
	}
	for _, document := range documents {
		kind, number, _ := strings.Cut(document, " ")
		latest, _ := strconv.Atoi(number) // a directory's is the feature level
		for version := range cmp.Or(latest, int(meta.Supported().Max)) {
			f.add("document", kind, fmt.Sprint("v", version+1))
		}
	}
	f.add("metadata batch of version", record.Version)
	for i := range recordTypes.Fields().Len() {
		f.add("metadata record", recordTypes.Fields().Get(i).Name())
	}
	for _, block := range store.Find(`stateLog = iota[^)]*`, "\t$0") {
		for kind := range promise.Source(block).Find(`\tstate\w+`, "") {
			f.add("catalog key s of kind", kind)
		}
	}
	f.addEach(all.Find(`Prefix += "(\w+:\d+:)"`, "value that begins with $1"))
	f.addEach(store.Find(`\tkey\w+ += '(.)'`, "catalog key $1"))
	f.addEach(store.Find(`indexOf\w+ += (0x\w+)`, "catalog key x of kind $1"))
	f.addEach(store.Find(`straySuffix += "(\.\w+)"`, "folder $1"))
	for constant, topic := range map[string]string{
		"flex.KeyType": meta.OffsetsTopic, "offsetRecord": meta.OffsetsTopic, "classicRecord": meta.OffsetsTopic,
		"keyVersion, valueVersion": meta.TransactionsTopic, "snapshotType": meta.ShareStateTopic,
	} {
		f.addEach(all.Find(regexp.QuoteMeta(constant)+` += (\d+)`, "record of type $1 in "+topic))
	}
	return f
}

func heldFormats(t *testing.T) formats {
	f := formats{}
	must(t, filepath.WalkDir("testdata", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case !entry.IsDir():
			return f.addFile(path)
		case entry.Name() == "pebble":
			return cmp.Or(f.addCatalog(path, t.TempDir()), fs.SkipDir)
		case entry.Name() == "metadata":
			return f.addMetadata(path)
		case strings.HasSuffix(path, ".stray"):
			f.add("folder .stray")
		}
		return nil
	}))
	return f
}

func (f formats) addFile(path string) error {
	content, err := os.ReadFile(path)
	f.addEach(promise.Source(content).Find(`klamm ([\w-]+ v\d+) crc32=`, "document $1"))
	f.addEach(promise.Source(content).Find(`(sealed|secret|open):\d+:`, "value that begins with $0"))
	topic, _, _ := strings.Cut(filepath.Base(filepath.Dir(path)), "-")
	if err != nil || !strings.HasPrefix(topic, "__") || filepath.Ext(path) != ".log" {
		return err
	}
	records, err := batchtest.Read(content)
	for _, r := range records {
		if len(r.Key) > 4 && r.Value != nil { // neither a marker nor a tombstone
			f.add("record of type", binary.BigEndian.Uint16(r.Key), "in", topic)
		}
	}
	return err
}

func (f formats) addMetadata(path string) error {
	if exists, err := raft.Exists(disk.OS{}, path); !exists {
		return err
	}
	log, err := node.ReadLog(disk.OS{}, filepath.Dir(path))
	if err != nil {
		return err
	}
	for _, entry := range append(log.Entries, raft.Entry{Data: log.Snapshot.Data}) {
		var batch record.Batch
		if err := proto.Unmarshal(entry.Data, &batch); err != nil {
			return err
		}
		for _, r := range batch.Records {
			name := protoreflect.Name("of an unknown type")
			if field := r.ProtoReflect().WhichOneof(recordTypes); field != nil {
				name = field.Name()
			}
			f.add("metadata record", name)
			f.add("metadata batch of version", batch.Version)
		}
	}
	return nil
}

type quietPebble struct{ pebble.Logger }

func (quietPebble) Infof(string, ...any) {}

// addCatalog works on a copy, since pebble writes its lock even to read.
func (f formats) addCatalog(path, scratch string) error {
	if err := os.CopyFS(scratch, os.DirFS(path)); err != nil {
		return err
	}
	catalog, err := pebble.Open(scratch, &pebble.Options{ReadOnly: true, Logger: quietPebble{pebble.DefaultLogger}})
	if err != nil {
		return err
	}
	keys, err := catalog.NewIter(nil)
	if err != nil {
		return errors.Join(err, catalog.Close())
	}
	const afterLogID = 17
	for keys.First(); keys.Valid(); keys.Next() {
		key := keys.Key()
		switch f.add("catalog key", string(key[:1])); {
		case key[0] == 's':
			f.add("catalog key s of kind", key[afterLogID])
		case key[0] == 'x' && key[afterLogID] > 0: // no segment's offset is that large
			f.add("catalog key x of kind", fmt.Sprintf("%#x", key[afterLogID]))
		}
	}
	return errors.Join(keys.Close(), catalog.Close())
}
