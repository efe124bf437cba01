package controller

import (
	"slices"
	"sort"

	"github.com/klamm-io/klamm/internal/peer"
)

// A broker that lags by more than a journal holds is given a whole image.
const (
	maxJournalEntries = 1024
	maxJournalBytes   = 16 << 20
)

// A journal is the latest committed entries.
type journal struct {
	start   uint64 // every entry after this index is here
	entries []peer.Entry
	bytes   int
}

func (j *journal) add(index uint64, batch []byte) {
	j.entries = append(j.entries, peer.Entry{Index: index, Batch: slices.Clone(batch)})
	j.bytes += len(batch)
	for len(j.entries) > maxJournalEntries || j.bytes > maxJournalBytes {
		j.start = j.entries[0].Index
		j.bytes -= len(j.entries[0].Batch)
		j.entries[0] = peer.Entry{}
		j.entries = j.entries[1:]
	}
}

// after returns the entries beyond an index, if the journal has them all.
func (j *journal) after(index uint64) (entries []peer.Entry, ok bool) {
	if index < j.start {
		return nil, false
	}
	first := sort.Search(len(j.entries), func(i int) bool { return j.entries[i].Index > index })
	return slices.Clone(j.entries[first:]), true
}
