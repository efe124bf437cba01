package history

import (
	"maps"
	"slices"
)

// key is what must be left of one key in a compacted partition.
type key struct {
	// last is the write with the highest offset among those that count. Its Key is 0 if there is none.
	last Value
	// doubtful says that a tombstone may have followed, of which nobody has heard. Compaction can remove both.
	doubtful bool
}

func (k key) keeps(value Value) bool { return k.last == value && !value.Deletes && !k.doubtful }

func (a *account) keys() map[int32]key {
	keys := map[int32]key{}
	if !a.compacted {
		return keys
	}
	for _, offset := range a.offsets {
		if value := a.stored[offset]; a.writes[value].counts() {
			keys[value.Key] = key{last: value}
		}
	}
	for value, w := range a.writes {
		unheard := w.offset < 0 && w.counts() || !w.counts() && w.outcome.mayHaveCommitted(never)
		if value.Deletes && unheard && !w.refused {
			keys[value.Key] = key{last: keys[value.Key].last, doubtful: true}
		}
	}
	return keys
}

// fold returns the value that each key is left with.
func fold(records []Record) map[int32]Value {
	values := map[int32]Value{}
	for _, record := range records {
		if values[record.Value.Key] = record.Value; record.Value.Deletes {
			delete(values, record.Value.Key)
		}
	}
	return values
}

// checkKeys compares keys and not records, since each replica compacts in its own time. The final read settles a doubt.
func (a *account) checkKeys(whole *event) {
	keys, found, wanted := a.keys(), fold(whole.records), map[int32]Value{}
	for id, k := range keys {
		if k.last.Key > 0 && !k.last.Deletes && (!k.doubtful || found[id].Key > 0) {
			wanted[id] = k.last
		}
	}
	var counted int
	for _, value := range a.stored {
		if a.writes[value].counts() {
			counted++
		}
	}
	// Any replica proves it, since the cleaner of one that has had a full disk pauses for long.
	if !slices.ContainsFunc(a.events, func(e *event) bool {
		return (e.action == readWhole || e.action == readReplica) && len(e.records) < counted
	}) {
		a.report(Unproven, "nothing was compacted")
	}
	for _, e := range a.events {
		if e.action == readWhole || e.action == readReplica {
			a.compareKeys(e.client, fold(e.records), wanted)
		}
	}
}

func (a *account) compareKeys(reader string, found, wanted map[int32]Value) {
	for _, id := range slices.Sorted(maps.Keys(wanted)) {
		if value, present := found[id]; !present {
			a.report(KeyLost, "%s has nothing in place of %s", reader, wanted[id])
		} else if value != wanted[id] {
			a.report(KeyLost, "%s has %s in place of %s", reader, value, wanted[id])
		}
	}
	for _, id := range slices.Sorted(maps.Keys(found)) {
		if _, present := wanted[id]; !present {
			a.report(KeyReturns, "%s has %s", reader, found[id])
		}
	}
}
