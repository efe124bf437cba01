package segstore

import "github.com/klamm-io/klamm/internal/uuid"

// putCompaction leaves out the swap. Only a clean start reads the entry, and then none is unfinished.
func (c *changes) putCompaction(log uuid.UUID, state *compaction) {
	value := newValue(state.Reach, state.Cleaned, state.Purged, state.Waiting)
	for _, pass := range state.Passes {
		value = appendNumbers(value, pass.Cleaned, pass.At)
	}
	c.put(logKey(keyState, log, stateCompaction), value)
}

func decodeCompaction(r *valueReader) *compaction {
	state := &compaction{Reach: r.number(), Cleaned: r.number(), Purged: r.number(), Waiting: r.number()}
	for len(r.rest) > 0 {
		state.Passes = append(state.Passes, passRecord{r.number(), r.number()})
	}
	return state
}
