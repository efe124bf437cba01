package meta_test

import (
	"bytes"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/meta/record"
	"github.com/klamm-io/klamm/internal/uuid"
)

type failer interface {
	Helper()
	Fatal(args ...any)
}

func encode(t failer, records ...*record.Record) []byte {
	t.Helper()
	batch, err := record.Encode(records)
	if err != nil {
		t.Fatal(err)
	}
	return batch
}

func snapshot(t failer, image *meta.Image) []byte {
	t.Helper()
	data, err := image.Snapshot()
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func replay(t failer, base *meta.Image, batches ...[]byte) *meta.Delta {
	t.Helper()
	builder := meta.NewBuilder(base)
	for i, batch := range batches {
		if err := builder.Apply(base.Index+uint64(i)+1, batch); err != nil {
			t.Fatal(err)
		}
	}
	return builder.Delta()
}

// describe prints all that an image shows through its methods, without going through a snapshot.
func describe(image *meta.Image) string {
	text := fmt.Appendln(nil, image.ClusterID, image.NextProducerID, image.TopicCount(), image.PartitionCount())
	text = fmt.Appendln(text, image.RemovedTopics(), image.BrokerConfig(meta.AllBrokers))
	text = fmt.Appendln(text, image.Level, image.LastBrokerEpoch, image.Controllers())
	for _, broker := range image.Brokers() {
		text = fmt.Appendln(text, *broker, image.BrokerConfig(broker.ID))
	}
	for topic := range image.Topics() {
		text = fmt.Appendln(text, *topic, image.TopicByID(topic.ID) == topic)
	}
	for _, name := range names {
		existing, _ := image.Collision(name)
		text = fmt.Appendln(text, existing)
	}
	return string(text)
}

var (
	names    = []string{"a", "b", "c.d", "c_d", "e_"}
	brokerID = rapid.Int32Range(1, 2)
	settings = rapid.MapOfN(rapid.SampledFrom(names), rapid.SampledFrom(names), 0, 3)
)

func partitionsOn(broker int32, count int) []meta.Partition {
	return slices.Repeat([]meta.Partition{{Leader: broker, Replicas: []int32{broker}, ISR: []int32{broker}}}, count)
}

// drawChange returns records that are valid after image.
func drawChange(t *rapid.T, image *meta.Image) []*record.Record {
	step, broker := int64(image.Index)+1, brokerID.Draw(t, "broker")
	name := rapid.SampledFrom(names).Draw(t, "name")
	topic := image.Topic(name)
	_, collides := image.Collision(name)
	partitions := partitionsOn(broker, rapid.IntRange(1, 3).Draw(t, "partitions"))
	switch action := rapid.IntRange(0, 9).Draw(t, "action"); {
	case action == 0:
		run := &meta.Broker{ID: broker, Epoch: step, Rack: name, Endpoints: []meta.Endpoint{{Listener: "L", Host: name}}}
		event := record.SoleReplicas_Event(rapid.Int32Range(1, 4).Draw(t, "event"))
		return []*record.Record{meta.SetBroker(run), meta.ChangeSoleReplicas(broker, event), meta.RemoveController(broker)}
	case action == 5:
		level := image.Level + 1
		return []*record.Record{
			meta.RemoveBroker(broker), meta.SetController(broker, meta.Levels{Max: level}), meta.RaiseLevel(level),
		}
	case action == 1:
		scope := rapid.SampledFrom([]int32{meta.AllBrokers, broker}).Draw(t, "scope")
		return []*record.Record{meta.ConfigureBroker(scope, settings.Draw(t, "settings"))}
	case action == 2 || topic == nil && collides:
		return []*record.Record{meta.ReserveProducerIDs(image.NextProducerID + 10)}
	case topic == nil:
		id := uuid.UUID{0: byte(step % 2), 15: byte(step)}
		return meta.CreateTopic(&meta.Topic{ID: id, Name: name, Partitions: partitions, Config: settings.Draw(t, "settings")})
	case action == 3:
		return []*record.Record{meta.ConfigureTopic(topic.ID, settings.Draw(t, "settings"))}
	case action == 4:
		return []*record.Record{meta.RemoveTopic(topic.ID)}
	case action <= 7:
		state := meta.Partition{Epoch: int32(step), Replicas: []int32{1, 2}, ELR: []int32{broker}, Offline: []int32{broker}}
		last := meta.Change{Index: int32(len(topic.Partitions) - 1), State: state}
		return []*record.Record{meta.ChangePartitions(topic.ID, last)}
	}
	return []*record.Record{meta.AddPartitions(topic.ID, partitions)}
}

// drawLog returns a log, and the images from before its first batch to after its last.
func drawLog(t *rapid.T) (log [][]byte, images []*meta.Image) {
	log = [][]byte{encode(t, meta.FoundCluster("c"))}
	images = []*meta.Image{{}, replay(t, &meta.Image{}, log[0]).Image}
	for range rapid.IntRange(0, 40).Draw(t, "length") {
		last := images[len(images)-1]
		before := describe(last)
		batch := encode(t, drawChange(t, last)...)
		log, images = append(log, batch), append(images, replay(t, last, batch).Image)
		if after := describe(last); after != before {
			t.Fatalf("replay changed an earlier image from\n%s\nto\n%s", before, after)
		}
	}
	return log, images
}

func TestSnapshotPlusSuffixEqualsReplay(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		log, images := drawLog(t)
		cut := rapid.IntRange(0, len(log)).Draw(t, "cut")
		want := images[len(log)]
		restored := replay(t, &meta.Image{}, snapshot(t, images[cut])).Image
		for _, got := range []*meta.Image{replay(t, restored, log[cut:]...).Image, replay(t, &meta.Image{}, log...).Image} {
			if describe(got) != describe(want) {
				t.Fatalf("got\n%s\nwant\n%s", describe(got), describe(want))
			}
			if !bytes.Equal(snapshot(t, got), snapshot(t, want)) {
				t.Fatal("equal images have different snapshots")
			}
		}
	})
}

func TestDeltasLeadFromOneImageToTheOther(t *testing.T) {
	byName := func(image *meta.Image) map[string]string {
		topics := map[string]string{}
		for topic := range image.Topics() {
			topics[topic.Name] = fmt.Sprint(*topic)
		}
		return topics
	}
	rapid.Check(t, func(t *rapid.T) {
		log, images := drawLog(t)
		cut := rapid.IntRange(0, len(log)).Draw(t, "cut")
		before, after := images[cut], images[len(log)]
		for _, delta := range []*meta.Delta{replay(t, before, log[cut:]...), meta.Diff(before, after)} {
			topics := byName(before)
			for _, topic := range delta.Removed {
				if before.TopicByID(topic.ID) != topic || after.TopicByID(topic.ID) != nil {
					t.Fatalf("%v is listed as removed", *topic)
				}
				delete(topics, topic.Name)
			}
			for _, topic := range delta.Changed {
				topics[topic.Name] = fmt.Sprint(*topic)
			}
			if !maps.Equal(topics, byName(after)) {
				t.Fatalf("the delta leads to %v, want %v", topics, byName(after))
			}
		}
	})
}

func TestARestartTouchesOnlyTheBrokersSoleReplicas(t *testing.T) {
	mixed := &meta.Topic{ID: uuid.UUID{1}, Name: "mixed", Partitions: append(partitionsOn(1, 2500), partitionsOn(2, 1)...)}
	other := &meta.Topic{ID: uuid.UUID{2}, Name: "other", Partitions: partitionsOn(2, 1)}
	before := replay(t, &meta.Image{}, encode(t, meta.CreateTopic(mixed)...), encode(t, meta.CreateTopic(other)...)).Image
	delta := replay(t, before, encode(t, meta.ChangeSoleReplicas(1, record.SoleReplicas_RESTARTED_UNCLEAN),
		meta.ChangeSoleReplicas(1, record.SoleReplicas_UNFENCED)))
	for i := range 2500 {
		mixed.Partitions[i].LeaderEpoch, mixed.Partitions[i].Epoch = 2, 2
	}
	if !reflect.DeepEqual(delta.Changed, []*meta.Topic{mixed}) {
		t.Error("want broker 1's partitions at epoch 2, and nothing else changed")
	}
	if delta.Image.Topic("other") != before.Topic("other") {
		t.Error("an untouched topic was copied")
	}
}

func TestOnlyTheLatestRemovalsAreRemembered(t *testing.T) {
	ids := make([]uuid.UUID, meta.MaxRemovedTopics+2)
	removed := &record.RemovedTopics{}
	for i := range ids {
		ids[i] = uuid.UUID{byte(i), byte(i >> 8), byte(i >> 16)}
		removed.Ids = append(removed.Ids, ids[i][:])
	}
	batch := encode(t, &record.Record{Type: &record.Record_RemovedTopics{RemovedTopics: removed}})
	image := replay(t, &meta.Image{}, batch).Image
	if got := image.RemovedTopics(); !slices.Equal(got, ids[2:]) {
		t.Errorf("%d removals are remembered, starting with %s; want all but the first two", len(got), got[0])
	}
}

func TestLookupsDoNotAllocate(t *testing.T) {
	topic := &meta.Topic{ID: uuid.UUID{1}, Name: "orders", Partitions: partitionsOn(1, 1)}
	image := replay(t, &meta.Image{}, encode(t, meta.CreateTopic(topic)...)).Image
	name := []byte("orders")
	allocations := testing.AllocsPerRun(10, func() {
		if image.TopicByID(topic.ID) == nil || image.Topic(string(name)) == nil {
			t.Fatal("the topic was not found")
		}
	})
	if allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}
