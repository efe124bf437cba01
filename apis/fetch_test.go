package apis_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/disk/memdisk"
)

func TestALongPollEndsWithRecordsOrItsTime(t *testing.T) {
	c := start(t)
	events, consumer := c.create("events", 2), c.another()
	request := events.fetch(0, 0)
	request.MaxWaitMillis = 10
	equal(t, "after the wait", consumer.text(consumer.fetch(request)[1]), "")
	consumer.park(request)
	c.put(events, 1, values("a"))
	_, partitions := consumer.fetched(request)
	equal(t, "woken with", c.text(partitions[1]), "a")
}

func TestAFetchWaitsForMinBytes(t *testing.T) {
	c := start(t)
	events, consumer := c.create("events", 2), c.another()
	request := events.fetch(0, 0)
	request.MinBytes = int32(6 * len(values("a").Bytes()))
	consumer.park(request)
	for i := range int32(6) {
		c.put(events, i%2, values("a"))
	}
	_, partitions := consumer.fetched(request)
	equal(t, "records", c.text(partitions[0])+", "+c.text(partitions[1]), "a a a, a a a")
}

// Records that await a sync make every change worth a plan, and here each plan's read is overtaken by an append.
func TestAFetchThatAppendsOutrunEndsOnTime(t *testing.T) {
	t.Parallel()
	files := memdisk.New()
	c := startOn(t, files)
	read, busy, unsynced := c.create("read", 1), c.create("busy", 1), c.create("unsynced", 1, "flush.messages=1")
	c.put(read, 0, values("a"))
	c.put(read, 0, values("b"))
	producer, gate := c.another(), make(chan struct{}) // on another loop
	defer close(gate)
	files.Intercept(func(op memdisk.Op) error {
		switch {
		case op.Kind == memdisk.Sync && strings.Contains(op.Path, "unsynced-0") && strings.HasSuffix(op.Path, ".log"):
			<-gate
		case op.Kind == memdisk.Read && strings.Contains(op.Path, "read-0") && t.Context().Err() == nil:
			producer.put(busy, 0, values("c"))
		}
		return nil
	})
	hasty := unsynced.produce(0, values("d").Bytes())
	hasty.TimeoutMillis = 1
	c.produce(hasty, kerr.RequestTimedOut)

	request := unsynced.fetch(0)
	request.Topics = slices.Concat(request.Topics, busy.fetch(0).Topics, read.fetch(1).Topics)
	request.MinBytes, request.MaxWaitMillis = 1<<30, 50
	busyPart := c.fetch(request)[1]
	equal(t, "ended by its time, not by a byte limit", len(busyPart.RecordBatches) < 8<<20, true)
}

func TestByteLimitsLetTheFirstBatchThroughWhole(t *testing.T) {
	c := start(t, "fetch.max.bytes=250000")
	events := c.create("events", 3)
	for i := range int32(6) {
		c.put(events, 1+i%2, filler(100_000))
	}
	check := func(maxBytes, partitionMaxBytes int32, want ...int) {
		t.Helper()
		request := events.fetch(0, 0, 0)
		request.MaxBytes = maxBytes
		for i := range 3 {
			request.Topics[0].Partitions[i].PartitionMaxBytes = partitionMaxBytes
		}
		var counts []int
		for _, partition := range c.fetch(request) {
			counts = append(counts, len(c.records(partition)))
		}
		equal(t, "records by partition", counts, want)
	}
	check(0, 0, 0, 1, 0)
	check(1<<20, 10, 0, 1, 0)
	check(1<<20, 110_000, 0, 1, 1)
	check(150_000, 1<<20, 0, 1, 0)
	check(1<<20, 1<<20, 0, 2, 0)
}

func TestFetchErrorsEndTheWait(t *testing.T) {
	c := start(t)
	events := c.create("events", 1)
	c.put(events, 0, values("a"))
	ahead, byID := events.fetch(0), topic{id: [16]byte{1}}.fetch(0)
	ahead.Topics[0].Partitions[0].CurrentLeaderEpoch, byID.Version = 9, 17
	for request, want := range map[*kmsg.FetchRequest]error{
		events.fetch(2):                 kerr.OffsetOutOfRange,
		events.fetch(-1):                kerr.OffsetOutOfRange,
		events.fetch(1, 0):              kerr.UnknownTopicOrPartition,
		topic{name: "unknown"}.fetch(0): kerr.UnknownTopicOrPartition,
		byID:                            kerr.UnknownTopicID,
		ahead:                           kerr.UnknownLeaderEpoch,
	} {
		request.MaxWaitMillis = forever
		partitions := c.fetch(request)
		last := partitions[len(partitions)-1]
		wantCode(t, "fetch", last.ErrorCode, want)
		equal(t, "high watermark", last.HighWatermark, -1)
	}
}

func TestCopiedAndSentRangesMixInOneReply(t *testing.T) {
	t.Parallel()
	c := startOnRealDisk(t)
	sizes := []int{10, 900_000, 31_000, 33_000, 0, 500_000}
	events := c.create("events", int32(len(sizes)))
	for i, size := range sizes {
		c.put(events, int32(i), values(strings.Repeat(fmt.Sprint(i), size)))
	}
	for i, partition := range c.fetch(events.fetch(make([]int64, len(sizes))...)) {
		equal(t, "same value", c.text(partition) == strings.Repeat(fmt.Sprint(i), sizes[i]), true)
	}
}

func TestAColdReadHoldsUpNoOtherConnection(t *testing.T) {
	t.Parallel()
	files := memdisk.New()
	c := startOn(t, files)
	events := c.create("events", 1)
	c.put(events, 0, values("a", "b"))
	must(t, c.node.Close())

	files.Evict()
	c = startOn(t, files, "klamm.event.loops=1")
	reached, gate := make(chan struct{}), make(chan struct{})
	files.Intercept(func(op memdisk.Op) error {
		if strings.Contains(op.Path, "events-0") {
			files.Intercept(nil)
			close(reached)
			<-gate
		}
		return nil
	})
	request := events.fetch(1)
	c.send(request)
	<-reached
	func() {
		defer close(gate)
		other := c.another()
		other.put(other.create("other", 1), 0, values("c"))
	}()
	_, partitions := c.fetched(request)
	equal(t, "content", c.text(partitions[0]), "a b")
}

// fetchSession is a client's side of an incremental fetch.
type fetchSession struct {
	*client
	topic     topic
	version   int16
	id, epoch int32
}

func (c *client) openSession(t topic, version int16, offsets ...int64) *fetchSession {
	c.Helper()
	request := t.fetch(offsets...)
	request.Version, request.SessionEpoch = version, 0
	c.send(request)
	response, partitions := c.fetched(request)
	equal(c, "partitions in a full reply", len(partitions), len(offsets))
	return &fetchSession{c, t, version, response.SessionID, 0}
}

// next returns the next request, which moves the partitions whose offsets are not -1.
func (s *fetchSession) next(offsets ...int64) *kmsg.FetchRequest {
	request := s.topic.fetch(offsets...)
	s.epoch++
	request.Version, request.SessionID, request.SessionEpoch = s.version, s.id, s.epoch
	request.Topics[0].Partitions = slices.DeleteFunc(request.Topics[0].Partitions,
		func(p kmsg.FetchRequestTopicPartition) bool { return p.FetchOffset == -1 })
	return request
}

func (s *fetchSession) expectReply(request *kmsg.FetchRequest, want string) {
	s.Helper()
	response, partitions := s.fetched(request)
	wantCode(s, "session", response.ErrorCode, nil)
	news := ""
	for _, partition := range partitions {
		if partition.ErrorCode != 0 {
			news += fmt.Sprintf("[%d %s]", partition.Partition, kerr.TypedErrorForCode(partition.ErrorCode).Message)
		} else {
			news += fmt.Sprintf("[%d:%s]", partition.Partition, s.text(partition))
		}
	}
	equal(s, "news", news, want)
}

func (s *fetchSession) expect(request *kmsg.FetchRequest, want string) {
	s.Helper()
	s.send(request)
	s.expectReply(request, want)
}

func TestASessionTellsOnlyNews(t *testing.T) {
	c := start(t)
	for _, version := range []int16{7, 12, 18} {
		events := c.create(fmt.Sprint("v", version), 3)
		s := c.another().openSession(events, version, 0, 0)
		s.expect(s.next(), "")
		c.put(events, 1, values("a"))
		s.expect(s.next(), "[1:a]")
		s.expect(s.next(), "[1:a]")
		s.expect(s.next(-1, 1), "")
		s.expect(s.next(-1, -1, 0), "[2:]")

		c.deleteRecords(events, 1, 1)
		s.expect(s.next(), "[1:]")

		request := s.next()
		request.ForgottenTopics = []kmsg.FetchRequestForgottenTopic{{Topic: events.name, TopicID: events.id, Partitions: []int32{0, 9}}}
		s.park(request)
		c.put(events, 0, values("forgotten"))
		c.put(events, 2, values("b"))
		s.expectReply(request, "[2:b]")
		s.expect(s.next(0, -1, 1), "[0:forgotten]")
	}
}

func TestASessionFollowsItsTopicAndEndsWhenEmpty(t *testing.T) {
	c := start(t)
	events := c.create("events", 1)
	s := c.openSession(events, 13, 0)
	c.remove(events)
	s.expect(s.next(), "[0 UNKNOWN_TOPIC_OR_PARTITION]")
	c.create("events", 1)
	s.expect(s.next(), "[0 INCONSISTENT_TOPIC_ID]")
	request := s.next()
	request.ForgottenTopics = []kmsg.FetchRequestForgottenTopic{{TopicID: events.id, Partitions: []int32{0}}}
	equal(t, "session", ask[*kmsg.FetchResponse](c, request).SessionID, 0)
	wantCode(t, "afterwards", ask[*kmsg.FetchResponse](c, s.next()).ErrorCode, kerr.FetchSessionIDNotFound)
}

func TestAByteLimitStarvesNoPartitionOfASession(t *testing.T) {
	c := start(t)
	events := c.create("events", 3)
	s := c.openSession(events, 12, 0, 0, 0)
	for i := range int32(9) {
		c.put(events, i%3, values("a"))
	}
	var served []int32
	for offsets := []int64{0, 0, 0}; len(served) < 9; {
		request := s.next(offsets...)
		request.MaxBytes = 1
		partitions := c.fetch(request)
		i := slices.IndexFunc(partitions, func(p kmsg.FetchResponseTopicPartition) bool { return len(p.RecordBatches) > 0 })
		served = append(served, partitions[i].Partition)
		offsets[partitions[i].Partition]++
	}
	equal(t, "turns", served, []int32{0, 1, 2, 0, 1, 2, 0, 1, 2})
}

func TestSessionErrors(t *testing.T) {
	c := start(t, "max.incremental.fetch.session.cache.slots=1")
	events := c.create("events", 1)
	s := c.openSession(events, 12, 0)
	try := func(on *client, version int16, epoch int32, want error) {
		t.Helper()
		request := events.fetch(0)
		request.Version, request.SessionID, request.SessionEpoch = version, s.id, epoch
		wantCode(t, "session", ask[*kmsg.FetchResponse](on, request).ErrorCode, want)
	}
	try(c, 12, 2, kerr.InvalidFetchSessionEpoch)
	try(c, 13, 1, kerr.FetchSessionTopicIDError)
	try(c.another(), 12, 1, kerr.FetchSessionIDNotFound)
	try(c, 12, 1, nil)
	equal(t, "a session past the limit", c.another().openSession(events, 12, 0).id, 0)
	try(c, 12, -1, nil)
	try(c, 12, 2, kerr.FetchSessionIDNotFound)
	equal(t, "a session in the freed slot", c.another().openSession(events, 12, 0).id != 0, true)
}

func TestFetchesOfADeletedAndRecreatedTopic(t *testing.T) {
	c := start(t)
	events := c.create("events", 1)
	byName, byID, waiting := c.another().openSession(events, 12, 0), c.another().openSession(events, 17, 0), c.another()
	request := events.fetch(0)
	waiting.park(request)
	c.remove(events)
	_, partitions := waiting.fetched(request)
	equal(t, "woken with a retriable error", kerr.IsRetriable(kerr.ErrorForCode(partitions[0].ErrorCode)), true)

	c.put(c.create("events", 1), 0, values("new"))
	byName.expect(byName.next(), "[0:new]")
	byID.expect(byID.next(), "[0 INCONSISTENT_TOPIC_ID]")
	byID.expect(byID.next(), "[0 INCONSISTENT_TOPIC_ID]")
}
