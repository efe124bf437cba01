package meta_test

import (
	"bytes"
	"encoding/hex"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"

	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/meta/record"
	"github.com/klamm-io/klamm/internal/uuid"
)

// everyRecord has one record of each type.
func everyRecord() []*record.Record {
	kept := &meta.Topic{ID: uuid.UUID{1}, Name: "a.b", Partitions: partitionsOn(1, 2), Config: map[string]string{"k": "v"}}
	gone := &meta.Topic{ID: uuid.UUID{2}, Name: "gone", Partitions: partitionsOn(1, 1)}
	records := []*record.Record{
		meta.FoundCluster("c"),
		meta.RaiseLevel(1),
		meta.SetBroker(&meta.Broker{
			ID: 1, Epoch: 7, Rack: "r", Endpoints: []meta.Endpoint{{Listener: "L", Host: "h", Port: 9}},
			Incarnation: uuid.UUID{4}, PeerListener: "L", Directories: []uuid.UUID{{5}}, Levels: meta.Levels{Min: 1, Max: 2},
			Fenced: true, Stopping: true, Cordoned: true, CatchUp: 6,
		}),
		meta.RemoveBroker(2),
		{Type: &record.Record_BrokerEpochs{BrokerEpochs: &record.BrokerEpochs{Last: 8}}},
		meta.SetController(3, meta.Levels{Min: 1, Max: 2}),
		meta.RemoveController(4),
		meta.ConfigureBroker(meta.AllBrokers, map[string]string{"y": "2", "x": "1"}),
		meta.ReserveProducerIDs(1000),
		{Type: &record.Record_RemovedTopics{RemovedTopics: &record.RemovedTopics{Ids: [][]byte{bytes.Repeat([]byte{3}, 16)}}}},
	}
	records = append(append(records, meta.CreateTopic(kept)...), meta.CreateTopic(gone)...)
	moving := meta.Partition{
		Leader: 1, LeaderEpoch: 2, Epoch: 3, MinISR: 4, Replicas: []int32{1, 2, 3, 4, 5}, ISR: []int32{1},
		ELR: []int32{2}, LastKnownELR: []int32{3}, Adding: []int32{4}, Removing: []int32{5}, Offline: []int32{3},
	}
	return append(records, meta.RemoveTopic(gone.ID), meta.ChangePartitions(kept.ID, meta.Change{Index: 1, State: moving}),
		meta.ChangeSoleReplicas(1, record.SoleReplicas_FENCED))
}

// version1 is everyRecord as the first release wrote it. It must stay readable.
const version1 = "" +
	"080112050a030a01631205820102080112481246080110071a017222080a014c12016818092a014c321004000000000000000000000000" +
	"0000003a1005000000000000000000000000000000420408011002480150015801600612046202080212046a020808120a720808031204" +
	"0801100212047a020804121d3a1b08ffffffffffffffffff0112060a017812013112060a01791201321205420308e807121452120a1003" +
	"03030303030303030303030303030312191a170a10010000000000000000000000000000001203612e621220221e0a1001000000000000" +
	"000000000000000000120a080210012201012a0101121c2a1a0a100100000000000000000000000000000012060a016b120176121a1a18" +
	"0a10020000000000000000000000000000001204676f6e651220221e0a1002000000000000000000000000000000120a08011001220101" +
	"2a0101121432120a1002000000000000000000000000000000123b5a390a10010000000000000000000000000000001225080110011802" +
	"220501020304052a0101300338044201024a01035201045a0105620103680112064a0408011002"

func TestVersion1IsFrozen(t *testing.T) {
	if got := hex.EncodeToString(encode(t, everyRecord()...)); got != version1 {
		t.Fatalf("the records now encode as %s", got)
	}
}

func TestText(t *testing.T) {
	datadriven.RunTest(t, "testdata/text.txt", func(t *testing.T, _ *datadriven.TestData) string {
		lines, err := meta.Text(encode(t, everyRecord()...))
		if err != nil {
			t.Fatal(err)
		}
		return strings.Join(lines, "\n")
	})
}

func TestBadBatchesStopReplay(t *testing.T) {
	id, other := uuid.UUID{1}, uuid.UUID{9}
	run := func(count uint32) []byte {
		runs := &record.Partitions{TopicId: id[:], Runs: []*record.PartitionRun{{Count: count}}}
		return encode(t, &record.Record{Type: &record.Record_Partitions{Partitions: runs}})
	}
	base := replay(t, &meta.Image{}, encode(t, everyRecord()...)).Image
	for want, batch := range map[string][]byte{
		"not a batch":                       {0xff},
		"no version":                        {},
		"version 2 is from a later release": {0x08, 2},
		"type is unknown":                   {0x08, 1, 0x12, 3, 0xfa, 0x07, 0}, // a record with only field 127
		"founded again":                     encode(t, meta.FoundCluster("d")),
		"epoch 6 after 7":                   encode(t, meta.SetBroker(&meta.Broker{ID: 1, Epoch: 6})),
		"version is 1 after 1":              encode(t, meta.RaiseLevel(1)),
		"not 2 up to 3":                     encode(t, meta.ChangePartitions(id, meta.Change{Index: 2})),
		"not -1 up to 0":                    encode(t, meta.ChangePartitions(id, meta.Change{Index: -1})),
		"event 9 is unknown":                encode(t, meta.ChangeSoleReplicas(1, 9)),
		"is 999 after 1000":                 encode(t, meta.ReserveProducerIDs(999)),
		`"a.b" or its id`:                   encode(t, meta.CreateTopic(&meta.Topic{ID: other, Name: "a.b"})...),
		`"new" or its id`:                   encode(t, meta.CreateTopic(&meta.Topic{ID: id, Name: "new"})...),
		"no topic has id":                   encode(t, meta.RemoveTopic(other)),
		"has 0 bytes":                       encode(t, &record.Record{Type: &record.Record_Topic{Topic: &record.Topic{}}}),
		"run of 0 partitions":               run(0),
		"run of 1001 partitions":            run(1001),
	} {
		if err := meta.NewBuilder(base).Apply(5, batch); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestUnknownFieldsAreSkipped(t *testing.T) {
	batch := []byte{0x08, 1, 0x12, 8, 0x0a, 6, 0x0a, 1, 'c', 0xf8, 0x07, 1} // cluster "c", with field 127
	if got := replay(t, &meta.Image{}, batch).Image.ClusterID; got != "c" {
		t.Errorf("the cluster id is %q", got)
	}
}

func FuzzReplay(f *testing.F) {
	f.Add(encode(f, everyRecord()...))
	f.Add(encode(f, meta.FoundCluster("c")))
	f.Add(encode(f, append([]*record.Record{meta.RaiseLevel(3)}, securityRecords()...)...))
	f.Fuzz(func(t *testing.T, batch []byte) {
		builder := meta.NewBuilder(&meta.Image{})
		// A long batch can stand for millions of partitions.
		if len(batch) > 2048 || builder.Apply(1, batch) != nil {
			return
		}
		if _, err := meta.Text(batch); err != nil {
			t.Fatal(err)
		}
		first := snapshot(t, builder.Image())
		if second := snapshot(t, replay(t, &meta.Image{}, first).Image); !bytes.Equal(first, second) {
			t.Fatalf("snapshot %x restores as %x", first, second)
		}
	})
}
