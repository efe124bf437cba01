package differential_test

import (
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func init() { single.random("random-log", randomLogScript) }

// randomLogScript writes, reads, trims, grows, configures and replaces two topics. Its numbers are small, so that they
// often hit an edge. What it knows of sequences and ids it learns from replies, which are alike or have been reported.
func randomLogScript(c *client) {
	topics := []topic{c.createTopic("a", 2), c.createTopic("b", 1)}
	producers := []int64{c.newProducerID(), c.newProducerID()}
	sequences := map[string]int32{}
	for step := range *steps {
		which, label := c.rand.IntN(len(topics)), fmt.Sprint("step ", step)
		t, partition := topics[which], pick[int32](c, 0, 0, 0, 0, 1, 1, 2)
		switch c.rand.IntN(20) {
		default:
			b := randomBatch(c)
			producer := c.rand.IntN(len(producers) + 1)
			place := fmt.Sprint(t.id, partition, producer)
			if producer < len(producers) {
				sequence := sequences[place]
				if sequence > 0 { // a first batch that is refused is a case of its own
					sequence = max(0, sequence+pick[int32](c, 0, 0, 0, 0, -1, -b.NumRecords, 1))
				}
				b = idempotent(b, producers[producer], 0, sequence)
			}
			reply := ask[kmsg.ProduceResponse](c, label, between(c, firstProduce, lastProduce), produce(t, partition, seal(b)))
			if reply.Topics[0].Partitions[0].ErrorCode == 0 {
				sequences[place] = max(sequences[place], b.FirstSequence+b.NumRecords)
			}
		case 0, 1, 2, 3:
			request := fetch(t, partition, between[int64](c, -1, 20))
			request.IsolationLevel, request.Topics[0].Partitions[0].PartitionMaxBytes = pick[int8](c, 0, 1), pick[int32](c, 1, 1<<20)
			c.send(label, between(c, firstFetch, lastFetch), request)
		case 4, 5, 6:
			timestamp := pick(c, pick[int64](c, 0, -1, -2, -4, -5, -6), past+between[int64](c, 0, 110)) // -3 differs after a trim
			c.send(label, between(c, 1, lastListOffsets), listOffsets(t, partition, timestamp))
		case 7:
			c.send(label, between[int16](c, 0, 2), deleteRecords(t, partition, between[int64](c, -1, 12)))
		case 8:
			c.send(label, between[int16](c, 2, 4), offsetForEpoch(t, partition, between[int32](c, -1, 1), between[int32](c, -1, 1)))
			c.send(label, between(c, 4, lastMetadata), metadata(t.name))
		case 9:
			edit := pick(c, set("compression.type", pick(c, "producer", "uncompressed", "gzip", "lz4")), unset("compression.type"),
				set("max.message.bytes", "10"), unset("max.message.bytes"), unset("max.message.bytes"), set("retention.ms", "x"))
			c.send(label, between[int16](c, 0, 1), alterIncrementally(topicResource, t.name, edit))
			c.send(label, between[int16](c, 1, 4), describeConfigs(topicResource, t.name, edit.Name))
		case 10:
			if c.rand.IntN(3) > 0 {
				c.send(label, between[int16](c, 0, 3), createPartitions(t.name, between[int32](c, 1, 3)))
			} else {
				c.send(label, between[int16](c, 1, 6), deleteTopics(t.name))
				c.send(label, between(c, firstFetch, lastFetch), fetch(t, 0, 0))
				topics[which] = c.create(topicOn(t.name, slices.Repeat([][]int32{{1}}, between(c, 1, 2))...))
			}
		}
	}
}

func randomBatch(c *client) kmsg.RecordBatch {
	records := make([]kmsg.Record, between(c, 1, 3))
	for i := range records {
		records[i] = kmsg.Record{
			OffsetDelta: int32(i), TimestampDelta64: between[int64](c, 0, 100),
			Key: pick(c, nil, []byte{}, []byte("key")), Value: pick(c, nil, []byte{}, []byte("value")),
		}
	}
	// As from a real producer, the first record's time is the batch's base.
	base := records[0].TimestampDelta64
	for i := range records {
		records[i].TimestampDelta64 -= base
	}
	b := batchOfRecords(records...)
	b.FirstTimestamp, b.MaxTimestamp = b.FirstTimestamp+base, b.MaxTimestamp+base
	if c.rand.IntN(2) == 0 {
		b = compressed(b, pick(c, codecs...))
	}
	return b
}
