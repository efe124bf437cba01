package raft

import (
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/klamm-io/klamm/internal/disk"
)

const (
	// reserveBytes stay preallocated past the log's end, so that topics can be deleted on a full disk.
	reserveBytes = 4 << 20
	reserveStep  = 1 << 20
)

var (
	errNoRoom     = errors.New("the disk is full")
	errLogInDoubt = errors.New("replacing the log file failed")
)

// A logFile is the write-ahead log, open for appending.
type logFile struct {
	file   disk.File
	header logHeader

	markPosition, end, reserved int64
}

// recoverLog reads the log and makes all that it read durable, since the last process may have died before its sync.
func recoverLog(files disk.FS, path string, logger *slog.Logger) (_ *logFile, _ *logContent, err error) {
	file, err := files.Open(path)
	if err != nil {
		return nil, nil, err
	}
	defer closeOnError(file, &err)
	// After a failed sync the cache holds bytes that the device never got.
	if err := file.DropCache(); err != nil {
		return nil, nil, err
	}
	data, err := disk.ReadFile(files, path)
	if err != nil {
		return nil, nil, err
	}
	content, err := parseLog(data)
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", path, err)
	}
	l := &logFile{
		file: file, header: content.header,
		markPosition: content.markPosition, end: content.end, reserved: content.mark.reserved,
	}
	if slices.ContainsFunc(data[l.end:], func(b byte) bool { return b != 0 }) {
		logger.Warn("Cutting an unfinished write from the metadata log", "file", path, "position", l.end)
		err = l.cutTail()
	} else {
		err = file.Sync()
	}
	if err != nil {
		return nil, nil, err
	}
	// Whatever the mark says, a copy of the file has no reserve.
	if err := l.reserve(reserveBytes + reserveStep); err != nil && !disk.IsFull(err) {
		return nil, nil, err
	}
	return l, content, nil
}

func closeOnError(file disk.File, err *error) {
	if *err != nil {
		*err = errors.Join(*err, file.Close())
	}
}

// cutTail durably erases what follows the last record, so that none of it can turn up behind a later one.
// It writes zeros where it can, because truncating would give up the reserve.
func (l *logFile) cutTail() error {
	size, err := l.file.Size()
	if err != nil {
		return err
	}
	if err = l.file.WriteAt(l.end, [][]byte{make([]byte, size-l.end)}); disk.IsFull(err) {
		err, l.reserved = l.file.Truncate(l.end), l.end
	}
	if err != nil {
		return err
	}
	return l.file.Sync()
}

func (l *logFile) reserve(bytes int64) error {
	err := l.file.Preallocate(l.end, bytes)
	if err == nil {
		l.reserved = max(l.reserved, l.end+bytes)
	}
	return err
}

// makeRoom tops up the reserve ahead of a write. On a full disk the write may use the reserve, all but spare bytes.
func (l *logFile) makeRoom(bytes, spare int64) error {
	if l.end+bytes+reserveBytes <= l.reserved {
		return nil
	}
	if err := l.reserve(bytes + reserveBytes + reserveStep); !disk.IsFull(err) {
		return err
	}
	if spare == 0 || l.end+bytes+spare <= l.reserved {
		return nil
	}
	if err := l.reserve(bytes + spare); !disk.IsFull(err) {
		return err
	}
	return errNoRoom
}

// append makes one record durable. After errNoRoom the log is as it was; after any other error it must be recovered.
func (l *logFile) append(state *pb.HardState, entries []*pb.Entry, spare int64) error {
	record, err := encodeRecord(state, entries)
	if err != nil {
		return err
	}
	if err := l.makeRoom(int64(len(record)), spare); err != nil {
		return err
	}
	if err = l.file.WriteAt(l.end, [][]byte{record}); disk.IsFull(err) {
		if err = l.cutTail(); err == nil {
			err = errNoRoom
		}
	}
	if err != nil {
		return err
	}
	if err := l.file.Sync(); err != nil {
		return err
	}
	l.end += int64(len(record))
	if err := l.writeMark(); !disk.IsFull(err) { // a stale mark is still true
		return err
	}
	return nil
}

func (l *logFile) writeMark() error {
	return l.file.WriteAt(l.markPosition, [][]byte{mark{synced: l.end, reserved: l.reserved}.encode()})
}

// replaceLog atomically puts a new log, reserve included, in place of any that is at path. Unless the error is
// errLogInDoubt, a failure leaves the old one as it was.
func replaceLog(files disk.FS, path string, content *logContent) (*logFile, error) {
	temp := path + disk.TempSuffix
	l, err := writeLog(files, temp, content)
	if err != nil {
		return nil, errors.Join(err, disk.RemoveIfExists(files, temp))
	}
	if err = files.Rename(temp, path); disk.IsFull(err) {
		return nil, errors.Join(err, files.Remove(temp))
	}
	if err == nil {
		err = files.SyncDir(filepath.Dir(path))
	}
	if err == nil {
		l.file, err = files.Open(path)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errLogInDoubt, err)
	}
	return l, nil
}

// writeLog writes a whole log file durably, and closes it.
func writeLog(files disk.FS, path string, content *logContent) (_ *logFile, err error) {
	head, err := logFormat.Encode(content.header)
	if err != nil {
		return nil, err
	}
	record, err := encodeRecord(content.state, content.entries)
	if err != nil {
		return nil, err
	}
	file, err := files.Create(path)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	l := &logFile{file: file, header: content.header, markPosition: int64(len(head))}
	l.end = l.markPosition + markBytes + int64(len(record))
	if err := l.reserve(reserveBytes + reserveStep); err != nil {
		return nil, err
	}
	if err := file.WriteAt(0, [][]byte{head, mark{synced: l.end, reserved: l.reserved}.encode(), record}); err != nil {
		return nil, err
	}
	return l, file.Sync()
}
