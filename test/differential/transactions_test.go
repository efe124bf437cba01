package differential_test

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func init() {
	single.script("init-producer-id", initProducerIDScript)
	single.script("add-to-transaction", addToTransactionScript)
	single.script("end-transaction", endTransactionScript)
	single.script("transactional-produce", transactionalProduceScript)
	single.script("read-committed", readCommittedScript)
	single.script("transactional-offsets", transactionalOffsetsScript)
	single.script("zombies", zombiesScript)
	single.script("transaction-admin", transactionAdminScript)
	single.script("forced-markers", forcedMarkersScript)
	single.random("old-transactions", func(c *client) { randomTransactionsScript(c, false) })
	single.random("new-transactions", func(c *client) { randomTransactionsScript(c, true) })
	secured.script("transaction-timeout", transactionTimeoutScript)
	three.script("wrong-coordinator", wrongCoordinatorScript)
}

// transactor is who a request claims to be: a transactional id with its producer.
type transactor struct {
	name  string
	id    int64
	epoch int16
}

// strangeProducerID is one that no broker gets as far as.
const strangeProducerID = 1 << 40

func unclaimed(name string) transactor { return transactor{name, -1, -1} }

func (p transactor) withID(id int64) transactor {
	p.id = id
	return p
}

func (p transactor) named(name string) transactor {
	p.name = name
	return p
}

func (p transactor) shifted(epochs int16) transactor {
	p.epoch += epochs
	return p
}

func (p transactor) init() *kmsg.InitProducerIDRequest {
	return &kmsg.InitProducerIDRequest{TransactionalID: &p.name, TransactionTimeoutMillis: longMillis, ProducerID: p.id, ProducerEpoch: p.epoch}
}

func (p transactor) add(t topic, partitions ...int32) *kmsg.AddPartitionsToTxnRequest {
	return &kmsg.AddPartitionsToTxnRequest{
		TransactionalID: p.name, ProducerID: p.id, ProducerEpoch: p.epoch,
		Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: t.name, Partitions: partitions}},
		Transactions: []kmsg.AddPartitionsToTxnRequestTransaction{{
			TransactionalID: p.name, ProducerID: p.id, ProducerEpoch: p.epoch,
			Topics: []kmsg.AddPartitionsToTxnRequestTransactionTopic{{Topic: t.name, Partitions: partitions}},
		}},
	}
}

func (p transactor) verify(t topic, partitions ...int32) *kmsg.AddPartitionsToTxnRequest {
	return with(p.add(t, partitions...), func(r *kmsg.AddPartitionsToTxnRequest) { r.Transactions[0].VerifyOnly = true })
}

func (p transactor) addOffsets(group string) *kmsg.AddOffsetsToTxnRequest {
	return &kmsg.AddOffsetsToTxnRequest{TransactionalID: p.name, ProducerID: p.id, ProducerEpoch: p.epoch, Group: group}
}

func (p transactor) commitOffsets(m member, t topic, offset int64, partitions ...int32) *kmsg.TxnOffsetCommitRequest {
	asked := kmsg.TxnOffsetCommitRequestTopic{Topic: t.name, TopicID: t.id}
	for _, index := range partitions {
		asked.Partitions = append(asked.Partitions, kmsg.TxnOffsetCommitRequestTopicPartition{Partition: index, Offset: offset, LeaderEpoch: 2})
	}
	return &kmsg.TxnOffsetCommitRequest{
		TransactionalID: p.name, ProducerID: p.id, ProducerEpoch: p.epoch, Topics: []kmsg.TxnOffsetCommitRequestTopic{asked},
		Group: m.group, MemberID: m.id, InstanceID: m.instance, Generation: m.generation,
	}
}

func (p transactor) batch(sequence int32) kmsg.RecordBatch {
	b := batchOf("v")
	b.Attributes, b.ProducerID, b.ProducerEpoch, b.FirstSequence = transactionalBit, p.id, p.epoch, sequence
	return b
}

func (p transactor) produce(t topic, partition, sequence int32) *kmsg.ProduceRequest {
	return with(produce(t, partition, seal(p.batch(sequence))), func(r *kmsg.ProduceRequest) { r.TransactionID = &p.name })
}

func (p transactor) end(commit bool) *kmsg.EndTxnRequest {
	return &kmsg.EndTxnRequest{TransactionalID: p.name, ProducerID: p.id, ProducerEpoch: p.epoch, Commit: commit}
}

func (p transactor) marker(t topic, partitions ...int32) *kmsg.WriteTxnMarkersRequest {
	return &kmsg.WriteTxnMarkersRequest{Markers: []kmsg.WriteTxnMarkersRequestMarker{{
		ProducerID: p.id, ProducerEpoch: p.epoch, Topics: []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: t.name, Partitions: partitions}},
	}}}
}

// impostors are the ways to get a producer wrong.
func (p transactor) impostors() []transactor {
	return []transactor{p.shifted(1), p.shifted(-2), p.withID(strangeProducerID), p.withID(-1), p.named(p.name + "-unknown"), p.named("")}
}

func describeTransactions(ids ...string) *kmsg.DescribeTransactionsRequest {
	return &kmsg.DescribeTransactionsRequest{TransactionalIDs: ids}
}

func describeProducers(t topic, partitions ...int32) *kmsg.DescribeProducersRequest {
	return &kmsg.DescribeProducersRequest{Topics: []kmsg.DescribeProducersRequestTopic{{Topic: t.name, Partitions: partitions}}}
}

func committedOnly(request *kmsg.FetchRequest) *kmsg.FetchRequest {
	request.IsolationLevel = 1
	return request
}

// initialise repeats a request as clients do while Kafka aborts the id's transaction. A refusal leaves p as it is.
func (c *client) initialise(label string, version int16, p transactor) transactor {
	reply := c.sendPast(label, version, p.init(), kerr.ConcurrentTransactions).(*kmsg.InitProducerIDResponse)
	if reply.ErrorCode != 0 {
		return p
	}
	return transactor{p.name, reply.ProducerID, reply.ProducerEpoch}
}

// transactor returns a producer at epoch 2, which leaves stale epochs that are not negative.
func (c *client) transactor(name string) (p transactor) {
	for range 3 {
		p = c.initialise("init", 5, unclaimed(c.name(name)))
	}
	return p
}

// finish sends EndTxn, waits for the markers, and returns the producer of the next transaction.
func (c *client) finish(label string, version int16, p transactor, commit bool) transactor {
	reply := ask[kmsg.EndTxnResponse](c, label, version, p.end(commit))
	c.awaitTransaction(p, func(state string) bool { return !strings.HasPrefix(state, "Prepare") })
	if reply.ErrorCode != 0 || version < 5 {
		return p
	}
	return transactor{p.name, reply.ProducerID, reply.ProducerEpoch}
}

func (c *client) awaitTransaction(p transactor, reached func(state string) bool) {
	c.await("the transaction "+p.name, func() bool {
		return reached(peek[kmsg.DescribeTransactionsResponse](c, 0, describeTransactions(p.name)).TransactionStates[0].State)
	})
}

// readCommitted records only the aborts that bear on the records returned, in the order in which they began.
func (c *client) readCommitted(label string, version int16, request *kmsg.FetchRequest) {
	reply := ask[kmsg.FetchResponse](c.masking("AbortedTransactions"), label, version, committedOnly(request)).Topics[0].Partitions[0]
	type abort = kmsg.FetchResponseTopicPartitionAbortedTransaction
	batches := readBatches(reply.RecordBatches)
	aborts := slices.DeleteFunc(reply.AbortedTransactions, func(a abort) bool {
		return len(batches) == 0 || a.FirstOffset > batches[len(batches)-1].FirstOffset
	})
	c.note(label, struct{ AbortedTransactions []abort }{
		slices.SortedFunc(slices.Values(aborts), func(a, b abort) int { return cmp.Compare(a.FirstOffset, b.FirstOffset) }),
	})
}

// showPartition records what consumers and tools can see of a partition's transactions.
func (c *client) showPartition(label string, t topic, partition int32) {
	c.readCommitted(label, 12, fetch(t, partition, 0))
	c.send(label, 0, describeProducers(t, partition))
}

func initProducerIDScript(c *client) {
	t := c.createTopic("t", 1)
	for version := range int16(6) {
		fresh := unclaimed(c.name(fmt.Sprint("id", version)))
		for _, timeout := range []int32{0, -1, 900_001} {
			withTimeout := func(r *kmsg.InitProducerIDRequest) { r.TransactionTimeoutMillis = timeout }
			c.send(fmt.Sprint("timeout ", timeout), version, with(fresh.init(), withTimeout))
			c.send(fmt.Sprint("no id and timeout ", timeout), version, with(kmsg.NewPtrInitProducerIDRequest(), withTimeout))
		}
		c.send("empty id", version, unclaimed("").init())
		c.send("refused", 0, describeTransactions(fresh.name))
		c.initialise("new", version, fresh)
		p := c.initialise("known", version, fresh)
		c.send("open", 12, p.produce(t, 0, 0))
		p = c.initialise("aborts", version, fresh)
		c.send("aborted", 0, describeTransactions(p.name))
		if version < 3 {
			continue
		}
		c.initialise("bump", version, p)
		p = c.initialise("bump repeated", version, p)
		for i, wrong := range append(p.impostors(), transactor{p.name, p.id, -1}, transactor{p.name, -2, -2}, transactor{p.name, p.id, math.MaxInt16}) {
			c.initialise(fmt.Sprint("impostor ", i), version, wrong)
			c.send(fmt.Sprint("no id and impostor ", i), version, with(wrong.init(), func(r *kmsg.InitProducerIDRequest) { r.TransactionalID = nil }))
		}
		c.send("open", 12, p.produce(t, 0, 0))
		c.initialise("bump aborts", version, p)
		c.initialise("bump that aborted repeated", version, p)
		c.send("bumped", 0, describeTransactions(p.name))
	}
	c.showPartition("end", t, 0)
}

func addToTransactionScript(c *client) {
	t := c.createTopic("t", 3)
	for version := range int16(6) {
		p := c.transactor(fmt.Sprint("id", version))
		add := func(label string, request *kmsg.AddPartitionsToTxnRequest) {
			c.send(label, version, request)
			c.send(label, 0, describeTransactions(p.name))
		}
		for i, wrong := range p.impostors() {
			c.send(fmt.Sprint("impostor ", i), version, wrong.add(t, 0))
			c.send(fmt.Sprint("impostor ", i, " out of range"), version, wrong.add(t, 0, 3))
			c.send(fmt.Sprint("impostor ", i), min(version, 4), wrong.addOffsets(c.name("g")))
			c.send(fmt.Sprint("impostor ", i, " verifies"), max(version, 4), wrong.verify(t, 0))
		}
		add("out of range", p.add(t, -1, 0, 3))
		add("unknown topic", p.add(c.unknownTopic(), 0))
		add("empty topic name", p.add(topic{}, 0))
		c.send("nothing to verify", max(version, 4), p.verify(t, 0))
		add("no partition", p.add(t))
		add("ordinary", p.add(t, 0))
		add("one more", p.add(t, 0, 1))
		add("a partition twice", p.add(t, 1, 1))
		c.send("verify", max(version, 4), p.verify(t, 0, 2))
		add("offsets topic", p.add(topic{name: "__consumer_offsets"}, 0))
		c.send("offsets", min(version, 4), p.addOffsets(c.name("g")))
		c.send("offsets of the empty group id", min(version, 4), p.addOffsets(""))
		c.send("offsets", 0, describeTransactions(p.name))
		c.finish("abort", version, p, false)
	}
	p, other := c.transactor("p"), c.transactor("other")
	c.sendEach("two transactions", 4, 5, with(p.add(t, 0), func(r *kmsg.AddPartitionsToTxnRequest) {
		r.Transactions = append(r.Transactions, other.verify(t, 0).Transactions[0])
	}))
	c.sendEach("state topic", 3, 4, p.verify(topic{name: "__transaction_state"}, 0))
	c.finish("abort", 4, p, false)
}

func endTransactionScript(c *client) {
	t := c.createTopic("t", 1)
	for version := range int16(6) {
		for _, commit := range []bool{true, false} {
			label := func(what string) string { return fmt.Sprint(what, ", commit ", commit) }
			p := c.transactor(label(fmt.Sprint("id", version)))
			c.finish(label("epoch before the first"), version, p.shifted(-1), commit)
			p = c.finish(label("none begun"), version, p, commit)
			c.send(label("begin"), 3, p.add(t, 0))
			for i, wrong := range append(p.impostors(), p.shifted(-1)) {
				c.finish(label(fmt.Sprint("impostor ", i)), version, wrong, commit)
			}
			next := c.finish(label("ordinary"), version, p, commit)
			c.send(label("ended"), 0, describeTransactions(p.name))
			c.finish(label("repeated"), version, p, commit)
			c.finish(label("contradicted"), version, p, !commit)
			c.finish(label("at the next epoch"), version, next, true)
			c.finish(label("at the next epoch"), version, next, false)
			c.send(label("end"), 0, describeTransactions(p.name))
		}
	}
	c.showPartition("markers", t, 0)
}

func transactionalProduceScript(c *client) {
	t := c.createTopic("t", 14)
	for _, version := range []int16{3, 8, 10, 11, 12, 13} {
		p, partition, ending := c.transactor(fmt.Sprint("id", version)), int32(version), int16(4)
		if version >= 12 {
			ending = 5
		}
		for i, wrong := range p.impostors() {
			if wrong.id >= 0 {
				c.send(fmt.Sprint("impostor ", i), version, wrong.produce(t, partition, 0))
			}
		}
		c.send("no transactional id", version, produce(t, partition, seal(p.batch(0))))
		c.send("not added", version, p.produce(t, partition, 0))
		c.send("add", 3, p.add(t, partition))
		for _, sequence := range []int32{0, 0, 1, 3} {
			c.send(fmt.Sprint("sequence ", sequence), version, p.produce(t, partition, sequence))
		}
		c.send("stale epoch in a transaction", version, p.shifted(-1).produce(t, partition, 0))
		plain := p.batch(2)
		plain.Attributes = 0
		c.send("outside its transaction", version, produce(t, partition, seal(plain)))
		c.showPartition("open", t, partition)
		next := c.finish("commit", ending, p, true)
		c.send("late write", version, p.produce(t, partition, 2))
		c.send("add", 3, next.add(t, partition))
		c.send("sequence goes on", version, next.produce(t, partition, 2))
		c.send("sequence starts again", version, next.produce(t, partition, 0))
		c.finish("abort", ending, next, false)
		c.showPartition("ended", t, partition)
		c.send("late retry", version, next.produce(t, partition, 0))
	}
	p := c.transactor("no producer")
	c.sendEach("no producer", 11, 12, unclaimed(p.name).produce(t, 0, -1))
	c.send("first sequence is not 0", 12, p.produce(t, 1, 5))
	c.send("write", 12, p.produce(t, 2, 0))
	c.send("epoch to come", 12, p.shifted(1).produce(t, 2, 0))
	c.send("after an epoch to come", 12, p.produce(t, 2, 1))
	c.finish("abort", 5, p, false)
}

func readCommittedScript(c *client) {
	t := c.createTopic("t", 1)
	a, b := c.transactor("a"), c.transactor("b")
	for _, p := range []transactor{a, b} {
		c.send("write", 12, p.produce(t, 0, 0))
		c.send("plain", 12, produce(t, 0, seal(batchOf("plain"))))
	}
	b = c.finish("abort", 5, b, false)
	c.showPartition("the first is open", t, 0)
	a = c.finish("abort", 5, a, false)
	c.send("write", 12, a.produce(t, 0, 0))
	c.finish("commit", 5, a, true)
	c.send("write", 12, b.produce(t, 0, 0))
	c.send("plain", 12, produce(t, 0, seal(batchOf("plain"))))

	c.sendEach("committed", 4, 18, committedOnly(fetch(t, 0, 0)))
	c.readCommitted("committed, in order", 18, fetch(t, 0, 0))
	c.sendEach("uncommitted", 4, 18, fetch(t, 0, 0))
	for offset := range int64(12) {
		c.readCommitted(fmt.Sprint("from ", offset), 12, fetch(t, 0, offset))
		c.readCommitted(fmt.Sprint("one batch from ", offset), 12, with(fetch(t, 0, offset), func(r *kmsg.FetchRequest) {
			r.Topics[0].Partitions[0].PartitionMaxBytes = 1
		}))
	}
	for _, timestamp := range []int64{-1, -2, 0} {
		c.sendEach(fmt.Sprint("timestamp ", timestamp), 1, 11, with(listOffsets(t, 0, timestamp), func(r *kmsg.ListOffsetsRequest) { r.IsolationLevel = 1 }))
	}
	c.finish("abort", 5, b, false)
}

func transactionalOffsetsScript(c *client) {
	t := c.createTopic("t", 2)
	classic, modern := c.lead("classic", 9, outsider(c.name("classic")).withInstance(new("i")), t), c.enter("consumer", outsider(c.name("consumer")).withID("a"), t)
	for version := range int16(7) {
		p, g := c.transactor(fmt.Sprint("id", version)), outsider(c.name(fmt.Sprint("g", version)))
		c.send("unknown topic", version, p.commitOffsets(g, c.unknownTopic(), 1, 0))
		c.send("no partition", version, p.commitOffsets(g, t, 1))
		c.send("nothing to commit", 0, describeTransactions(p.name))
		for i, wrong := range p.impostors() {
			c.send(fmt.Sprint("impostor ", i), version, wrong.commitOffsets(g, t, 1, 0, 2))
		}
		c.send("empty group id", version, p.commitOffsets(outsider(""), t, 1, 0, 2))
		c.send("member of no group", version, p.commitOffsets(g.withID("m").at(1), t, 1, 0))
		c.send("not added", version, p.commitOffsets(g, t, 2, 0))
		c.send("add", 3, p.addOffsets(g.group))
		c.send("ordinary", version, p.commitOffsets(g, t, 3, 0, 2))
		c.send("metadata", version, with(p.commitOffsets(g, t, 4, 0, 1), func(r *kmsg.TxnOffsetCommitRequest) {
			r.Topics[0].Partitions[0].Metadata, r.Topics[0].Partitions[1].Metadata = new("note"), &tooLongMetadata
		}))
		for i, wrong := range p.impostors()[:2] {
			c.send(fmt.Sprint("impostor ", i, " in a transaction"), version, wrong.commitOffsets(g, t, 5, 0))
		}
		for _, m := range []member{classic, modern.member} {
			for i, claimed := range []member{m, m.at(m.generation + 1), m.at(0), m.at(-1), m.withID("nobody"), m.withInstance(new("nowhere")), outsider(m.group)} {
				c.send(fmt.Sprint("member ", i), version, p.commitOffsets(claimed, t, int64(i), 1))
			}
		}
		c.sendEach("pending", 6, 10, stableOnly(g.offsets(t, 0, 1)))
		c.send("pending", 10, stableOnly(g.allOffsets()))
		c.showGroup("pending", g.group)
		c.finish("end", min(version, 5), p, version%3 > 0)
		c.showGroup("ended", g.group)
	}

	p, g := c.transactor("overtaken"), outsider(c.name("overtaken"))
	c.send("pending", 5, p.commitOffsets(g, t, 1, 0, 1))
	c.send("later commit", 9, g.commit(t, 2, 0))
	c.send("committed and pending", 9, stableOnly(g.allOffsets()))
	c.send("pending", 0, deleteOffsets(g.group, t, 1))
	p = c.finish("commit", 5, p, true)
	c.showGroup("overtaken", g.group)
	c.send("pending", 5, p.commitOffsets(g, t, 3, 1))
	c.send("pending", 2, deleteGroups(g.group))
	c.finish("commit", 5, p, true)
	c.showGroup("deleted", g.group)
}

// zombiesScript has a producer come back after another has taken its id over.
func zombiesScript(c *client) {
	t := c.createTopic("t", 1)
	takeOver := func(name string) (zombie, successor transactor) {
		zombie = c.transactor(name)
		successor = c.initialise("successor", 5, unclaimed(zombie.name))
		c.send("successor", 3, successor.add(t, 0))
		return zombie, successor
	}
	zombie, successor := takeOver("a")
	c.initialise("zombie", 5, zombie.shifted(-1))
	c.finish("commit after a zombie's start", 4, successor, true)

	zombie, successor = takeOver("b")
	c.finish("successor", 4, successor, true)
	c.finish("zombie commits", 5, zombie, true)

	zombie = c.transactor("c")
	successor = c.initialise("bump", 5, zombie)
	c.send("successor", 3, successor.add(t, 0))
	c.finish("successor", 4, successor, true)
	c.initialise("bump repeated after a transaction", 5, zombie)
}

func transactionAdminScript(c *client) {
	t := c.createTopic("t", 2)
	idle, open, done := c.transactor("idle"), c.transactor("open"), c.transactor("done")
	c.send("write", 12, done.produce(t, 0, 0))
	c.finish("commit", 5, done, true)
	c.send("write", 12, open.produce(t, 0, 0))
	c.send("write", 12, open.produce(t, 1, 0))

	c.send("every state", 0, describeTransactions(idle.name, open.name, done.name, c.name("unknown"), ""))
	c.send("none", 0, describeTransactions())
	c.send("twice", 0, describeTransactions(idle.name, idle.name))
	list := func(label string, first int16, change func(*kmsg.ListTransactionsRequest)) {
		c.sendEach(label, first, 2, with(kmsg.NewPtrListTransactionsRequest(), change))
	}
	for _, states := range [][]string{nil, {"Ongoing", "Empty"}, {"ongoing", "", "ongoing"}, {"CompleteCommit", "x"}, {"Dead", "PrepareEpochFence", "Unknown"}} {
		list(fmt.Sprintf("states %q", states), 0, func(r *kmsg.ListTransactionsRequest) { r.StateFilters = states })
	}
	list("producers", 0, func(r *kmsg.ListTransactionsRequest) { r.ProducerIDFilters = []int64{open.id, open.id, -1} })
	for _, millis := range []int64{-5, longMillis, math.MaxInt64} {
		list(fmt.Sprint("older than ", millis), 1, func(r *kmsg.ListTransactionsRequest) { r.DurationFilterMillis = millis })
	}
	for _, pattern := range []string{"", ".*-(idle|open)", "idle", "(", "(?=a).*"} {
		list("pattern "+pattern, 2, func(r *kmsg.ListTransactionsRequest) { r.TransactionalIDPattern = &pattern })
	}

	c.send("partitions", 0, describeProducers(t, 0, 1, 2, -1))
	c.send("a partition twice", 0, describeProducers(t, 1, 1))
	c.send("no partition", 0, describeProducers(t))
	c.send("unknown topic", 0, describeProducers(c.unknownTopic(), 0))
	c.send("bad name", 0, describeProducers(topic{name: "not a name"}, 0))
	c.send("empty name", 0, describeProducers(topic{}, 0))
	c.finish("abort", 5, open, false)
}

func forcedMarkersScript(c *client) {
	t := c.createTopic("t", 3)
	for version := int16(1); version <= 2; version++ {
		p, partition := c.transactor(fmt.Sprint("id", version)), int32(version)
		mark := func(label string, p transactor, change func(*kmsg.WriteTxnMarkersRequestMarker)) {
			request := p.marker(t, partition)
			change(&request.Markers[0])
			c.send(label, version, request)
			c.showPartition(label, t, partition)
		}
		plain := func(*kmsg.WriteTxnMarkersRequestMarker) {}
		bumping := func(m *kmsg.WriteTxnMarkersRequestMarker) { m.TransactionVersion = 2 }
		c.send("write", 12, p.produce(t, partition, 0))
		mark("stale epoch", p.shifted(-1), plain)
		mark("same epoch in the new protocol", p, bumping)
		mark("next epoch", p.shifted(1), bumping)
		mark("repeated", p.shifted(1), bumping)
		mark("later coordinator", p.shifted(1), func(m *kmsg.WriteTxnMarkersRequestMarker) { m.CoordinatorEpoch, m.Committed = 7, true })
		mark("earlier coordinator", p.shifted(1), plain)
		mark("unknown producer", p.withID(strangeProducerID), plain)
		c.send("out of range", version, p.withID(strangeProducerID).marker(t, -1, 0, 3))
		c.send("unknown topic", version, p.marker(c.unknownTopic(), 0))
		c.send("no marker", version, &kmsg.WriteTxnMarkersRequest{})
		c.send("no partition", version, p.marker(t))
		c.send("no producer", version, p.withID(-1).marker(t, 0))
		c.send("no epoch", version, transactor{id: strangeProducerID + 1, epoch: -1}.marker(t, 0))

		p, g := c.transactor(fmt.Sprint("offsets", version)), outsider(c.name(fmt.Sprint("g", version)))
		c.send("pending", 5, p.commitOffsets(g, t, 1, 0))
		c.send("offsets", version, p.marker(topic{name: "__consumer_offsets"}, 0))
		c.send("offsets", 9, stableOnly(g.offsets(t, 0)))
		c.finish("abort", 5, p, false)
	}
}

func transactionTimeoutScript(c *client) {
	t := c.createTopic("t", 1)
	timedOut := func(name string) transactor {
		reply := ask[kmsg.InitProducerIDResponse](c, "init", 5, with(unclaimed(c.name(name)).init(), func(r *kmsg.InitProducerIDRequest) {
			r.TransactionTimeoutMillis = 1
		}))
		p := transactor{c.name(name), reply.ProducerID, reply.ProducerEpoch}
		c.send("begin", 3, p.add(t, 0))
		c.awaitTransaction(p, func(state string) bool { return state == "CompleteAbort" })
		return p
	}
	p := timedOut("a")
	c.send("timed out", 0, describeTransactions(p.name))
	c.sendEach("timed out", 11, 12, p.produce(t, 0, 0))
	c.sendEach("timed out", 1, 2, p.add(t, 0))
	c.sendEach("commit", 0, 5, p.end(true))
	c.sendEach("abort", 0, 5, p.end(false))
	c.initialise("goes on", 5, p)
	c.initialise("successor", 5, unclaimed(timedOut("b").name))
	c.showPartition("timed out", t, 0)
}

// wrongCoordinatorScript sends each request to a broker that does not serve it.
func wrongCoordinatorScript(c *client) {
	t, m := c.create(topicOn(c.name("t"), []int32{1, 2})), outsider(c.name("g")).withID("m").at(1)
	p := transactor{c.name("id"), strangeProducerID, 0}
	elsewhere := func(kind int8, key string) *client {
		return c.dial(peek[kmsg.FindCoordinatorResponse](c, 3, findCoordinator(kind, key)).NodeID%3+1, plaintext)
	}
	other := elsewhere(groupKey, m.group)
	other.sendEach("group", 2, 10, m.commit(t, 1, 0, 1))
	other.sendEach("group", 1, 10, m.offsets(t, 0, 1))
	other.sendEach("all offsets", 2, 10, m.allOffsets())
	other.sendEach("stable offsets", 7, 10, stableOnly(m.offsets(t, 0)))
	other.sendEach("group", 0, 0, deleteOffsets(m.group, t, 0, 1))
	other.sendEach("group", 0, 9, m.join(t))
	other.send("short session", 9, with(m.join(t), wrongJoins[0].change))
	other.sendEach("group", 0, 5, m.sync(t))
	other.sendEach("group", 0, 4, m.heartbeat())
	other.sendEach("group", 0, 5, m.leave())
	other.sendEach("group", 0, 1, m.enter(t))
	other.send("bad expression", 1, with(m.enter(t), func(r *beat) { r.SubscribedTopicRegex = new("(") }))
	other.sendEach("group", 0, 6, describeGroups(m.group))
	other.sendEach("group", 0, 1, describeConsumerGroups(m.group))
	other.sendEach("group", 0, 3, deleteGroups(m.group))
	other.sendEach("group", 0, 6, p.commitOffsets(m, t, 1, 0, 1))

	other = elsewhere(transactionKey, p.name)
	other.sendEach("transaction", 0, 5, p.init())
	other.send("no timeout", 5, with(p.init(), func(r *kmsg.InitProducerIDRequest) { r.TransactionTimeoutMillis = 0 }))
	other.sendEach("transaction", 0, 5, p.add(t, 0))
	other.sendEach("transaction", 0, 4, p.addOffsets(m.group))
	other.sendEach("transaction", 0, 5, p.end(true))
	other.send("transaction", 0, describeTransactions(p.name))

	for i, role := range []string{"follower", "no replica"} {
		other = c.dial(int32(i)+2, plaintext)
		other.sendEach(role, 1, 2, p.marker(t, 0))
		other.send(role, 0, describeProducers(t, 0))
	}
}

// randomTransactionsScript has two producers of one protocol share two partitions and a group.
func randomTransactionsScript(c *client, bumping bool) {
	t, g := c.createTopic("t", 2), outsider(c.name("g"))
	producers := []transactor{c.transactor("a"), c.transactor("b")}
	version := func(first, firstBumping, last int16) int16 {
		if bumping {
			return between(c, firstBumping, last)
		}
		return between(c, first, firstBumping-1)
	}
	type stream struct {
		transactor
		partition int32
	}
	sequences := map[stream]int32{}
	for i := range *steps {
		current, partition := &producers[between(c, 0, 1)], between[int32](c, 0, 1)
		shift := pick[int16](c, 0, 0, 0, 0, 0, 0, 0, -1, -2, 1)
		p, label := current.shifted(shift), fmt.Sprint("step ", i, " epoch ", shift)
		switch between(c, 0, 13) {
		case 0, 1, 2, 3:
			p = current.shifted(min(shift, 0)) // Kafka would hold a later epoch against the writes that follow
			if !bumping && between(c, 0, 3) > 0 {
				c.send(label, between[int16](c, 0, 3), p.add(t, partition))
			}
			next := sequences[stream{p, partition}]
			sequence := max(0, next+pick[int32](c, 0, 0, 0, 0, -1, 1)*min(next, 1))
			reply := ask[kmsg.ProduceResponse](c, fmt.Sprint(label, " sequence ", sequence), version(3, 12, 13), p.produce(t, partition, sequence))
			if reply.Topics[0].Partitions[0].ErrorCode == 0 {
				sequences[stream{p, partition}] = max(next, sequence+1)
			}
		case 4, 5:
			if !bumping && between(c, 0, 3) > 0 {
				c.send(label, between[int16](c, 0, 4), p.addOffsets(g.group))
			}
			c.send(label, version(0, 5, 6), p.commitOffsets(g, t, int64(i), partition))
		case 6, 7, 8:
			if next := c.finish(label, version(0, 5, 5), p, pick(c, true, false)); shift == 0 {
				*current = next
			}
		case 9:
			*current = c.initialise(label, between[int16](c, 3, 5), pick(c, *current, unclaimed(p.name)))
		case 10:
			c.readCommitted(label, between[int16](c, 4, 18), fetch(t, partition, between[int64](c, 0, int64(i/6))))
		case 11:
			c.send(label, between[int16](c, 6, 10), stableOnly(g.offsets(t, 0, 1)))
		case 12:
			c.send(label, 0, describeProducers(t, partition))
		default:
			c.send(label, 0, describeTransactions(p.name))
			c.send(label, between[int16](c, 0, 2), kmsg.NewPtrListTransactionsRequest())
		}
	}
	for _, p := range producers {
		c.initialise("end", 5, unclaimed(p.name))
	}
	c.showPartition("end", t, 0)
	c.showGroup("end", g.group)
}
