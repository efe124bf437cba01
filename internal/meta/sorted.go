package meta

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"

	"github.com/tidwall/btree"
)

// A keyed value is ordered by those of its fields that identify it. The size of the zero value is 0.
type keyed[T any] interface {
	compare(T) int
	size() int
}

// sorted holds values by their keys, and shares its nodes with its forks. The zero value is empty.
type sorted[T keyed[T]] struct {
	tree  *btree.BTreeG[T]
	bytes int
}

func (s sorted[T]) fork() sorted[T] {
	if s.tree == nil {
		return s
	}
	private := *s.tree // Copy writes to its receiver
	return sorted[T]{private.Copy(), s.bytes}
}

// Usage is how many things of one kind an image holds, and the bytes of their names and keys.
type Usage struct {
	Count, Bytes int
}

func (s sorted[T]) usage() Usage {
	if s.tree == nil {
		return Usage{}
	}
	return Usage{s.tree.Len(), s.bytes}
}

func (s sorted[T]) get(key T) (value T, found bool) {
	if s.tree == nil {
		return value, false
	}
	return s.tree.Get(key)
}

func (s sorted[T]) all(yield func(T) bool) {
	if s.tree != nil {
		s.tree.Scan(yield)
	}
}

func (s sorted[T]) ascend(first T, yield func(T) bool) {
	if s.tree != nil {
		s.tree.Ascend(first, yield)
	}
}

func (s *sorted[T]) set(value T) (old T, replaced bool) {
	if s.tree == nil {
		s.tree = btree.NewBTreeGOptions(func(a, b T) bool { return a.compare(b) < 0 }, btree.Options{NoLocks: true})
	}
	old, replaced = s.tree.Set(value)
	s.bytes += value.size() - old.size()
	return old, replaced
}

func (s *sorted[T]) remove(key T) (old T, removed bool) {
	if s.tree == nil {
		return old, false
	}
	old, removed = s.tree.Delete(key)
	s.bytes -= old.size()
	return old, removed
}

// digest is a value's share in the version of its set. A sum of digests depends on the content alone, so it also
// compares an image that came from a snapshot with one that was replayed.
func digest[T ACL | Quota](value T) uint64 {
	sum := sha256.Sum256(fmt.Appendf(nil, "%#v", value))
	return binary.BigEndian.Uint64(sum[:])
}
