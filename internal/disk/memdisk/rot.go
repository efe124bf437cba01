package memdisk

import (
	"io"
	"syscall"

	"github.com/klamm-io/klamm/internal/disk"
)

// ReadDevice implements disk.FS. Sectors that are not synced yet read as they will be.
func (d *Disk) ReadDevice(name string, into []byte, position int64) (read int, err error) {
	err = d.do(Read, name, func() error {
		n, err := d.find(name)
		if err != nil {
			return err
		}
		if position%disk.BlockBytes != 0 || len(into)%disk.BlockBytes != 0 {
			return syscall.EINVAL
		}
		read = int(max(0, min(int64(len(into)), n.size-position)))
		clear(into[:read])
		for i, s := range n.span(position, int64(read)) {
			if s.dirty {
				s.stored = s.cached
			}
			if s.stored != nil {
				copy(into[i*sectorSize:read], s.stored[:])
			}
		}
		return nil
	})
	if err == nil && read < len(into) {
		err = io.EOF
	}
	return read, err
}

// Flip turns bits of one byte on the device. Readers see that once its sector has left the page cache, and never if
// the sector is written again before.
func (d *Disk) Flip(name string, position int64, bits byte) error {
	return d.rot(name, position, func(n *node) {
		s, rotten := &n.sectors[position/sectorSize], new([sectorSize]byte)
		if s.stored != nil {
			*rotten = *s.stored
		}
		rotten[position%sectorSize] ^= bits
		if s.stored = rotten; s.cold {
			s.cached = rotten
		}
	})
}

// Shorten durably cuts a file behind the back of those who have it open.
func (d *Disk) Shorten(name string, size int64) error {
	return d.rot(name, size, func(n *node) {
		before := n.footprint()
		n.resize(size)
		n.sync()
		d.used += n.footprint() - before
	})
}

func (d *Disk) rot(name string, position int64, spoil func(*node)) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	n, err := d.find(name)
	if err == nil && (position < 0 || position >= n.size) {
		err = syscall.EINVAL
	}
	if err == nil {
		spoil(n)
	}
	return describe("rot", name, err)
}
