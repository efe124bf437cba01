package apis_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/batch/batchtest"
	"github.com/klamm-io/klamm/internal/disk/memdisk"
)

func sequenced(epoch int16, sequence int32, texts ...string) []byte {
	b := values(texts...)
	b.ProducerID, b.ProducerEpoch, b.Sequence = 7, epoch, sequence
	return b.Bytes()
}

func compressed(codec batch.Codec, b batchtest.Batch) []byte {
	b.Codec = codec
	return b.Bytes()
}

func corrupted(records []byte) []byte {
	records = slices.Clone(records)
	records[len(records)-2] ^= 1
	return records
}

func TestAcks(t *testing.T) {
	c := start(t)
	events := c.create("events", 1)
	request := events.produce(0, values("a").Bytes())
	request.Acks = 0
	c.send(request)
	for i, acks := range []int16{1, -1} {
		request.Acks = acks
		result := c.produce(request, nil)
		equal(t, "offset, time and start", [3]int64{result.BaseOffset, result.LogAppendTime, result.LogStartOffset},
			[3]int64{int64(i + 1), -1, 0})
		equal(t, "message", result.ErrorMessage, nil)
	}
	request.Acks = 2
	c.produce(request, kerr.InvalidRequiredAcks)
	equal(t, "content", c.content(events), "a a a")

	request.Acks, request.Topics[0].Topic = 0, "unknown"
	c.send(request)
	c.expectClosed()
}

func TestRefusedBatchesWriteNothing(t *testing.T) {
	c := start(t, "klamm.batch.max.decompressed.bytes=2000000")
	events := c.create("events", 1, "max.message.bytes=100000", "max.decompressed.message.bytes=1000")
	good, transactional, future := values("a").Bytes(), values("a"), values("a")
	transactional.ProducerID, transactional.Transactional, future.Timestamp = 7, true, future.Timestamp+24*3600_000
	at := func(version int16, request *kmsg.ProduceRequest) *kmsg.ProduceRequest {
		request.Version = version
		return request
	}
	for _, refused := range []struct {
		request *kmsg.ProduceRequest
		code    error
	}{
		{events.produce(0, corrupted(good)), kerr.CorruptMessage},
		{events.produce(0, nil), kerr.InvalidRecord},
		{events.produce(0, slices.Concat(good, good)), kerr.InvalidRecord},
		{events.produce(0, filler(100_000).Bytes()), kerr.MessageTooLarge},
		{events.produce(0, compressed(batch.Zstd, filler(3<<20))), kerr.MessageTooLarge},
		{events.produce(0, compressed(batch.LZ4, filler(1000))), kerr.InvalidRecord},
		{events.produce(0, future.Bytes()), kerr.InvalidTimestamp},
		{events.produce(0, transactional.Bytes()), kerr.TransactionalIDAuthorizationFailed},
		{at(6, events.produce(0, compressed(batch.Zstd, values("a")))), kerr.UnsupportedCompressionType},
		{events.produce(1, good), kerr.UnknownTopicOrPartition},
		{events.produce(-1, good), kerr.UnknownTopicOrPartition},
		{topic{name: "unknown"}.produce(0, good), kerr.UnknownTopicOrPartition},
		{at(13, topic{id: [16]byte{1}}.produce(0, good)), kerr.UnknownTopicID},
	} {
		equal(t, "offset", c.produce(refused.request, refused.code).BaseOffset, -1)
	}
	equal(t, "first offset", c.put(events, 0, values("b")), 0)
	equal(t, "content", c.content(events), "b")
}

func TestAReplyBlamesALimitedNumberOfRecords(t *testing.T) {
	c := start(t)
	request := c.create("table", 1, "cleanup.policy=compact").produce(0, values(make([]string, 1000)...).Bytes())
	request.Topics[0].Partitions = slices.Repeat(request.Topics[0].Partitions, 30)
	for range 2 {
		blamed := 0
		for _, result := range ask[*kmsg.ProduceResponse](c, request).Topics[0].Partitions {
			wantCode(t, "records without keys", result.ErrorCode, kerr.InvalidRecord)
			blamed += len(result.ErrorRecords)
		}
		equal(t, "records blamed", blamed, 10_000)
	}
}

func TestEveryCodecUnderEveryCompressionType(t *testing.T) {
	c := start(t)
	large := strings.Repeat("x", 1<<20+1) // decompressed by a worker
	for _, setting := range []string{"producer", "uncompressed", "gzip", "snappy", "lz4", "zstd"} {
		events := c.create(setting, 1, "compression.type="+setting, "max.message.bytes=2000000")
		for codec := batch.None; codec <= batch.Zstd; codec++ {
			stored, forced := batch.ParseCodec(setting)
			if !forced {
				stored = codec
			}
			for _, text := range []string{"small", large} {
				offset := c.produce(events.produce(0, compressed(codec, values(text))), nil).BaseOffset
				record := c.records(c.fetch(events.fetch(offset))[0])[0]
				equal(t, setting+": codec", record.Codec, stored)
				equal(t, setting+": same value", string(record.Value) == text, true)
			}
		}
	}
}

func TestLogAppendTime(t *testing.T) {
	c := start(t)
	events, old, before := c.create("events", 1, "message.timestamp.type=LogAppendTime"), values("a"), time.Now()
	old.Timestamp, old.ProducerID = 1000, 7
	stamp := c.produce(events.produce(0, old.Bytes()), nil).LogAppendTime
	equal(t, "stamped now", before.UnixMilli() <= stamp && stamp <= time.Now().UnixMilli(), true)
	equal(t, "a retry's time", c.produce(events.produce(0, old.Bytes()), nil).LogAppendTime, stamp)
	equal(t, "stored time", c.records(c.fetch(events.fetch(0))[0])[0].Timestamp, stamp)
}

func TestIdempotence(t *testing.T) {
	c := start(t)
	events := c.create("events", 1)
	for sequence := range int32(6) {
		c.produce(events.produce(0, sequenced(1, 10+sequence, fmt.Sprint(sequence))), nil)
	}
	equal(t, "the fifth last again", c.produce(events.produce(0, sequenced(1, 11, "1")), nil).BaseOffset, 1)
	c.produce(events.produce(0, sequenced(1, 10, "0")), kerr.OutOfOrderSequenceNumber)
	c.produce(events.produce(0, sequenced(1, 17, "gap")), kerr.OutOfOrderSequenceNumber)
	c.produce(events.produce(0, sequenced(0, 16, "stale")), kerr.InvalidProducerEpoch)
	c.produce(events.produce(0, sequenced(2, 16, "midway")), kerr.OutOfOrderSequenceNumber)
	c.produce(events.produce(0, sequenced(2, 0, "6")), nil)
	equal(t, "content", c.content(events), "0 1 2 3 4 5 6")
}

func TestARefusedFirstBatchIsNotOvertaken(t *testing.T) {
	c := start(t)
	events := topic{name: "events"}
	first, second := events.produce(0, sequenced(0, 0, "a")), events.produce(0, sequenced(0, 1, "b"))
	c.produce(first, kerr.UnknownTopicOrPartition)
	c.create("events", 1)
	c.produce(second, kerr.OutOfOrderSequenceNumber)
	c.produce(first, nil)
	c.produce(second, nil)
	equal(t, "content", c.content(events), "a b")
}

// Both batches are admitted on the loop; the worker of a topic that recompresses then appends them one at a time.
func TestABatchAdmittedEarlyDoesNotOvertake(t *testing.T) {
	t.Parallel()
	files := memdisk.New()
	c := startOn(t, files)
	events := c.create("events", 1, "compression.type=uncompressed")
	var failed atomic.Bool
	files.Intercept(func(op memdisk.Op) error {
		if op.Kind == memdisk.Preallocate && strings.Contains(op.Path, "events-0") && !failed.Swap(true) {
			return syscall.ENOSPC
		}
		return nil
	})
	first, second := events.produce(0, sequenced(0, 0, "a")), events.produce(0, sequenced(0, 1, "b"))
	c.send(first, second)
	wantCode(t, "first", c.produced(first).ErrorCode, kerr.KafkaStorageError)
	wantCode(t, "second", c.produced(second).ErrorCode, kerr.OutOfOrderSequenceNumber)
	c.produce(first, nil)
	c.produce(second, nil)
	equal(t, "content", c.content(events), "a b")
}

func TestPipelinedRequestsAreAnsweredInOrder(t *testing.T) {
	c := start(t)
	topics := []topic{c.create("plain", 1), c.create("synced", 1, "flush.messages=1"), c.create("gz", 1, "compression.type=gzip")}
	var requests []kmsg.Request
	for i := range 450 {
		requests = append(requests, topics[i%3].produce(0, sequenced(0, int32(i/3), "a")))
		if i%100 == 99 {
			requests = append(requests, kmsg.NewPtrMetadataRequest(), topics[0].fetch(0))
		}
	}
	c.send(requests...)
	produced := int64(0)
	for _, request := range requests {
		switch response := c.receive(request).(type) {
		case *kmsg.ProduceResponse:
			equal(t, "offset", response.Topics[0].Partitions[0].BaseOffset, produced/3)
			produced++
		case *kmsg.FetchResponse:
			equal(t, "end seen by a fetch", response.Topics[0].Partitions[0].HighWatermark, (produced+2)/3)
		}
	}
}

func TestASyncedTopicWaitsForTheSync(t *testing.T) {
	t.Parallel()
	files := memdisk.New()
	c := startOn(t, files)
	events, gate := c.create("events", 1, "flush.messages=1"), make(chan struct{})
	open := sync.OnceFunc(func() { close(gate) })
	defer open()
	files.Intercept(func(op memdisk.Op) error {
		if op.Kind == memdisk.Sync && strings.Contains(op.Path, "events-0") && strings.HasSuffix(op.Path, ".log") {
			<-gate
		}
		return nil
	})
	hasty, patient := events.produce(0, values("a").Bytes()), events.produce(0, values("b").Bytes())
	hasty.TimeoutMillis = 20
	c.send(hasty, patient)
	wantCode(t, "before the sync", c.produced(hasty).ErrorCode, kerr.RequestTimedOut)
	equal(t, "content before the sync", c.another().content(events), "")
	open()
	equal(t, "offset", c.produced(patient).BaseOffset, 1)
	equal(t, "content after a power cut", startOn(t, files.Crash(nil)).content(events), "a b")
}

func TestAFullDiskRefusesWritesAndServesTheRest(t *testing.T) {
	t.Parallel()
	files := memdisk.New()
	c := startOn(t, files)
	events, other := c.create("events", 1), c.create("other", 1)
	c.put(events, 0, values("a"))
	files.SetCapacity(1)
	request := events.produce(0, filler(500_000).Bytes())
	c.produce(request, kerr.KafkaStorageError)
	request.Version = 3
	c.produce(request, kerr.NotLeaderForPartition)
	equal(t, "content", c.content(events), "a")
	c.remove(other)
	files.SetCapacity(1 << 30)
	equal(t, "offset once there is room", c.produce(request, nil).BaseOffset, 1)
}

func TestSettingsTakeEffectLive(t *testing.T) {
	c := start(t)
	events := c.create("events", 1)
	request := events.produce(0, filler(2000).Bytes())
	c.set("", "message.max.bytes", "1000")
	c.produce(request, kerr.MessageTooLarge)
	c.set("events", "max.message.bytes", "3000")
	c.set("events", "compression.type", "zstd")
	c.produce(request, nil)
	equal(t, "codec", c.records(c.fetch(events.fetch(0))[0])[0].Codec, batch.Zstd)
	c.set("", "max.connections.per.ip", "1")
	c.another().expectClosed()
}

func TestRepliesToRetriesAndRefusalsAreKafkas(t *testing.T) {
	c := start(t)
	events, first, late := c.create("events", 1, "max.message.bytes=1000"), values("a"), values("b")
	first.ProducerID, late.ProducerID, late.Sequence = 7, 7, 5
	good := first.Bytes()
	equal(t, "time", c.produce(events.produce(0, good), nil).LogAppendTime, -1)
	equal(t, "a retry's time", c.produce(events.produce(0, good), nil).LogAppendTime, first.Timestamp)
	startAfter := func(records []byte, code error) int64 {
		return c.produce(events.produce(0, records), code).LogStartOffset
	}
	equal(t, "start after a gap", startAfter(late.Bytes(), kerr.OutOfOrderSequenceNumber), 0)
	equal(t, "start after a large batch", startAfter(filler(1000).Bytes(), kerr.MessageTooLarge), -1)
	equal(t, "start after half a batch", startAfter(good[:30], kerr.InvalidRecord), -1)
}
