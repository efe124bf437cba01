//go:build linux

package chaos_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/klamm-io/klamm/test/internal/broker"
)

const loopControl = "/dev/loop-control"

// disk is a file system with one log directory: ext4 on a loop device, or without devices a tmpfs.
type disk struct {
	t     testing.TB
	point string
	size  int64
	// loop is detached by the kernel once it is neither open nor mounted.
	loop *os.File
}

func newDisk(t testing.TB, size int64) *disk {
	d := &disk{t: t, point: t.TempDir(), size: size}
	if *devices {
		d.attach(broker.File(t, "image", ""))
		broker.Command{Args: []string{"mkfs.ext4", "-q", "-m", "0", "-b", "4096", d.loop.Name()}}.Run(t)
	}
	d.mount()
	t.Cleanup(func() { broker.Must(t, unix.Unmount(d.point, unix.MNT_DETACH)) })
	return d
}

func (d *disk) attach(path string) {
	open := func(path string) *os.File {
		file, err := os.OpenFile(path, os.O_RDWR, 0)
		broker.Must(d.t, err)
		d.t.Cleanup(func() { _ = file.Close() })
		return file
	}
	image, control := open(path), open(loopControl)
	broker.Must(d.t, image.Truncate(d.size))
	config := unix.LoopConfig{Fd: uint32(image.Fd()), Info: unix.LoopInfo64{Flags: unix.LO_FLAGS_AUTOCLEAR}}
	broker.Await(d.t, "a loop device that no other program takes first", func() bool {
		number, err := unix.IoctlRetInt(int(control.Fd()), unix.LOOP_CTL_GET_FREE)
		broker.Must(d.t, err)
		d.loop = open(fmt.Sprint("/dev/loop", number))
		if err = unix.IoctlLoopConfigure(int(d.loop.Fd()), &config); !errors.Is(err, unix.EBUSY) {
			broker.Must(d.t, err)
		}
		return err == nil
	})
}

func (d *disk) mount() {
	if d.loop == nil {
		broker.Must(d.t, unix.Mount("tmpfs", d.point, "tmpfs", 0, fmt.Sprint("size=", d.size)))
		return
	}
	// The image is in memory, to which discard gives back what is deleted.
	broker.Must(d.t, unix.Mount(d.loop.Name(), d.point, "ext4", 0, "discard,noinit_itable,errors=remount-ro"))
}

func (d *disk) dir() string { return filepath.Join(d.point, "data") }

// fail shrinks the device to one sector, so that every read, write and sync that reaches it gets EIO.
func (d *disk) fail() { d.limit(512) }

// repair loses all that was not on the device when it failed. No process may be using the disk.
func (d *disk) repair() {
	broker.Must(d.t, unix.Unmount(d.point, 0))
	d.limit(0)
	d.mount()
}

func (d *disk) limit(bytes uint64) {
	status, err := unix.IoctlLoopGetStatus64(int(d.loop.Fd()))
	broker.Must(d.t, err)
	status.Sizelimit = bytes
	broker.Must(d.t, unix.IoctlLoopSetStatus64(int(d.loop.Fd()), status))
}

func (d *disk) filler() string { return filepath.Join(d.point, "filler") }

// fill takes every block that is free now.
func (d *disk) fill() error {
	file, err := os.OpenFile(d.filler(), os.O_CREATE|os.O_WRONLY, 0o600)
	if errors.Is(err, unix.ENOSPC) {
		return nil
	} else if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	for step := int64(16 << 20); step >= 4096; {
		info, err := file.Stat()
		if err == nil {
			err = unix.Fallocate(int(file.Fd()), 0, info.Size(), step)
		}
		if errors.Is(err, unix.ENOSPC) {
			step /= 4
		} else if err != nil && !errors.Is(err, unix.EINTR) {
			return err
		}
	}
	return nil
}

// segments gives the size of each segment file.
func (d *disk) segments() map[string]int64 {
	paths, err := filepath.Glob(filepath.Join(d.dir(), "*", "[0-9]*.*.log"))
	broker.Must(d.t, err)
	sizes := map[string]int64{}
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil { // a running node deletes some
			sizes[path] = info.Size()
		}
	}
	return sizes
}
