package groups

import (
	"log/slog"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coord"
)

// FuzzReplay covers the records of offsets and of classic groups; the other kinds have targets of their own. A
// coordinator must take over whatever it accepts, and load what it then writes.
func FuzzReplay(f *testing.F) {
	d, expiring := drive(f), commitOf("g", "a", 5)
	expiring.RetentionTimeMillis = 1000
	d.commit("g", "a", 4)
	d.expect(expiring, nil)
	for _, entry := range d.Log {
		f.Add(entry.Key, entry.Value)
	}
	subscription := (&kmsg.ConsumerMemberMetadata{Version: 1, Topics: []string{"a"}}).AppendTo(nil)
	for version := range int16(5) {
		f.Add((&kmsg.GroupMetadataKey{Version: classicRecord, Group: "g"}).AppendTo(nil), (&kmsg.GroupMetadataValue{
			Version: version, ProtocolType: "consumer", Generation: 3, Protocol: new("range"), Leader: new("m"),
			Members: []kmsg.GroupMetadataValueMember{
				{MemberID: "m", SessionTimeoutMillis: 10_000, Subscription: subscription},
				{MemberID: "n", InstanceID: new("i"), SessionTimeoutMillis: 100_000, Subscription: subscription},
			},
		}).AppendTo(nil))
	}
	f.Fuzz(func(t *testing.T, key, value []byte) {
		entry := coord.Entry{Key: key, Value: value, ProducerID: -1}
		if len(key) < 2 || key[1] > classicRecord || newMachine(slog.New(slog.DiscardHandler), new(counts)).Replay(entry) != nil {
			return
		}
		d := drive(t)
		d.Log = []coord.Entry{entry}
		d.Reload()
		d.Advance(time.Minute)
		for id := range d.Machine.groups {
			_, err := d.fetch(&fetch{}, id)
			wantError(t, "fetch", err, nil)
			if described, err := d.Machine.describeClassic(id); err == nil && described.State == "" {
				t.Fatalf("group %q has no state", id)
			}
		}
		d.Reload()
	})
}
