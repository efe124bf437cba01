package raft

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/disk/memdisk"
)

func historyEntries() []string { return []string{"one", "two", "three", "four"} }

// history returns a disk that holds historyEntries, with a snapshot behind as many of them as asked.
func history(t testing.TB, snapshotted int) *memdisk.Disk {
	t.Helper()
	files, entries := memdisk.New(), historyEntries()
	v := start(t, files, 0)
	v.mustCommit(t, entries[:snapshotted]...)
	v.mustClose(t)
	if snapshotted > 0 {
		compacted := make(chan struct{})
		announce := sync.OnceFunc(func() { close(compacted) })
		files.Intercept(func(op memdisk.Op) error {
			if op == (memdisk.Op{Kind: memdisk.Rename, Path: logPath(testDir)}) {
				announce()
			}
			return nil
		})
		v = start(t, files, 1)
		<-compacted
		v.mustClose(t)
		files.Intercept(nil)
	}
	v = start(t, files, 0)
	v.mustCommit(t, entries[snapshotted:]...)
	v.mustClose(t)
	return files
}

func readFile(t testing.TB, files disk.FS, path string) []byte {
	t.Helper()
	data, err := disk.ReadFile(files, path)
	must(t, err)
	return data
}

func writeFile(t testing.TB, files disk.FS, path string, content ...[]byte) {
	t.Helper()
	must(t, disk.Replace(files, path, content...))
}

func appendToLog(t testing.TB, files disk.FS, data []byte) {
	t.Helper()
	file, err := files.Open(logPath(testDir))
	must(t, err)
	must(t, errors.Join(file.WriteAt(storedLog(t, files).end, [][]byte{data}), file.Sync(), file.Close()))
}

func storedLog(t testing.TB, files disk.FS) *logContent {
	t.Helper()
	content, err := parseLog(readFile(t, files, logPath(testDir)))
	must(t, err)
	return content
}

func openError(t *testing.T, files disk.FS) error {
	t.Helper()
	v, err := open(files, testDir, 0)
	if err == nil {
		v.awaitLead()
		t.Fatalf("opened, with %q: %v", v.applied(), v.Close())
	}
	return err
}

func TestFirstFormatStaysReadable(t *testing.T) {
	files := memdisk.New()
	must(t, files.MkdirAll(testDir))
	for _, name := range []string{logName, snapshotName} {
		data, err := os.ReadFile("testdata/v1/" + name)
		must(t, err)
		writeFile(t, files, testDir+"/"+name, data)
	}
	wantEntries(t, recovered(t, files), historyEntries())
}

func TestEveryFlippedBitIsCaught(t *testing.T) {
	healthy := history(t, 2)
	markPosition := int(storedLog(t, healthy).markPosition)
	for _, path := range []string{logPath(testDir), snapshotPath(testDir)} {
		data := readFile(t, healthy, path)
		for bit := range len(data) * 8 {
			files, flipped := healthy.Kill(), slices.Clone(data)
			flipped[bit/8] ^= 1 << (bit % 8)
			writeFile(t, files, path, flipped)
			if path == logPath(testDir) && bit/8 >= markPosition && bit/8 < markPosition+markBytes {
				wantEntries(t, recovered(t, files), historyEntries())
			} else if err := openError(t, files); !strings.Contains(err.Error(), path) {
				t.Fatalf("bit %d of %s: %v", bit, path, err)
			} else if !bytes.Equal(readFile(t, files, path), flipped) {
				t.Fatalf("bit %d of %s: the damaged file was changed", bit, path)
			}
		}
	}
}

func TestShortenedFileIsNotTakenForATornTail(t *testing.T) {
	healthy := history(t, 2).Crash(nil)
	for _, path := range []string{logPath(testDir), snapshotPath(testDir)} {
		data := readFile(t, healthy, path)
		for size := range data {
			files := healthy.Kill()
			writeFile(t, files, path, data[:size])
			if err := openError(t, files); !errors.Is(err, disk.ErrCorrupt) {
				t.Fatalf("%s cut to %d bytes: %v", path, size, err)
			}
		}
	}
}

func TestBrokenStoreIsRefusedWithTheReason(t *testing.T) {
	check := func(want string, breakIt func(files *memdisk.Disk)) {
		t.Helper()
		files := history(t, 2)
		breakIt(files)
		if err := openError(t, files); !strings.Contains(err.Error(), want) {
			t.Errorf("got %q, want %q in it", err, want)
		}
	}
	addRecord := func(record *pb.Message) func(*memdisk.Disk) {
		payload, err := proto.Marshal(record)
		must(t, err)
		return func(files *memdisk.Disk) { appendToLog(t, files, frame(payload)) }
	}
	addEntry := func(entry *pb.Entry) func(*memdisk.Disk) {
		return addRecord(&pb.Message{Type: pb.MsgStorageAppend.Enum(), Entries: []*pb.Entry{entry}})
	}
	check("a snapshot but no log", func(files *memdisk.Disk) { must(t, files.Remove(logPath(testDir))) })
	check("snapshot: damaged: it is missing", func(files *memdisk.Disk) { must(t, files.Remove(snapshotPath(testDir))) })
	check("made by another node", func(files *memdisk.Disk) {
		writeFile(t, files, snapshotPath(testDir), readFile(t, history(t, 2), snapshotPath(testDir)))
	})
	for _, path := range []string{logPath(testDir), snapshotPath(testDir)} {
		check(path+": format version 2 is from a later release", func(files *memdisk.Disk) {
			writeFile(t, files, path, bytes.Replace(readFile(t, files, path), []byte(" v1 "), []byte(" v2 "), 1))
		})
	}
	check("record type 7 is from a later release", addRecord(&pb.Message{Type: pb.MsgSnap.Enum()}))
	check("entry type 9 is from a later release", addEntry(&pb.Entry{Type: pb.EntryType(9).Enum()}))
	check("entry 99 of term 0 cannot follow", addEntry(&pb.Entry{Index: new(uint64(99))}))
	check("entry 1 of term 0 cannot follow", addEntry(&pb.Entry{Index: new(uint64(1))}))
}

// A whole record behind a torn one must stay dead when new records of the same size fill the hole.
func TestRecordBehindAHoleNeverReturns(t *testing.T) {
	files := history(t, 0)
	end, future := storedLog(t, files).end, files.Kill()
	v := start(t, future, 0)
	elected := storedLog(t, future).end
	v.mustCommit(t, "never acknowledged")
	v.mustClose(t)
	tail := readFile(t, future, logPath(testDir))[end:]
	clear(tail[:elected-end])
	appendToLog(t, files, tail)
	for range 2 {
		wantEntries(t, recovered(t, files), historyEntries())
	}
}

func TestLaterRecordReplacesUncommittedEntries(t *testing.T) {
	files := history(t, 0)
	log := storedLog(t, files)
	add := func(term uint64, entries ...string) {
		var stored []*pb.Entry
		for i, entry := range entries {
			stored = append(stored, &pb.Entry{Term: &term, Index: new(log.lastIndex() + 1 + uint64(i)), Data: []byte(entry)})
		}
		record, err := encodeRecord(&pb.HardState{Term: &term, Commit: new(log.lastIndex())}, stored)
		must(t, err)
		appendToLog(t, files, record)
	}
	add(10, "deposed", "leader's")
	add(11, "successor's")
	wantEntries(t, recovered(t, files), append(historyEntries(), "successor's"))
}

// witness is a machine that tells what it had applied when it came to lead.
type witness struct {
	*list
	atLead chan []string
}

func (w witness) Lead(uint64) { w.atLead <- w.applied() }

func TestLeaderActsOnlyAfterAllOfEarlierTerms(t *testing.T) {
	files, term := history(t, 0), uint64(10)
	last := storedLog(t, files).lastIndex()
	record, err := encodeRecord(&pb.HardState{Term: &term, Commit: &last}, []*pb.Entry{
		{Term: &term, Index: new(last + 1)}, {Term: &term, Index: new(last + 2), Data: []byte("uncommitted")},
	})
	must(t, err)
	appendToLog(t, files, record)
	machine := witness{&list{}, make(chan []string, 1)}
	node, err := Open(Options{Files: files, Dir: testDir, NodeID: testNodeID, Machine: machine})
	must(t, err)
	applied := <-machine.atLead
	must(t, node.Close())
	wantEntries(t, applied, append(historyEntries(), "uncommitted"))
}

// The header, the mark and two records are made here, since a fuzzer would not get past their checksums.
func FuzzLog(f *testing.F) {
	log := storedLog(f, history(f, 2))
	whole, err := encodeRecord(log.state, log.entries)
	must(f, err)
	last, err := encodeRecord(log.state, log.entries[len(log.entries)-1:])
	must(f, err)
	f.Add(log.header.After, int64(0), whole[frameHeaderBytes:], last[frameHeaderBytes:], last[:len(last)-1])
	f.Fuzz(func(t *testing.T, after uint64, synced int64, first, second, tail []byte) {
		header, err := logFormat.Encode(logHeader{After: after})
		must(t, err)
		file := slices.Concat(header, mark{synced: synced}.encode(), frame(first), frame(second), tail)
		content, err := parseLog(file)
		if err != nil {
			return
		}
		for i, entry := range content.entries {
			if entry.GetIndex() != content.header.After+1+uint64(i) {
				t.Fatalf("entry %d after %d has index %d", i, content.header.After, entry.GetIndex())
			}
		}
		if content.end > int64(len(file)) || content.end < content.mark.synced ||
			content.state.GetCommit() > content.lastIndex() {
			t.Fatalf("accepted %+v from %d bytes", content, len(file))
		}
	})
}

// The header gets its checksum here.
func FuzzSnapshot(f *testing.F) {
	parts := bytes.SplitN(readFile(f, history(f, 2), snapshotPath(testDir)), []byte("\n"), 3)
	f.Add(parts[1], parts[2])
	f.Fuzz(func(t *testing.T, header, rest []byte) {
		head, err := snapshotFormat.Encode(json.RawMessage(header))
		if err != nil {
			return
		}
		first, err := parseSnapshot(append(head, rest...))
		if err != nil {
			return
		}
		if !bytes.Equal(rest, frame(first.data)) || len(first.metadata().GetConfState().GetVoters()) == 0 {
			t.Fatalf("accepted %+v", first)
		}
		written, err := first.encode()
		must(t, err)
		if second, err := parseSnapshot(slices.Concat(written...)); err != nil || !reflect.DeepEqual(first, second) {
			t.Fatalf("%+v came back as %+v, %v", first, second, err)
		}
	})
}
