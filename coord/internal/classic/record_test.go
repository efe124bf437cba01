package classic

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coord"
)

// What Kafka 4.4 wrote for a group with one static member, and after that had left.
const (
	kafkaMemberID = "i-755e8e4e-c718-4fc0-850b-7ede73b81b57"
	kafkaStable   = "\x00\x03\x00\bconsumer\x00\x00\x00\x01\x00\x05range\x00&" + kafkaMemberID +
		"\x00\x00\x01\xa2\xae.\x96\xad\x00\x00\x00\x01\x00&" + kafkaMemberID +
		"\x00\x01i\x00\x02cl\x00\n/127.0.0.1\x00\x00\a\xd0\x00\x00'\x10\x00\x00\x00\x01a\x00\x00\x00\x01A"
	kafkaEmpty = "\x00\x03\x00\bconsumer\x00\x00\x00\x03\xff\xff\xff\xff\x00\x00\x01\xa2\xae.\x96\xea\x00\x00\x00\x00"
)

func (h harness) load(value []byte) {
	h.Log = []coord.Entry{{Key: []byte("\x00\x02\x00\x01g"), Value: value, ProducerID: -1}}
	h.Reload()
}

func TestRecordsAreWrittenAsKafkaWritesThem(t *testing.T) {
	for _, want := range []string{kafkaStable, kafkaEmpty} {
		h := newHarness(t, quiet)
		h.load([]byte(want))
		clear(h.Log[0].Value) // an entry's bytes are only lent
		h.Do(h.Machine.store)
		if got := h.Log[1]; string(got.Key) != string(h.Log[0].Key) || string(got.Value) != want {
			t.Errorf("wrote %q = %q, want %q", got.Key, got.Value, want)
		}
	}
}

func TestEveryVersionOfTheRecordLoads(t *testing.T) {
	var v kmsg.GroupMetadataValue
	if err := v.ReadFrom([]byte(kafkaStable)); err != nil {
		t.Fatal(err)
	}
	for v.Version = range int16(newestReadVersion + 1) {
		h := newHarness(t, quiet)
		h.load(v.AppendTo(nil))
		m, timeout := h.Machine.members[kafkaMemberID], 2*time.Second
		if v.Version == 0 {
			timeout = m.sessionTimeout
		}
		if h.Machine.state != stable || h.Machine.leader != m || string(m.assignment) != "A" ||
			m.rebalanceTimeout != timeout || h.Machine.since.IsZero() != (v.Version < 2) ||
			(m.instanceID == nil) != (v.Version < 3) {
			t.Errorf("version %d loaded as %+v", v.Version, h.Machine.Export())
		}
	}
}

func TestAnUnreadableRecordIsAnError(t *testing.T) {
	newer := kmsg.GroupMetadataValue{Version: newestReadVersion + 1}
	for _, value := range [][]byte{{}, []byte(kafkaStable[:60]), newer.AppendTo(nil)} {
		if err := New("g", quiet).Replay(coord.Entry{Value: value}); err == nil {
			t.Errorf("%q was loaded", value)
		}
	}
}

func TestAGroupsOwnWriteKeepsWhatTheRecordLacks(t *testing.T) {
	h, req := newHarness(t, quiet, noDelay), firstJoin(nil)
	req.Protocols = append(req.Protocols, kmsg.JoinGroupRequestProtocol{Name: "sticky"})
	h.syncAlone(wantJoin(t, h.join("a", req), nil), 1)
	req.Protocols = req.Protocols[1:]
	if resp, refused := h.join("b", req).Value(); refused {
		t.Fatalf("a member with the second protocol got %s", codeName(resp.ErrorCode))
	}
	h.Reload()
	wantJoin(t, h.join("b", req), kerr.InconsistentGroupProtocol)
}

func TestAGroupThatSubscribesToTooManyTopicsMayReadAny(t *testing.T) {
	var subscription kmsg.ConsumerMemberMetadata
	for i := range maxTopics + 1 {
		subscription.Topics = append(subscription.Topics, strconv.Itoa(i))
	}
	g := New("g", quiet)
	g.load(kmsg.GroupMetadataValue{
		ProtocolType: "consumer", Members: []kmsg.GroupMetadataValueMember{{Subscription: subscription.AppendTo(nil)}},
	})
	if _, known := g.Subscribes("t"); known || len(g.topics.names) > 0 {
		t.Errorf("%d names are kept", len(g.topics.names))
	}
}

func FuzzSubscriptionsAreReadAsKmsgReadsThem(f *testing.F) {
	f.Add([]byte{})
	f.Add([]byte("\x00\x00\x7f\xff\xff\xff"))
	f.Add((&kmsg.ConsumerMemberMetadata{Version: 3, Topics: []string{"t", "u"}}).AppendTo(nil))
	f.Fuzz(func(t *testing.T, metadata []byte) {
		g := New("g", quiet)
		g.load(kmsg.GroupMetadataValue{
			ProtocolType: "consumer", Members: []kmsg.GroupMetadataValueMember{{Subscription: metadata}},
		})
		yes, known := g.Subscribes("t")
		var want kmsg.ConsumerMemberMetadata
		if want.ReadFrom(metadata) != nil || want.Version < 0 || len(want.Topics) == 0 {
			return
		}
		if !known || yes != slices.Contains(want.Topics, "t") {
			t.Fatalf("subscribed=%t known=%t for the topics %q", yes, known, want.Topics)
		}
	})
}
