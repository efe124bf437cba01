package memdisk

import "slices"

// sectorSize is the most that a device writes atomically.
const sectorSize = 512

// A sector's bytes never change once set, so copies of a disk share them. Nil reads as zeros.
type sector struct {
	cached, stored *[sectorSize]byte
	dirty, cold    bool
}

// content is a file's bytes, both as the page cache has them and as the device does.
type content struct {
	sectors []sector
	dirty   []int // indexes of the dirty sectors

	size, storedSize int64
	leastSize        int64 // since the last sync
	// reserved is where preallocated space ends.
	reserved, storedReserved int64
}

func sectorsIn(size int64) int { return int((size + sectorSize - 1) / sectorSize) }

func (c *content) clone() content {
	twin := *c
	twin.sectors, twin.dirty = slices.Clone(c.sectors), slices.Clone(c.dirty)
	return twin
}

func (c *content) footprint() int64 { return max(c.size, c.reserved) }

// span returns the sectors under the part of a range that is inside the file.
func (c *content) span(position, length int64) []sector {
	if end := min(position+length, c.size); position < end {
		return c.sectors[position/sectorSize : sectorsIn(end)]
	}
	return nil
}

func (c *content) warm(position, length int64) {
	span := c.span(position, length)
	for i := range span {
		span[i].cold = false
	}
}

func (c *content) read(position int64, into []byte) int {
	into = into[:max(0, min(int64(len(into)), c.size-position))]
	clear(into)
	done, skip := 0, int(position%sectorSize)
	for _, s := range c.span(position, int64(len(into))) {
		if s.cached != nil {
			copy(into[done:], s.cached[skip:])
		}
		done, skip = done+sectorSize-skip, 0
	}
	c.warm(position, int64(len(into)))
	return len(into)
}

func (c *content) write(position int64, data []byte) {
	if len(data) > 0 {
		c.resize(max(c.size, position+int64(len(data))))
	}
	for len(data) > 0 {
		copied := copy(c.modify(int(position / sectorSize))[position%sectorSize:], data)
		data, position = data[copied:], position+int64(copied)
	}
}

// modify gives a sector bytes of its own to change.
func (c *content) modify(index int) []byte {
	fresh := new([sectorSize]byte)
	if old := c.sectors[index].cached; old != nil {
		*fresh = *old
	}
	c.set(index, fresh)
	return fresh[:]
}

func (c *content) set(index int, bytes *[sectorSize]byte) {
	s := &c.sectors[index]
	if !s.dirty {
		c.dirty = append(c.dirty, index)
	}
	s.cached, s.dirty, s.cold = bytes, true, false
}

// resize keeps everything past the size zero, so that growing again brings nothing back.
func (c *content) resize(size int64) {
	c.sectors = append(c.sectors, make([]sector, max(0, sectorsIn(size)-len(c.sectors)))...)
	for i := sectorsIn(size); i < sectorsIn(c.size); i++ {
		c.set(i, nil)
	}
	if size < c.size && size%sectorSize != 0 {
		clear(c.modify(int(size / sectorSize))[size%sectorSize:])
	}
	c.size, c.leastSize = size, min(c.leastSize, size)
}

// clean marks every sector clean, after storing those that reach the device.
func (c *content) clean(reaches func() bool) {
	for _, index := range c.dirty {
		s := &c.sectors[index]
		if s.dirty = false; reaches() {
			s.stored = s.cached
		}
	}
	c.dirty = nil
}

func (c *content) sync() {
	c.clean(func() bool { return true })
	c.storedSize, c.leastSize, c.storedReserved = c.size, c.size, c.reserved
}

// failSync does as Linux does: the sectors count as clean, so a second sync succeeds without them.
func (c *content) failSync() { c.clean(func() bool { return false }) }

func (c *content) evict() {
	for i := range c.sectors {
		if s := &c.sectors[i]; !s.dirty {
			s.cached, s.cold = s.stored, true
		}
	}
}

func (c *content) losePower(luck luck) {
	size := c.storedSize
	if whole := luck.survives(); whole {
		size = c.size
	} else if luck.survives() {
		size = c.leastSize + luck.random.Int64N(c.size-c.leastSize+1)
	}
	if !luck.survives() {
		c.reserved = c.storedReserved
	}
	c.clean(luck.survives)
	c.evict()
	c.size = int64(len(c.sectors)) * sectorSize
	c.resize(size)
	c.sync()
	c.evict()
}
