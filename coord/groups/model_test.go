package groups

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// write is a commit that has been neither deleted nor aborted.
type write struct {
	group, topic string
	offset       int64
	producerID   int64 // -1 once it counts
}

// Whatever the order of commits, markers, deletions, compactions and failovers, a fetch gives the latest write that
// counts, to the topic that has the name now.
func TestOffsetsFollowTheirModel(t *testing.T) {
	ids, topics := []string{"g", "h"}, []string{"a", "b"}
	rapid.Check(t, func(t *rapid.T) {
		d := drive(t)
		var writes []write
		var next int64
		forget := func(gone func(write) bool) { writes = slices.DeleteFunc(writes, gone) }
		draw := func(t *rapid.T) write {
			next++
			id, topic := rapid.SampledFrom(ids).Draw(t, "group"), rapid.SampledFrom(topics).Draw(t, "topic")
			return write{id, topic, next, rapid.Int64Range(0, 1).Draw(t, "producer")}
		}
		t.Repeat(map[string]func(*rapid.T){
			"commit": func(t *rapid.T) {
				w := draw(t)
				d.commit(w.group, w.topic, w.offset)
				w.producerID = -1
				writes = append(writes, w)
			},
			"commit in a transaction": func(t *rapid.T) {
				w := draw(t)
				d.commitInTransaction(w.producerID, w.group, w.topic, w.offset)
				writes = append(writes, w)
			},
			"end a transaction": func(t *rapid.T) {
				producerID, committed := draw(t).producerID, rapid.Bool().Draw(t, "committed")
				d.EndTransaction(producerID, committed)
				forget(func(w write) bool { return w.producerID == producerID && !committed })
				for i := range writes {
					if writes[i].producerID == producerID {
						writes[i].producerID = -1
					}
				}
			},
			"delete an offset": func(t *rapid.T) {
				if at := draw(t); d.deleteOffset(at.group, at.topic) == nil {
					forget(func(w write) bool { return w.group == at.group && w.topic == at.topic })
				}
			},
			"delete a group": func(t *rapid.T) {
				if at := draw(t); d.deleteGroup(at.group) == nil {
					forget(func(w write) bool { return w.group == at.group })
				}
			},
			"re-create a topic": func(t *rapid.T) {
				topic := draw(t).topic
				d.RemoveTopic(topic)
				d.AddTopic(topic, 1)
				d.Follow(topic)
				forget(func(w write) bool { return w.topic == topic })
			},
			"sweep":     func(*rapid.T) { d.Advance(10 * time.Minute) },
			"compact":   func(*rapid.T) { d.Compact() },
			"fail over": func(*rapid.T) { d.Reload() },
			"": func(*rapid.T) {
				for _, id := range ids {
					for _, topic := range topics {
						d.wantWrites(id, topic, writes)
					}
				}
			},
		})
	})
}

func (d *driver) wantWrites(id, topic string, writes []write) {
	latest, pending := none, false
	for _, w := range writes {
		switch {
		case w.group != id || w.topic != topic:
		case w.producerID < 0:
			latest = w.offset
		default:
			pending = true
		}
	}
	equal(d.t, "offset", d.offset(id, topic, false), latest)
	equal(d.t, "unstable", d.offset(id, topic, true) == unstable, pending)
}
