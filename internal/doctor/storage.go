package doctor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/klamm-io/klamm/internal/phrase"
)

const (
	minFreePercent  = 10
	minReadAheadKiB = 128 // Linux's default
)

// A directory that does not exist yet is judged by where it would be made.
type directory struct {
	path    string
	exists  bool
	nearest string      // the path or its closest parent that exists, without links
	info    fs.FileInfo // of nearest
}

func (h *Host) locate(path string) (directory, error) {
	for parent := path; ; parent = filepath.Dir(parent) {
		resolved, err := filepath.EvalSymlinks(h.path(parent))
		if errors.Is(err, fs.ErrNotExist) && parent != "/" {
			if _, err := os.Lstat(h.path(parent)); err == nil {
				return directory{}, fmt.Errorf("%s is a link to nothing", parent)
			}
			continue
		}
		if err != nil {
			return directory{}, err
		}
		info, err := os.Stat(resolved)
		if err == nil && !info.IsDir() {
			err = fmt.Errorf("%s is not a directory", parent)
		}
		return directory{path, parent == path, filepath.Join("/", strings.TrimPrefix(resolved, h.root)), info}, err
	}
}

func (e *examination) checkStorage(ctx context.Context) {
	seen := map[string]bool{}       // mount points and devices, each of which is checked once
	logDirOf := map[string]string{} // by drive
	for _, path := range e.Dirs {
		dir, usable := e.checkDirectory(path)
		if !usable {
			continue
		}
		e.checkAccess(dir)
		m, ok := findMount(e.host.read("proc/self/mountinfo"), dir.nearest)
		if !ok {
			e.begin("file system", path, "").unknown(unreported)
			continue
		}
		device := e.host.blockDevice(m)
		drives := drivesUnder(device, 0)
		if e.Settings.IsBroker && slices.Contains(e.Settings.LogDirs, path) {
			e.checkSharing(path, m, drives, logDirOf)
		}
		if seen[m.point] {
			continue
		}
		seen[m.point] = true
		e.checkFileSystem(m)
		e.checkMountOptions(m)
		e.checkFreeSpace(dir, m)
		if device != "" {
			e.checkReadAhead(device, m)
		}
		for _, drive := range drives {
			if !seen[drive] {
				seen[drive] = true
				e.checkDrive(drive)
			}
		}
		if e.Budget.Bytes > 0 {
			e.checkSpeed(ctx, dir, m)
		}
	}
}

func (e *examination) checkDirectory(path string) (_ directory, usable bool) {
	dir, err := e.host.locate(path)
	switch f := e.begin("directory", path, "exists"); {
	case errors.Is(err, fs.ErrPermission):
		f.Value = err.Error()
		f.advise(Unknown, "run this as root, or as the node's user")
	case err != nil:
		f.Value = err.Error()
		f.advise(Warning, "correct log.dirs or metadata.log.dir, or mount the disk")
	case !dir.exists:
		f.Value = "missing"
		f.advise(Notice, "it would be made under %s; if it is to have a disk of its own, mount that first", dir.nearest)
	}
	return dir, err == nil
}

func (e *examination) checkSharing(path string, m mount, drives []string, logDirOf map[string]string) {
	var names []string
	var neighbour string
	for _, drive := range drives {
		if names = append(names, filepath.Base(drive)); logDirOf[drive] == "" {
			logDirOf[drive] = path
		} else {
			neighbour = logDirOf[drive]
		}
	}
	switch f := e.begin("own disk", path, strings.Join(names, ", ")); {
	case len(drives) == 0:
		f.unknown("no block device")
	case neighbour != "":
		f.advise(Notice, "%s is on the same disk, and they fail and slow down together; name one directory for each disk", neighbour)
	case m.point == "/":
		f.advise(Notice, "this is the root file system, so checkpoints wait for others' writes and either can fill it; mount a disk here")
	}
}

func (e *examination) checkFileSystem(m mount) {
	family, _, _ := strings.Cut(m.kind, ".") // as in fuse.sshfs
	switch f := e.begin("file system", m.point, m.kind); family {
	case "xfs", "ext4":
	case "tmpfs", "ramfs", "overlay":
		f.advise(Warning, "records go with the next reboot or container; use XFS or ext4 on a disk")
	case "nfs", "nfs4", "cifs", "smb3", "ceph", "9p", "virtiofs", "fuse", "fuseblk":
		f.advise(Warning, "event loops append in place, and would wait for the server; use XFS or ext4 on a block device")
	default:
		f.advise(Notice, "the node counts on preallocated space to meet a full disk safely; use XFS or ext4")
	}
}

// harmfulOptions are in order of their harm.
var harmfulOptions = []struct {
	names   []string
	verdict Verdict
	harm    string
}{
	{[]string{"ro", "emergency_ro"}, Warning, "nothing can be written"},
	{[]string{"nobarrier", "barrier=0"}, Warning, "a sync does not flush the drive's cache"},
	{[]string{"sync", "dax", "dax=always"}, Warning, "an event loop waits for the device at each append"},
	{[]string{"data=journal"}, Notice, "each record is written twice"},
	{[]string{"discard"}, Notice, "deleting segments can delay syncs, which fstrim.timer avoids"},
}

func (e *examination) checkMountOptions(m mount) {
	f := e.begin("mount options", m.point, strings.Join(m.options, ","))
	var remedies []string
	for _, harmful := range harmfulOptions {
		for _, name := range harmful.names {
			if !slices.Contains(m.options, name) {
				continue
			}
			if remedies = append(remedies, fmt.Sprintf("mount it without %s: %s", name, harmful.harm)); f.Verdict == OK {
				f.Verdict = harmful.verdict
			}
		}
	}
	f.Remedy = strings.Join(remedies, "; ")
}

// spare is the free space that a disk should keep.
func (e *examination) spare(total int64) int64 {
	return max(e.Settings.Storage.MinFreeBytes, total/100*minFreePercent)
}

func (e *examination) checkFreeSpace(dir directory, m mount) {
	space, err := e.host.space(e.host.path(dir.nearest))
	switch f := e.begin("free space", m.point, phrase.Bytes(space.Free)+" of "+phrase.Bytes(space.Total)); {
	case err != nil:
		f.unknown(err.Error())
	case space.Free < e.spare(space.Total):
		f.advise(Warning, "a full disk refuses appends; keep %s free, by shorter retention or more disks", phrase.Bytes(e.spare(space.Total)))
	}
}

func (e *examination) checkReadAhead(device string, m mount) {
	size, ok := lastNumber(readTrimmed(filepath.Join(device, "queue/read_ahead_kb")))
	switch f := e.begin("read-ahead", m.point, phrase.Bytes(size<<10)); {
	case !ok:
		f.unknown(unreported)
	case size < minReadAheadKiB:
		f.advise(Notice, "cold segments are read in order; write %d or more to /sys/block/%s/queue/read_ahead_kb",
			minReadAheadKiB, filepath.Base(device))
	}
}

func (e *examination) checkDrive(drive string) {
	name := filepath.Base(drive)
	queue := func(file string) string { return readTrimmed(filepath.Join(drive, "queue", file)) }
	switch f := e.begin("scheduler", name, chosen(queue("scheduler"))); {
	case f.Value == "":
		f.unknown(unreported)
	case f.Value != "none" && strings.HasPrefix(name, "nvme"):
		f.advise(Notice, "an NVMe drive orders its own queues; write none to /sys/block/%s/queue/scheduler", name)
	}
	switch f := e.begin("write cache", name, queue("write_cache")); f.Value {
	case "":
		f.unknown(unreported)
	case "write back":
		f.advise(Notice, "this is safe, but each sync flushes the cache; for flush.messages=1, prefer a drive with power-loss protection")
	}
}
