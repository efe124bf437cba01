package txn

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coord"
	"github.com/klamm-io/klamm/coord/coordtest"
)

// FuzzReplay has a coordinator take over whatever record it accepts, time it out, and load what it has written.
func FuzzReplay(f *testing.F) {
	for state := range storedStates {
		f.Add(keyOf("id"), (&kmsg.TxnMetadataValue{
			Version: valueVersion, ProducerID: 7, ProducerEpoch: 1, TimeoutMillis: 1000, State: state,
			Topics: []kmsg.TxnMetadataValueTopic{{Topic: "a", Partitions: []int32{0, 1}}},
		}).AppendTo(nil))
	}
	fresh := func() *machine { return newMachine(slog.New(slog.DiscardHandler), func(context.Context, decision) {}) }
	f.Fuzz(func(t *testing.T, key, value []byte) {
		entry := coord.Entry{Key: key, Value: value, ProducerID: -1}
		if len(key) == 0 || fresh().Replay(entry) != nil {
			return
		}
		d := coordtest.New(t, fresh)
		d.Log = []coord.Entry{entry}
		d.Reload()
		d.Advance(time.Minute)
		counts, room := d.Machine.counts, d.Machine.room
		if d.Reload(); d.Machine.room != room {
			t.Fatalf("the states %v with room for %d came back as %v with %d", counts, room, d.Machine.counts, d.Machine.room)
		}
	})
}
