package differential_test

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func init() {
	single.script("produce", produceScript)
	single.script("batches", batchesScript)
	single.script("codecs", codecsScript)
	single.script("sequences", sequencesScript)
}

const firstProduce, lastProduce int16 = 3, 13

var codecs = []kgo.CompressionCodec{kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()}

// wrongPlace is a partition that does not exist.
type wrongPlace struct {
	label     string
	topic     topic
	partition int32
}

func (c *client) wrongPlaces(t topic) []wrongPlace {
	return []wrongPlace{
		{"unknown topic", c.unknownTopic(), 0},
		{"empty name", topic{}, 0},
		{"illegal name", topic{c.name("a b"), c.unknownTopic().id}, 0},
		{"long name", topic{c.name(strings.Repeat("x", 250)), c.unknownTopic().id}, 0},
		{"unknown partition", t, 99},
		{"negative partition", t, -1},
	}
}

func (c *client) existingTopic(name string) topic {
	return topic{name, peek[kmsg.MetadataResponse](c, 12, metadata(name)).Topics[0].TopicID}
}

func produceScript(c *client) {
	t, one := c.createTopic("t", 2), seal(batchOf("a"))
	each := func(label string, request *kmsg.ProduceRequest) {
		c.sendEach(label, firstProduce, lastProduce, request)
	}
	c.sendEach("before batches", 0, 2, produce(t, 0, one))
	each("ordinary", produce(t, 0, seal(batchOf("a", "b"))))
	for _, wrong := range c.wrongPlaces(t) {
		each(wrong.label, produce(wrong.topic, wrong.partition, one))
	}
	each("internal topic", produce(c.existingTopic("__consumer_offsets"), 0, one))
	for _, acks := range []int16{1, 2, -2} {
		request := produce(t, 0, one)
		request.Acks, request.Topics = acks, append(request.Topics, produce(c.unknownTopic(), 0, one).Topics...)
		each(fmt.Sprint("acks ", acks), request)
	}
	for _, timeout := range []int32{0, -1} {
		request := produce(t, 0, one)
		request.TimeoutMillis = timeout
		each(fmt.Sprint("timeout ", timeout), request)
	}
	request := produce(t, 0, one)
	request.TransactionID = new(c.name("unused"))
	each("transactional id with a plain batch", request)
	each("no topics", &kmsg.ProduceRequest{Acks: 1})
	each("no partitions", &kmsg.ProduceRequest{Acks: 1, Topics: []kmsg.ProduceRequestTopic{{Topic: t.name, TopicID: t.id}}})
	each("empty records", produce(t, 0, []byte{})) // Kafka never answers null ones

	for version := firstProduce; version <= lastProduce; version++ {
		for _, partition := range []int32{0, 99} {
			request := produce(t, partition, one)
			request.Acks = 0
			c.start("acks 0", version, request)
			c.send(fmt.Sprint("after acks 0 to ", partition), 7, listOffsets(t, 0, -1))
		}
	}

	request = produce(t, 0, one)
	request.Topics = slices.Concat(request.Topics, produce(t, 1, one).Topics)
	each("topic twice", request)
	request = produce(t, 1, one)
	request.Topics[0].Partitions = append(request.Topics[0].Partitions, produce(t, 1, seal(batchOf("b", "c"))).Topics[0].Partitions...)
	c.send("partition twice", 9, request)
	c.send("partition twice", 7, listOffsets(t, 1, -1))
}

type namedBatch struct {
	label   string
	records []byte
}

// oddBatches are wrong, or right in an unusual way.
func oddBatches(wrap func(kmsg.RecordBatch) kmsg.RecordBatch) []namedBatch {
	changed := func(label string, change func(*kmsg.RecordBatch)) namedBatch {
		b := batchOf("a", "b")
		change(&b)
		return namedBatch{label, seal(wrap(b))}
	}
	of := func(label string, records ...kmsg.Record) namedBatch {
		return namedBatch{label, seal(wrap(batchOfRecords(records...)))}
	}
	good, key := seal(wrap(batchOf("a", "b"))), []byte("k")
	patched := func(label string, at int, patch ...byte) namedBatch {
		raw := slices.Clone(good)
		copy(raw[at:], patch)
		return namedBatch{label, raw}
	}
	const year = int64(365 * 24 * time.Hour / time.Millisecond)
	return []namedBatch{
		{"good", good},
		{"two batches", slices.Concat(good, good)},
		{"a batch and a half", slices.Concat(good, good[:30])},
		{"a batch and three bytes", slices.Concat(good, good[:3])},
		{"cut off", good[:len(good)-1]},
		{"five bytes", good[:5]},
		patched("wrong checksum", checksumEnd-4, 1, 2, 3, 4),
		patched("length 0", lengthEnd-4, 0, 0, 0, 0),
		patched("length 20", lengthEnd-4, 0, 0, 0, 20),
		patched("negative length", lengthEnd-4, 0xff, 0xff, 0xff, 0xff),
		patched("huge length", lengthEnd-4, binary.BigEndian.AppendUint32(nil, 1<<30)...),
		changed("magic 0", func(b *kmsg.RecordBatch) { b.Magic = 0 }),
		changed("magic 1", func(b *kmsg.RecordBatch) { b.Magic = 1 }),
		changed("magic 3", func(b *kmsg.RecordBatch) { b.Magic = 3 }),
		changed("magic -1", func(b *kmsg.RecordBatch) { b.Magic = -1 }),
		changed("base offset 5", func(b *kmsg.RecordBatch) { b.FirstOffset = 5 }),
		changed("leader epoch 7", func(b *kmsg.RecordBatch) { b.PartitionLeaderEpoch = 7 }),
		changed("count 0", func(b *kmsg.RecordBatch) { b.NumRecords = 0 }),
		changed("count -1", func(b *kmsg.RecordBatch) { b.NumRecords = -1 }),
		changed("count too low", func(b *kmsg.RecordBatch) { b.NumRecords, b.LastOffsetDelta = 1, 0 }),
		changed("count too high", func(b *kmsg.RecordBatch) { b.NumRecords, b.LastOffsetDelta = 3, 2 }),
		changed("last delta too high", func(b *kmsg.RecordBatch) { b.LastOffsetDelta = 9 }),
		changed("last delta negative", func(b *kmsg.RecordBatch) { b.LastOffsetDelta = -1 }),
		changed("record cut off", func(b *kmsg.RecordBatch) { b.Records = b.Records[:len(b.Records)-2] }),
		changed("byte after the records", func(b *kmsg.RecordBatch) { b.Records = append(b.Records, 0) }),
		changed("control", func(b *kmsg.RecordBatch) { b.Attributes = controlBit }),
		changed("transactional without an id", func(b *kmsg.RecordBatch) { b.Attributes = transactionalBit }),
		changed("log append time", func(b *kmsg.RecordBatch) { b.Attributes = logAppendTimeBit }),
		changed("unused attribute", func(b *kmsg.RecordBatch) { b.Attributes = 0x100 }),
		changed("unknown codec", func(b *kmsg.RecordBatch) { b.Attributes = 7 }),
		changed("no max timestamp", func(b *kmsg.RecordBatch) { b.MaxTimestamp = -1 }),
		changed("late max timestamp", func(b *kmsg.RecordBatch) { b.MaxTimestamp += 1000 }),
		changed("no timestamp", func(b *kmsg.RecordBatch) { *b = batchOf("a"); b.FirstTimestamp, b.MaxTimestamp = -1, -1 }),
		changed("negative timestamp", func(b *kmsg.RecordBatch) { b.FirstTimestamp, b.MaxTimestamp = -9, -8 }),
		changed("negative sequence", func(b *kmsg.RecordBatch) { *b = idempotent(*b, 1<<40, 0, -1) }),
		changed("producer epoch -2", func(b *kmsg.RecordBatch) { *b = idempotent(*b, 1<<40, -2, 0) }),
		changed("sequence without a producer", func(b *kmsg.RecordBatch) { b.FirstSequence = 4 }),
		of("no records"),
		of("null key and value", kmsg.Record{}),
		of("empty key and value", kmsg.Record{Key: []byte{}, Value: []byte{}}),
		of("headers", kmsg.Record{Key: key, Headers: []kmsg.Header{{Key: "h"}, {Key: "", Value: []byte{}}}}),
		of("offset gap", kmsg.Record{Key: key}, kmsg.Record{Key: key, OffsetDelta: 5}),
		of("timestamps out of order", kmsg.Record{Key: key, TimestampDelta64: 9}, kmsg.Record{Key: key, OffsetDelta: 1}),
		of("next year", kmsg.Record{Key: key}, kmsg.Record{Key: key, OffsetDelta: 1, TimestampDelta64: year}),
		of("a day ago", kmsg.Record{Key: key, TimestampDelta64: -year / 365}, kmsg.Record{OffsetDelta: 1}),
		of("2000 bytes", kmsg.Record{Key: key, Value: make([]byte, 2000)}),
	}
}

// batchesScript gives each batch a partition of its own, so that one difference does not shift the offsets of others.
func batchesScript(c *client) {
	plain := oddBatches(func(b kmsg.RecordBatch) kmsg.RecordBatch { return b })
	zipped := oddBatches(func(b kmsg.RecordBatch) kmsg.RecordBatch { return compressed(b, codecs[0]) })
	for _, run := range []struct {
		name     string
		batches  []namedBatch
		settings []string
	}{
		{"plain", plain, nil},
		{"gzip", zipped, nil},
		{"strict", plain, []string{"cleanup.policy=compact", "max.message.bytes=1000", "message.timestamp.before.max.ms=36000000"}},
		{"stamped", plain, []string{"message.timestamp.type=LogAppendTime"}},
	} {
		t := c.createTopic(run.name, len(run.batches), run.settings...)
		for i, b := range run.batches {
			label := run.name + " " + b.label
			c.send(label, between(c, 8, lastProduce), produce(t, int32(i), b.records))
			c.send(label, 12, fetch(t, int32(i), 0))
		}
	}
	t := c.createTopic("large", 1, "segment.bytes=1048576", "max.message.bytes=2000000")
	c.send("larger than a segment", 9, produce(t, 0, seal(batchOfRecords(kmsg.Record{Value: make([]byte, 1<<20)}))))
	keyless := c.createTopic("keyless", 1, "cleanup.policy=compact")
	c.sendEach("keyless", firstProduce, lastProduce, produce(keyless, 0, seal(batchOfRecords(kmsg.Record{}))))
}

func codecsScript(c *client) {
	for _, stored := range []string{"producer", "uncompressed", "gzip", "snappy", "lz4", "zstd"} {
		t := c.createTopic(stored, 1, "compression.type="+stored)
		c.send("plain to "+stored, 9, produce(t, 0, seal(batchOf("a", "b"))))
		for n, codec := range codecs {
			c.sendEach(fmt.Sprintf("codec %d to %s", n+1, stored), 6, 7, produce(t, 0, seal(compressed(batchOf("a", "b"), codec))))
		}
		c.sendEach("stored as "+stored, 9, 10, fetch(t, 0, 0))
	}
	t := c.createTopic("garbled", 1, "max.decompressed.message.bytes=1000")
	for n, codec := range codecs {
		b := batchOf("a", "b")
		b.Attributes = int16(n + 1)
		c.send(fmt.Sprint("not in codec ", n+1), 9, produce(t, 0, seal(b)))
		b = compressed(batchOfRecords(kmsg.Record{Value: make([]byte, 2000)}), codec)
		c.send(fmt.Sprint("large record in codec ", n+1), 9, produce(t, 0, seal(b)))
	}
}

func (c *client) newProducerID() int64 {
	return ask[kmsg.InitProducerIDResponse](c, "new producer", 4, kmsg.NewPtrInitProducerIDRequest()).ProducerID
}

func sequencesScript(c *client) {
	t := c.createTopic("t", int(lastProduce)+1)
	for version := firstProduce; version <= lastProduce; version++ {
		id := c.newProducerID()
		send := func(label string, epoch int16, sequence int32, values ...string) {
			c.send(label, version, produce(t, int32(version), seal(idempotent(batchOf(values...), id, epoch, sequence))))
		}
		send("first", 0, 0, "a", "b")
		send("retry", 0, 0, "a", "b")
		send("retry of another length", 0, 0, "a")
		send("gap", 0, 3, "c")
		for sequence := range int32(5) {
			send("next", 0, 2+sequence, "c")
		}
		send("retry of the fifth last", 0, 2, "c")
		send("retry of the sixth last", 0, 0, "a", "b")
		send("new epoch in mid-sequence", 1, 7, "d")
		send("new epoch", 2, 0, "d")
		send("old epoch", 0, 7, "e")
		id = c.newProducerID()
		send("unknown producer in mid-sequence", 3, math.MaxInt32-1, "f")
		send("across the wrap", 3, math.MaxInt32, "g", "h")
		send("after the wrap", 3, 1, "i")
		c.send("stored", 12, fetch(t, int32(version), 0))
	}
	c.send("empty log in mid-sequence", 9, produce(t, 0, seal(idempotent(batchOf("a"), c.newProducerID(), 0, 5))))
	stamped, id := c.createTopic("stamped", 1, "message.timestamp.type=LogAppendTime"), c.newProducerID()
	c.sendEach("stamped retry", 8, 9, produce(stamped, 0, seal(idempotent(batchOf("a"), id, 0, 0))))
	c.send("forget", 2, deleteRecords(stamped, 0, -1))
	c.send("retry of a deleted batch", 9, produce(stamped, 0, seal(idempotent(batchOf("a"), id, 0, 0))))
	c.send("gap after a deleted batch", 9, produce(stamped, 0, seal(idempotent(batchOf("a"), id, 0, 5))))
}
