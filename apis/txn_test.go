package apis_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/disk/memdisk"
	"github.com/klamm-io/klamm/internal/meta"
)

func TestTransactionsInBothProtocols(t *testing.T) {
	node := start(t, smallCoordinators()...).node
	for name, step := range map[string]func(transactor, topic){
		"only committed records are read":       commitAndAbort,
		"a new instance fences the old":         fenceZombie,
		"a write after the abort is refused":    refuseLateWrite,
		"a commit can be repeated from afar":    repeatCommit,
		"a timeout aborts":                      timeOut,
		"a deleted topic needs no marker":       deleteMidway,
		"a tool's abort frees the partition":    abortByForce,
		"a marker wakes a waiting consumer":     wakeOnMarker,
		"a tool's made-up epoch is outbid":      outbidTool,
		"offsets count only once committed too": commitOffsets,
	} {
		for protocolName, protocol := range txnProtocols() {
			t.Run(name+"/"+protocolName, func(t *testing.T) {
				c, id := dial(t, node, node.Address), strings.NewReplacer("/", ".", "'", "").Replace(t.Name())
				step(c.transactor(id, protocol, forever), c.create(id, 2))
			})
		}
	}
}

func commitAndAbort(p transactor, events topic) {
	for i := range 6 {
		p.put(events, fmt.Sprint(i))
		p.writeTo(p.client, events, 1, "other")
		p.end(i%3 > 0, nil)
	}
	equal(p, "content", p.committedContent(events), "1 2 4 5")
}

func wakeOnMarker(p transactor, events topic) {
	p.put(events, "held")
	consumer, request := p.another(), events.fetch(0)
	request.IsolationLevel = 1
	consumer.park(request)
	p.end(true, nil)
	_, partitions := consumer.fetched(request)
	equal(p, "last stable offset", partitions[0].LastStableOffset, 2)
	equal(p, "first record", string(consumer.records(partitions[0])[0].Value), "held")
}

func fenceZombie(zombie transactor, events topic) {
	zombie.put(events, "zombie")
	successor := zombie.transactor(zombie.id, zombie.protocol, forever)
	refused := zombie.produce(zombie.produceRequest(events, 0, 1, "late"), kerr.InvalidProducerEpoch)
	equal(zombie, "the log's start", refused.LogStartOffset, -1)
	zombie.produce(zombie.produceRequest(events, 1, 0, "late"), kerr.InvalidProducerEpoch)
	successor.put(events, "successor")
	wantCode(zombie, "its bump", zombie.initialise(4, forever), kerr.ProducerFenced)
	zombie.end(false, kerr.ProducerFenced)
	successor.end(true, nil)
	equal(zombie, "content", zombie.committedContent(events), "successor")
}

func refuseLateWrite(p transactor, events topic) {
	p.put(events, "aborted")
	late := p.produceRequest(events, 0, 1, "late")
	p.end(false, nil)
	p.awaitState("CompleteAbort")
	if p.protocol == newProtocol() {
		p.produce(late, kerr.InvalidProducerEpoch)
	} else {
		p.produce(late, kerr.TransactionAbortable)
		late.Version = 10
		p.produce(late, kerr.InvalidTxnState)
	}
	equal(p, "content", p.committedContent(events), "")
}

func repeatCommit(p transactor, events topic) {
	p.put(events, "once")
	for range 3 {
		recovered := p
		recovered.client = p.another()
		recovered.end(true, nil)
	}
	p.end(false, kerr.InvalidTxnState)
	equal(p, "content", p.committedContent(events), "once")
}

func timeOut(p transactor, events topic) {
	wantCode(p, "a short timeout", p.initialise(5, 1), nil)
	equal(p, "adding", p.add(3, events.name, 0), "ok")
	p.awaitState("CompleteAbort")
	p.produce(p.produceRequest(events, 0, 0, "late"), kerr.InvalidProducerEpoch)
	if p.protocol == newProtocol() {
		p.end(true, kerr.InvalidTxnState)
		p.end(false, nil)
	} else {
		p.end(true, kerr.ProducerFenced)
	}
	wantCode(p, "recovering", p.initialise(5, forever), nil)
	p.put(events, "next")
	p.end(true, nil)
	equal(p, "content", p.committedContent(events), "next")
}

func deleteMidway(p transactor, events topic) {
	doomed := p.create(events.name+".doomed", 1)
	p.put(doomed, "lost")
	p.put(events, "kept")
	p.remove(doomed)
	p.end(true, nil)
	p.awaitState("CompleteCommit")
	equal(p, "content", p.committedContent(events), "kept")
}

func abortByForce(p transactor, events topic) {
	p.put(events, "hanging")
	wantCode(p, "an unknown partition", p.forceAbort(events.name, 2, 0), kerr.UnknownTopicOrPartition)
	wantCode(p, "an unknown topic", p.forceAbort("missing", 0, 0), kerr.UnknownTopicOrPartition)
	wantCode(p, "the state topic", p.forceAbort(meta.TransactionsTopic, 0, 0), kerr.InvalidTopicException)
	later := p
	later.Epoch += 5
	wantCode(p, "aborting", later.forceAbort(events.name, 0, 0), nil)
	wantCode(p, "an older epoch", p.forceAbort(events.name, 0, 0), kerr.InvalidProducerEpoch)
	equal(p, "content", p.committedContent(events), "")
	p.end(false, nil)
	p.awaitState("CompleteAbort") // though the partition refuses the marker
}

func outbidTool(p transactor, events topic) {
	wantCode(p, "a high epoch", p.forceAbort(events.name, 0, 1000), nil)
	wantCode(p, "a lower one", p.forceAbort(events.name, 0, 999), kerr.TransactionCoordinatorFenced)
	for _, text := range []string{"a", "b"} {
		p.put(events, text)
		p.end(true, nil)
	}
	equal(p, "content", p.committedContent(events), "a b")
}

func commitOffsets(p transactor, events topic) {
	for i, state := range []string{"CompleteCommit", "CompleteAbort"} {
		wantCode(p, "adding offsets", p.addOffsets(4), nil)
		request := &kmsg.TxnOffsetCommitRequest{
			Version: p.protocol.end, TransactionalID: p.id, Group: "group", ProducerID: p.ID, ProducerEpoch: p.Epoch,
			Generation: -1, Topics: []kmsg.TxnOffsetCommitRequestTopic{{
				Topic: events.name, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: int64(7 + i)}},
			}},
		}
		response := ask[*kmsg.TxnOffsetCommitResponse](p.client, request)
		wantCode(p, "offsets", response.Topics[0].Partitions[0].ErrorCode, nil)
		p.end(i == 0, nil)
		p.awaitState(state)
	}
	fetched := ask[*kmsg.OffsetFetchResponse](p.client, &kmsg.OffsetFetchRequest{
		Version: 7, Group: "group", RequireStable: true,
		Topics: []kmsg.OffsetFetchRequestTopic{{Topic: events.name, Partitions: []int32{0}}},
	})
	equal(p, "the offset", fetched.Topics[0].Partitions[0].Offset, 7)
}

func TestALateEndTxnLeavesTheNextTransactionAlone(t *testing.T) {
	c := start(t, smallCoordinators()...)
	events, p := c.create("events", 1), c.transactor("tx", newProtocol(), forever)
	p.put(events, "first")
	late := p
	p.end(true, nil)
	p.put(events, "second")
	late.end(true, kerr.ProducerFenced)
	p.end(false, nil)
	equal(t, "content", c.committedContent(events), "first")
}

func TestAZombieGetsTheCodeThatItsVersionKnows(t *testing.T) {
	c := start(t, smallCoordinators()...)
	events, zombie := c.create("events", 1), c.transactor("tx", oldProtocol(), forever)
	c.transactor("tx", oldProtocol(), forever)
	wantCode(t, "InitProducerId v3", zombie.initialise(3, forever), kerr.InvalidProducerEpoch)
	wantCode(t, "InitProducerId v4", zombie.initialise(4, forever), kerr.ProducerFenced)
	for version := range int16(6) {
		want := kerr.ProducerFenced
		if version < 2 {
			want = kerr.InvalidProducerEpoch
		}
		equal(t, fmt.Sprint("AddPartitionsToTxn v", version), zombie.add(version, events.name, 0), want.Message)
		wantCode(t, fmt.Sprint("AddOffsetsToTxn v", version), zombie.addOffsets(min(version, 4)), want)
		zombie.protocol.end = version
		zombie.end(true, want)
	}
}

func TestBadTransactionalRequestsChangeNothing(t *testing.T) {
	c := start(t, smallCoordinators()...)
	events, p := c.create("events", 2), c.transactor("tx", oldProtocol(), forever)
	equal(t, "a missing partition", p.add(3, events.name, 0, 2, -1),
		"OPERATION_NOT_ATTEMPTED UNKNOWN_TOPIC_OR_PARTITION UNKNOWN_TOPIC_OR_PARTITION")
	equal(t, "an internal topic", p.add(3, meta.TransactionsTopic, 0), "TOPIC_AUTHORIZATION_FAILED")
	wantCode(t, "a long timeout", p.initialise(5, 900_001), kerr.InvalidTransactionTimeout)
	wantCode(t, "no timeout", p.initialise(5, 0), kerr.InvalidTransactionTimeout)
	equal(t, "state", p.describe().State, "Empty")
	equal(t, "adding", p.add(3, events.name, 0), "ok")
	equal(t, "verifying", p.add(4, events.name, 0, 1), "ok TRANSACTION_ABORTABLE")
	equal(t, "partitions", p.describe().Topics[0].Partitions, []int32{0})

	for _, protocol := range txnProtocols() {
		nobody := p
		nobody.protocol, nobody.ID, nobody.Epoch = protocol, -1, -1
		equal(t, "adding without a producer id", nobody.add(3, events.name, 1), "INVALID_PRODUCER_ID_MAPPING")
		wantCode(t, "adding offsets without one", nobody.addOffsets(3), kerr.InvalidProducerIDMapping)
		nobody.end(true, kerr.InvalidProducerIDMapping)
		unnamed := p
		unnamed.protocol, unnamed.id = protocol, ""
		c.produce(unnamed.produceRequest(events, 0, 0, "unnamed"), kerr.InvalidRequest)
	}

	p.id = ""
	wantCode(t, "initialising", p.initialise(5, forever), kerr.InvalidRequest)
	wantCode(t, "describing", p.describe().ErrorCode, kerr.InvalidRequest)
	p.end(true, kerr.InvalidRequest)
	p.id = "unknown"
	wantCode(t, "describing", p.describe().ErrorCode, kerr.TransactionalIDNotFound)
	p.end(true, kerr.InvalidProducerIDMapping)
}

func TestATransactionalIDMustFitItsKey(t *testing.T) {
	c := start(t, smallCoordinators()...)
	longest := c.transactor(strings.Repeat("x", math.MaxInt16), oldProtocol(), forever).id
	sendLonger := func(request kmsg.Request) { // which kmsg would not encode
		frame := bytes.Replace(encode(request, c.sent), []byte("\x80\x80\x02x"), []byte("\x81\x80\x02xx"), 1)
		binary.BigEndian.PutUint32(frame, uint32(len(frame)-4))
		c.write(frame)
		c.sent++
	}
	request := &kmsg.InitProducerIDRequest{Version: 2, TransactionalID: &longest, TransactionTimeoutMillis: forever}
	sendLonger(request)
	wantCode(t, "one byte more", c.receive(request).(*kmsg.InitProducerIDResponse).ErrorCode, kerr.InvalidRequest)
	sendLonger(&kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{longest}})
	c.expectClosed() // no reply could name it
}

func TestListTransactionsFilters(t *testing.T) {
	c := start(t, "transaction.state.log.num.partitions=3")
	events, open := c.create("events", 1), c.transactor("open", newProtocol(), forever)
	open.put(events, "a")
	c.transactor("idle-1", newProtocol(), forever)
	c.transactor("idle-12", newProtocol(), forever)
	type request = kmsg.ListTransactionsRequest
	matching := func(pattern string) request {
		return request{Version: 2, DurationFilterMillis: -1, TransactionalIDPattern: &pattern}
	}
	for _, test := range []struct {
		request request
		want    string
	}{
		{request{}, "ok [] [idle-1 idle-12 open]"},
		{request{StateFilters: []string{"Ongoing", "Dead", "empty"}}, "ok [empty] [open]"},
		{request{StateFilters: []string{"none"}}, "ok [none] []"},
		{request{ProducerIDFilters: []int64{open.ID, -5}}, "ok [] [open]"},
		{request{Version: 1, DurationFilterMillis: forever, StateFilters: []string{"Ongoing"}}, "ok [] []"},
		{matching("idle|idle-1|pen"), "ok [] [idle-1]"},
		{matching("i.*?"), "ok [] [idle-1 idle-12]"},
		{matching(`\Qopen`), "ok [] [open]"},
		{matching(""), "ok [] [idle-1 idle-12 open]"},
		{matching("a)(b"), "INVALID_REGULAR_EXPRESSION [] []"},
		{matching(strings.Repeat("a{1000}", 41)), "INVALID_REGULAR_EXPRESSION [] []"},
	} {
		response := ask[*kmsg.ListTransactionsResponse](c, &test.request)
		var ids []string
		for _, listed := range response.TransactionStates {
			ids = append(ids, listed.TransactionalID)
		}
		got := fmt.Sprintf("%s %v %v", codeName(response.ErrorCode), response.UnknownStateFilters, ids)
		equal(t, fmt.Sprintf("%+v", test.request), got, test.want)
	}
	c.eventually("it has lasted", func() bool {
		lasting := &request{Version: 1, DurationFilterMillis: 1, StateFilters: []string{"Ongoing"}}
		return len(ask[*kmsg.ListTransactionsResponse](c, lasting).TransactionStates) == 1
	})
}

func TestAnOpenTransactionSurvivesARestart(t *testing.T) {
	t.Parallel()
	files := memdisk.New()
	c := startOn(t, files, smallCoordinators()...)
	events, p := c.create("events", 1), c.transactor("tx", newProtocol(), forever)
	p.put(events, "before")
	must(t, c.node.Close())
	p.client = startOn(t, files, smallCoordinators()...)
	p.awaitState("Ongoing")
	p.put(events, "after")
	p.end(true, nil)
	equal(t, "content", p.committedContent(events), "before after")
}
