package meta_test

import (
	"bytes"
	"encoding/hex"
	"strings"
	"testing"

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
		meta.RegisterBroker(&meta.Broker{
			ID: 1, Epoch: 7, Rack: "r", Endpoints: []meta.Endpoint{{Listener: "L", Host: "h", Port: 9}},
		}),
		meta.ConfigureBroker(meta.AllBrokers, map[string]string{"y": "2", "x": "1"}),
		meta.ReserveProducerIDs(1000),
		{Type: &record.Record_RemovedTopics{RemovedTopics: &record.RemovedTopics{Ids: [][]byte{bytes.Repeat([]byte{3}, 16)}}}},
	}
	records = append(append(records, meta.CreateTopic(kept)...), meta.CreateTopic(gone)...)
	return append(records, meta.RemoveTopic(gone.ID), meta.RenewLeader(1))
}

// version1 is everyRecord as the first release wrote it. It must stay readable.
const version1 = "" +
	"080112050a030a016312131211080110071a017222080a014c1201681809121d3a1b08ffffffffffffffffff0112060a01781201311206" +
	"0a01791201321205420308e807121452120a100303030303030303030303030303030312191a170a100100000000000000000000000000" +
	"00001203612e621220221e0a1001000000000000000000000000000000120a080210012201012a0101121c2a1a0a100100000000000000" +
	"000000000000000012060a016b120176121a1a180a10020000000000000000000000000000001204676f6e651220221e0a100200000000" +
	"0000000000000000000000120a080110012201012a0101121432120a100200000000000000000000000000000012044a020801"

func TestVersion1IsFrozen(t *testing.T) {
	if got := hex.EncodeToString(encode(t, everyRecord()...)); got != version1 {
		t.Fatalf("the records now encode as %s", got)
	}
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
		"epoch 7 after 7":                   encode(t, meta.RegisterBroker(&meta.Broker{ID: 1, Epoch: 7})),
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
	f.Fuzz(func(t *testing.T, batch []byte) {
		builder := meta.NewBuilder(&meta.Image{})
		// A long batch can stand for millions of partitions.
		if len(batch) > 2048 || builder.Apply(1, batch) != nil {
			return
		}
		first := snapshot(t, builder.Image())
		if second := snapshot(t, replay(t, &meta.Image{}, first).Image); !bytes.Equal(first, second) {
			t.Fatalf("snapshot %x restores as %x", first, second)
		}
	})
}
