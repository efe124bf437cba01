package raft

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/klamm-io/klamm/internal/disk"
)

// Only a start reads the files, and by then the sound copy in memory is gone. So they are read back while it is there.
const scrubInterval = time.Hour

// scrubWanted holds a scrub back while the log's end is unsettled, or there is no state to write the files from.
func (d *driver) scrubWanted() <-chan time.Time {
	if d.writer.done != nil || !d.filesAtRest() || d.applied == 0 {
		return nil
	}
	return d.snapshots.scrubs
}

// scrub has damage mended by a snapshot, which replaces both files. Appends go on meanwhile.
func (d *driver) scrub() {
	log := *d.store.log
	first, _ := d.store.FirstIndex()
	withSnapshot := log.header.After > 0 || first > 1 // a crash may have come between the first one and its compaction
	d.snapshots.busy = true
	d.spawn(func() event {
		err := scrubLog(d.Files, logPath(d.Dir), log.markPosition, log.end)
		if err == nil && withSnapshot {
			err = scrubSnapshot(d.Files, snapshotPath(d.Dir))
		}
		return func(d *driver) error {
			if d.snapshots.busy = false; err != nil {
				d.Logger.Error("The stored metadata cannot be read back, and is written again from memory; check the disk",
					"error", err)
				d.snapshots.owed = true
			}
			return nil
		}
	})
}

func scrubLog(files disk.FS, path string, markPosition, end int64) error {
	data, err := readDevice(files, path, end)
	if err != nil {
		return err
	}
	copy(data[markPosition:], mark{synced: end}.encode()) // the stored one may lag, or be of a later append
	if _, err := parseLog(data); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

func scrubSnapshot(files disk.FS, path string) error {
	file, err := files.Open(path)
	if err != nil {
		return err
	}
	size, err := file.Size()
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	data, err := readDevice(files, path, size)
	if err != nil {
		return err
	}
	if _, err := parseSnapshot(data); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// readDevice reads the start of a file past the page cache, which would hide rot.
func readDevice(files disk.FS, path string, size int64) ([]byte, error) {
	buffer := disk.DeviceBuffer(int(size/disk.BlockBytes+1) * disk.BlockBytes)
	read, err := files.ReadDevice(path, buffer, 0)
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, err
	case int64(read) < size:
		return nil, fmt.Errorf("%s: %w", path, damaged("it has %d bytes of %d", read, size))
	}
	return buffer[:size], nil
}
