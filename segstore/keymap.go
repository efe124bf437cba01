package segstore

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	keySlotBytes = int64(unsafe.Sizeof(keySlot{}))
	// A table starts with a page, doubles up to about tableSlots, and is full at fullPercent.
	firstSlots  = 4096 / keySlotBytes
	tableSlots  = 1 << 15
	fullPercent = 85
	secretBytes = 16
)

// keyHash is the start of the SHA-256 of a secret and a key, so that no producer can make two keys meet.
type keyHash [4]uint32

type keySlot struct {
	hash keyHash
	// offset counts from 1 at the map's first. It is 0 in a free slot.
	offset uint32
}

// keyMap is the latest offset of each key in a stretch of a log. It is many small tables, so that it can grow without
// needing its memory twice. That memory is mapped: the collector neither doubles it nor is slow to give it back.
type keyMap struct {
	tables   []keyTable
	maxSlots int64 // of each
	first    int64
	hashed   []byte // the secret, and then a key
}

// keyTable is open addressing with linear probing.
type keyTable struct {
	memory []byte
	slots  []keySlot
	used   int64
}

// newKeyMap returns a map that stays within a number of bytes, for no more than a number of keys.
func newKeyMap(bytes, keys int64) *keyMap {
	slots := bytes / keySlotBytes
	tables := max(1, min(slots, keys)/tableSlots)
	// One table's share is left for the copy that growing makes.
	m := &keyMap{tables: make([]keyTable, tables), maxSlots: max(2, slots/(tables+1)), first: -1}
	m.hashed = make([]byte, secretBytes)
	_, _ = rand.Read(m.hashed) // it never fails
	return m
}

func (m *keyMap) place(key []byte) (*keyTable, keyHash) {
	m.hashed = append(m.hashed[:secretBytes], key...)
	sum := sha256.Sum256(m.hashed)
	var hash keyHash
	for i := range hash {
		hash[i] = binary.LittleEndian.Uint32(sum[4*i:])
	}
	return &m.tables[scale(hash[0], len(m.tables))], hash
}

// scale turns a random number into an index.
func scale(random uint32, length int) int { return int(uint64(random) * uint64(length) >> 32) }

// put notes a key's offset, which must be the highest so far, and reports whether there was room. The first always fits.
func (m *keyMap) put(key []byte, offset int64) (fits bool, err error) {
	if m.first < 0 {
		m.first = offset
	}
	if offset-m.first >= math.MaxUint32 {
		return false, nil
	}
	table, hash := m.place(key)
	slot := table.find(hash)
	if slot == nil || slot.offset == 0 {
		if size := int64(len(table.slots)); table.used >= size*fullPercent/100 {
			if size == m.maxSlots {
				return false, nil
			}
			if err := table.grow(min(m.maxSlots, max(firstSlots, 2*size))); err != nil {
				return false, err
			}
			slot = table.find(hash)
		}
		table.used++
	}
	*slot = keySlot{hash, uint32(offset-m.first) + 1}
	return true, nil
}

// supersedes reports whether a key has a later record than the one at an offset.
func (m *keyMap) supersedes(key []byte, offset int64) bool {
	table, hash := m.place(key)
	slot := table.find(hash)
	return slot != nil && slot.offset != 0 && m.first+int64(slot.offset-1) > offset
}

func (m *keyMap) release() {
	for i := range m.tables {
		m.tables[i].release()
	}
}

// find returns the slot that has a hash or would get it, or nil if the table has no memory yet.
func (t *keyTable) find(hash keyHash) *keySlot {
	if len(t.slots) == 0 {
		return nil
	}
	for i := scale(hash[1], len(t.slots)); ; i++ {
		if i == len(t.slots) {
			i = 0
		}
		if slot := &t.slots[i]; slot.offset == 0 || slot.hash == hash {
			return slot
		}
	}
}

func (t *keyTable) grow(slots int64) error {
	memory, err := unix.Mmap(-1, 0, int(slots*keySlotBytes), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		return fmt.Errorf("%w: %w", errNoMemory, err)
	}
	grown := keyTable{memory, unsafe.Slice((*keySlot)(unsafe.Pointer(&memory[0])), slots), t.used}
	for _, slot := range t.slots {
		if slot.offset != 0 {
			*grown.find(slot.hash) = slot
		}
	}
	t.release()
	*t = grown
	return nil
}

func (t *keyTable) release() {
	if t.memory != nil {
		_ = unix.Munmap(t.memory) // it fails only for what is not mapped
	}
	*t = keyTable{}
}
