package txn

import (
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/coord"
	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/uuid"
)

func (r *rig) expect(t *testing.T, c *call, want error) batch.Producer {
	t.Helper()
	a, answered := r.poll(c)
	if !answered || !errors.Is(a.err, want) {
		t.Fatalf("got %v (answered: %t), want %v", a.err, answered, want)
	}
	return a.producer
}

func a0() peer.TopicPartition { return peer.TopicPartition{Topic: "a"} }

func TestRecordsAreKafkas(t *testing.T) {
	r := newRig(t)
	p := r.expect(t, r.init("tx", 1000, nobody()), nil)
	r.skipTo("tx", lastEpoch)
	p.Epoch = lastEpoch
	r.expect(t, r.enlist("tx", p, true, peer.TopicPartition{Topic: "a", Partition: 2}), nil)
	r.expect(t, r.end("tx", p, true, false), nil)
	last := r.Log[len(r.Log)-1]
	want := strings.ReplaceAll("0000 0002 7478 | "+
		"0001 0000000000000001 7fff 000003e8 02 "+ // version, producer, epoch, timeout, state
		"02 0261 02 00000002 00 "+ // partitions
		"000001b8dac5b400 000001b8dac5b400 "+ // updated, started
		"04 0008 0000000000000001 0108 0000000000000002 0202 0002 0302 0000", // previous, next, protocol, next epoch
		" ", "")
	if got := hex.EncodeToString(last.Key) + "|" + hex.EncodeToString(last.Value); got != want {
		t.Errorf("the record is\n%s, want\n%s", got, want)
	}
}

func TestReplaySkipsOtherKeysAndRefusesWhatItCannotRead(t *testing.T) {
	r := newRig(t)
	r.expect(t, r.init("tx", 1000, nobody()), nil)
	good := r.Log[0].Value
	if err := r.Machine.Replay(coord.Entry{Key: []byte{0, 9, 1}, Value: []byte{1}}); err != nil {
		t.Errorf("a key of another type: %v", err)
	}
	const stateAt = 16
	for name, value := range map[string][]byte{
		"a cut value":      good[:len(good)-1],
		"a later version":  append([]byte{0, 2}, good[2:]...),
		"an unknown state": append(append(good[:stateAt:stateAt], 9), good[stateAt+1:]...),
	} {
		if r.Machine.Replay(coord.Entry{Key: keyOf(name), Value: value}) == nil {
			t.Errorf("%s was taken", name)
		}
	}
}

func TestAFullMachineRefusesNewIDsUntilSomeExpire(t *testing.T) {
	r := newRig(t)
	const fitting = 3000 // more than expire in one step
	r.Machine.room = fitting * footprint("0000")
	for i := range fitting {
		r.expect(t, r.init(fmt.Sprintf("%04d", i), 1000, nobody()), nil)
	}
	r.expect(t, r.init("more", 1000, nobody()), kerr.PolicyViolation)
	r.expect(t, r.init("more", 1000, nobody()), kerr.PolicyViolation)
	r.expect(t, r.init("0000", 1000, nobody()), nil)
	if warnings := strings.Count(r.log.String(), "transactional.id.expiration.ms"); warnings != 1 {
		t.Errorf("%d warnings:\n%s", warnings, &r.log)
	}
	r.Advance(7 * 24 * time.Hour)
	if left := len(r.Machine.transactions); left > 0 {
		t.Errorf("%d ids have not expired", left)
	}
	r.expect(t, r.init("more", 1000, nobody()), nil)
}

func TestAFullBrokerRefusesNewIDsAndThenLargeTransactions(t *testing.T) {
	r := newRig(t)
	r.AddTopic("wide", 1000)
	wide := make([]peer.TopicPartition, 1000)
	for i := range wide {
		wide[i] = peer.TopicPartition{Topic: "wide", Partition: int32(i)}
	}
	r.expect(t, r.init("tx", 1000, nobody()), nil)
	r.FillRoom(40)
	r.expect(t, r.init("new", 1000, nobody()), kerr.PolicyViolation)
	r.FillRoom(67)
	r.Reload()
	p := r.expect(t, r.init("tx", 1000, nobody()), nil)
	r.expect(t, r.enlist("tx", p, true, a0()), nil)
	r.expect(t, r.enlist("tx", p, true, wide...), kerr.PolicyViolation)
	r.FillRoom(50)
	r.expect(t, r.enlist("tx", p, true, wide...), nil)
	if got := r.Machine.footprint(); got < 4*int64(len(wide)) {
		t.Errorf("the open transaction takes %d bytes", got)
	}
	r.Advance(time.Second)
	r.complete(r.announced()[0])
	if r.Advance(8 * 24 * time.Hour); r.Machine.footprint() != 0 {
		t.Errorf("%d bytes are taken after the id has expired", r.Machine.footprint())
	}
}

func TestTooManyPartitionsAreRefusedAndTheTransactionGoesOn(t *testing.T) {
	r := newRig(t)
	all := make([]peer.TopicPartition, maxPartitionBytes/250)
	for i := range all {
		all[i].Topic = r.AddTopic(fmt.Sprintf("%0249d", i), 1).Name
	}
	p := r.expect(t, r.init("tx", 1000, nobody()), nil)
	r.expect(t, r.enlist("tx", p, true, all[:3800]...), nil)
	r.expect(t, r.enlist("tx", p, true, all[3800:]...), kerr.PolicyViolation)
	r.expect(t, r.end("tx", p, true, true), nil)

	// Requests that each store a large record are released in steps of their own.
	first, second := r.enlist("tx", p, true, all[:100]...), r.enlist("tx", p, true, all[100])
	r.complete(r.announced()[0])
	r.expect(t, first, nil)
	if _, answered := r.poll(second); answered {
		t.Error("both were released in one step")
	}
	r.Advance(0)
	r.expect(t, second, nil)
}

func TestHeldRequestsAreBounded(t *testing.T) {
	r := newRig(t)
	p := r.expect(t, r.init("tx", 1000, nobody()), nil)
	r.expect(t, r.enlist("tx", p, true, a0()), nil)
	r.expect(t, r.end("tx", p, true, true), nil)
	var last *call
	for range maxHeld {
		last = r.enlist("tx", p, true, a0())
	}
	r.expect(t, r.enlist("tx", p, true, a0()), kerr.ConcurrentTransactions)
	r.complete(r.announced()[0])
	r.expect(t, last, nil)
}

func TestAPartitionIsNotAddedUnderANameThatTheCoordinatorKnowsAsAnotherTopic(t *testing.T) {
	r := newRig(t)
	e := peer.Enlistment{
		TransactionalID: []byte("tx"), Producer: r.expect(t, r.init("tx", 1000, nobody()), nil),
		Partitions: []peer.TopicPartition{a0()}, Topics: []uuid.UUID{uuid.New()}, Add: true,
	}
	enlist := func(int64) request { return enlistRequest(e) }
	r.expect(t, r.send("tx", enlist), kerr.UnknownTopicOrPartition)
	e.Topics[0] = r.Image.Topic("a").ID
	r.expect(t, r.send("tx", enlist), nil)
}
