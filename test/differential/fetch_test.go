package differential_test

import (
	"fmt"
	"math"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func init() {
	single.script("fetch", fetchScript)
	single.script("fetch-sessions", fetchSessionsScript)
}

const firstFetch, lastFetch int16 = 4, 18

// filledTopic has three batches of two records in each partition but the last, which is empty.
func (c *client) filledTopic(name string, partitions int) topic {
	t := c.createTopic(name, partitions)
	for partition := range int32(partitions - 1) {
		for n := range int64(3) {
			b := batchOf("a", "b")
			b.FirstTimestamp, b.MaxTimestamp = past+10*n, past+10*n+1
			c.send("fill", 9, produce(t, partition, seal(b)))
		}
	}
	return t
}

func fetchScript(c *client) {
	t := c.filledTopic("t", 3)
	each := func(label string, request *kmsg.FetchRequest) { c.sendEach(label, firstFetch, lastFetch, request) }
	changed := func(label string, change func(*kmsg.FetchRequest, *kmsg.FetchRequestTopicPartition)) {
		request := fetch(t, 0, 0)
		change(request, &request.Topics[0].Partitions[0])
		each(label, request)
	}
	type (
		request   = kmsg.FetchRequest
		partition = kmsg.FetchRequestTopicPartition
	)
	for _, offset := range []int64{0, 3, 6, 7, -1, math.MaxInt64} {
		each(fmt.Sprint("offset ", offset), fetch(t, 0, offset))
	}
	each("empty log", fetch(t, 2, 0))
	for _, wrong := range c.wrongPlaces(t) {
		each(wrong.label, fetch(wrong.topic, wrong.partition, 0))
	}
	for _, bytes := range []int32{-1, 0, 1, 100, 170} {
		changed(fmt.Sprint("max bytes ", bytes), func(r *request, _ *partition) {
			r.MaxBytes, r.Topics[0].Partitions = bytes, append(r.Topics[0].Partitions, fetchOf(t, 1, 0).Partitions...)
		})
		changed(fmt.Sprint("partition bytes ", bytes), func(_ *request, p *partition) { p.PartitionMaxBytes = bytes })
	}
	for _, epoch := range []int32{-2, 0, 1} {
		changed(fmt.Sprint("leader epoch ", epoch), func(_ *request, p *partition) { p.CurrentLeaderEpoch = epoch })
	}
	for _, last := range []struct {
		epoch  int32
		offset int64
	}{{0, 2}, {0, 9}, {5, 2}} {
		changed(fmt.Sprint("last fetched ", last), func(_ *request, p *partition) {
			p.LastFetchedEpoch, p.FetchOffset = last.epoch, last.offset
		})
	}
	for _, level := range []int8{1, 2} {
		changed(fmt.Sprint("isolation ", level), func(r *request, _ *partition) { r.IsolationLevel = level })
	}
	changed("committed at the end", func(r *request, p *partition) { r.IsolationLevel, p.FetchOffset = 1, 6 })
	changed("committed out of range", func(r *request, p *partition) { r.IsolationLevel, p.FetchOffset = 1, 9 })
	for _, id := range []int32{-2, -3, 7} {
		inField, inTag := fetch(t, 0, 0), fetch(t, 0, 0)
		inField.ReplicaID, inTag.ReplicaState.ID = id, id
		c.sendEach(fmt.Sprint("replica ", id), firstFetch, 14, inField)
		c.sendEach(fmt.Sprint("replica ", id), 15, lastFetch, inTag)
	}
	changed("rack", func(r *request, _ *partition) { r.Rack = "elsewhere" })
	changed("other cluster", func(r *request, _ *partition) { r.ClusterID = new("other") })
	changed("wait in vain", func(r *request, p *partition) { r.MaxWaitMillis, r.MinBytes, p.FetchOffset = 5, 1, 6 })
	changed("too few bytes", func(r *request, _ *partition) { r.MaxWaitMillis, r.MinBytes = 5, 1<<20 })
	changed("negative wait", func(r *request, _ *partition) { r.MaxWaitMillis, r.MinBytes = -1, -1 })
	changed("no topics", func(r *request, _ *partition) { r.Topics = nil })
	changed("no partitions", func(r *request, _ *partition) { r.Topics[0].Partitions = nil })
	changed("topic twice", func(r *request, _ *partition) { r.Topics = append(r.Topics, fetchOf(t, 1, 4)) })
	changed("partition twice", func(r *request, _ *partition) { r.Topics = append(r.Topics, fetchOf(t, 0, 4)) })

	waiting := fetch(t, 2, 0)
	waiting.MaxWaitMillis, waiting.MinBytes = timeoutMillis, 1
	parked := c.dial(1, plaintext).start("woken", lastFetch, waiting)
	c.send("wake", 9, produce(t, 2, seal(batchOf("a"))))
	parked.reply()

	c.send("delete", 6, deleteTopics(t.name))
	each("deleted", fetch(t, 0, 0))
	c.createTopic("t", 1)
	each("created again", fetch(t, 0, 0))
}

func fetchSessionsScript(c *client) {
	for _, version := range []int16{7, 12, 13, lastFetch} { // where sessions, their encoding and their keys change
		t := c.filledTopic(fmt.Sprint("t", version), 2)
		var id, epoch int32
		in := func(id, epoch int32, topics ...kmsg.FetchRequestTopic) *kmsg.FetchRequest {
			request := kmsg.NewPtrFetchRequest()
			request.SessionID, request.SessionEpoch, request.Topics = id, epoch, topics
			return request
		}
		next := func(label string, topics ...kmsg.FetchRequestTopic) {
			epoch++
			c.send(label, version, in(id, epoch, topics...))
		}
		open := func(label string, topics ...kmsg.FetchRequestTopic) {
			id, epoch = ask[kmsg.FetchResponse](c, label, version, in(id, 0, topics...)).SessionID, 0
		}
		forget := func(label string, partition int32) {
			epoch++
			request := in(id, epoch)
			request.ForgottenTopics = []kmsg.FetchRequestForgottenTopic{{Topic: t.name, TopicID: t.id, Partitions: []int32{partition}}}
			c.send(label, version, request)
		}
		open("open", fetchOf(t, 0, 4))
		next("same offset")
		next("advance", fetchOf(t, 0, 6))
		next("add", fetchOf(t, 1, 0))
		next("no news")
		c.send("append", 9, produce(t, 1, seal(batchOf("c"))))
		next("news")
		next("advance", fetchOf(t, 1, 1))
		c.send("move the start", 2, deleteRecords(t, 0, 2))
		next("new start")
		next("out of range", fetchOf(t, 0, 0))
		next("still out of range")
		next("in range", fetchOf(t, 0, 6))
		next("add unknown", fetchOf(t, 9, 0))
		forget("forget unknown", 9)
		forget("forget what is not there", 8)
		c.send("stale epoch", version, in(id, epoch))
		c.send("future epoch", version, in(id, epoch+5))
		c.send("negative epoch", version, in(id, -2))
		c.send("unknown session", version, in(12345, 1))
		c.send("no session with an epoch", version, in(0, 1))
		next("after refusals")
		forget("forget one", 0)
		forget("forget the last", 1)
		next("after the last")

		open("open again", fetchOf(t, 0, 6))
		old := id
		open("replace", fetchOf(t, 0, 6))
		c.send("replaced", version, in(old, 1))
		c.send("close", version, in(id, -1, fetchOf(t, 0, 6)))
		next("closed")
		open("open empty")

		open("open for two versions", fetchOf(t, 0, 6))
		c.send("other kind of name", lastFetch+7-version, in(id, 1))
		open("open for two connections", fetchOf(t, 0, 6))
		c.dial(1, plaintext).send("other connection", version, in(id, 1))
		open("open with an unknown topic", fetchOf(t, 0, 6), fetchOf(c.unknownTopic(), 0, 0))
		next("unknown topic")
		open("open before a deletion", fetchOf(t, 0, 6))
		c.send("delete", 6, deleteTopics(t.name))
		next("deleted")
		c.createTopic(fmt.Sprint("t", version), 1)
		next("created again")
	}
}
