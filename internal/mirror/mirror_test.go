package mirror_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/node/nodetest"
)

func transact(t *testing.T, s *side, producer *kgo.Client, topic, words string, end kgo.TransactionEndTry) {
	t.Helper()
	must(t, producer.BeginTransaction())
	s.write(producer, topic, 0, words)
	must(t, producer.EndTransaction(t.Context(), end))
}

func TestAMirrorOutlivesElectionsOnBothSidesAndIsPromoted(t *testing.T) {
	t.Parallel()
	old := nodetest.StartCluster(t, 3, append(small, "log.retention.ms=-1")...)
	cluster := nodetest.StartCluster(t, 3, append(small, "min.insync.replicas=2")...)
	from, to := newSide(t, old.Addresses()), newSide(t, cluster.Addresses())
	from.create("plain", 2, 3)
	from.create("txn", 1, 3)
	from.write(from.Client, "plain", 0, "gone gone a b")
	from.deleteBefore("plain", 2)
	transactor := from.client(kgo.TransactionalID("shop"), kgo.TransactionTimeout(10*time.Minute))
	transact(t, from, transactor, "txn", "a", kgo.TryCommit)
	transact(t, from, transactor, "txn", "aborted", kgo.TryAbort)
	from.commit("billing", "plain", 3)
	contains(t, to.run("start old --refresh 200ms --source "+strings.Join(old.Addresses(), ",")), "running", "plain", "txn")

	stop, writer := make(chan struct{}), new(sync.WaitGroup)
	writer.Go(func() {
		for pace := time.Tick(20 * time.Millisecond); ; {
			select {
			case <-pace:
				from.Produce(t.Context(), &kgo.Record{Topic: "plain", Partition: 1}, nil)
			case <-stop:
				return
			}
		}
	})
	crashLeader := func(c *nodetest.Cluster, s *side, topic string, partition int32, meanwhile func()) {
		var leader int32
		nodetest.Eventually(t, func() error {
			_, state, err := s.describe(topic, partition)
			if leader = state.Leader; err == nil && len(state.ISR) < 3 {
				err = fmt.Errorf("the ISR is %v", state.ISR)
			}
			return err
		})
		c.Abort(leader)
		meanwhile()
		c.Restart(leader)
	}
	copied := func() {
		from.write(from.Client, "plain", 1, "x")
		for goal := from.dump("plain", 1).end; to.dump("plain", 1).end < goal; {
			time.Sleep(20 * time.Millisecond)
		}
	}
	crashLeader(old, from, "plain", 1, copied)
	crashLeader(cluster, to, "plain", 1, copied)
	to.awaitRefusal("promote old plain", "plain-1: it is")
	close(stop)
	writer.Wait()
	must(t, from.Flush(t.Context()))

	_, err := from.admin.UpdatePartitions(t.Context(), 3, "plain")
	must(t, err)
	from.write(from.client(), "plain", 2, "new")
	must(t, transactor.BeginTransaction())
	from.write(transactor, "txn", 0, "b")
	for partition := range int32(3) {
		to.awaitCopy(from, "plain", partition)
	}
	to.awaitRefusal("promote old", "txn-0: a transaction is open")
	if found := to.findings(); strings.Contains(found, "transaction-hanging") || strings.Contains(found, "transaction is open") {
		t.Errorf("the source's transaction is taken for a fault: %s", found)
	}
	must(t, transactor.EndTransaction(t.Context(), kgo.TryCommit))
	to.awaitCopy(from, "txn", 0)
	to.awaitCommitted("billing", "plain", 3)
	from.commit("billing", "plain", 2)
	to.awaitCommitted("billing", "plain", 2)

	// Both clusters have handed out the same low ids. Ours must not be taken for the source's.
	mirrored := batch.View(to.dump("plain", 0).batches).Producer()
	if code, message := produceAs(t, to, mirrored); code != kerr.PolicyViolation.Code || !strings.Contains(message, "klamm mirror promote old") {
		t.Errorf("a write to a mirrored topic got code %d: %s", code, message)
	}
	from.commit("billing", "plain", 4)
	contains(t, to.run("promote old --wait 1m"), "Promoted 2 topics", "has ended")
	to.awaitCommitted("billing", "plain", 4)
	from.write(from.Client, "plain", 0, "late")
	crashLeader(cluster, to, "plain", 0, func() {
		if code, message := produceAs(t, to, mirrored); code != 0 {
			t.Errorf("our producer with a mirrored one's id got code %d: %s", code, message)
		}
	})
	to.write(to.Client, "plain", 0, "c")
	transact(t, to, to.client(kgo.TransactionalID("shop")), "txn", "c", kgo.TryCommit)
	if plain, txn := to.read("plain", "c"), to.read("txn", "c"); plain != "a b twin c" || txn != "a b c" {
		t.Errorf("the topics hold %q and %q", plain, txn)
	}
	_, theirs, _ := from.describe("plain", 1)
	_, ours, _ := to.describe("plain", 1)
	if id, _, _ := to.ProducerID(t.Context()); id < 1_000_000 || theirs.LeaderEpoch < 1 || ours.LeaderEpoch <= theirs.LeaderEpoch {
		t.Errorf("we have producer %d and leader epoch %d, and the source epoch %d", id, ours.LeaderEpoch, theirs.LeaderEpoch)
	}
	described, err := to.admin.DescribeTopicConfigs(t.Context(), "plain")
	must(t, err)
	for _, setting := range described[0].Configs {
		if setting.Key == "retention.ms" && setting.MaybeValue() != "-1" {
			t.Errorf("the source's default retention has become %s", setting.MaybeValue())
		}
	}
}

// produceAs writes "twin" to plain-0 with sequence 2, which a mirrored batch there has too.
func produceAs(t *testing.T, s *side, producer batch.Producer) (code int16, message string) {
	record := kmsg.Record{Value: []byte("twin")}
	record.Length = int32(len(record.AppendTo(nil)) - 1)
	header := kmsg.RecordBatch{
		Magic: 2, ProducerID: producer.ID, ProducerEpoch: producer.Epoch, FirstSequence: 2, NumRecords: 1, Records: record.AppendTo(nil),
	}
	header.Length = int32(len(header.AppendTo(nil)) - 12)
	b := batch.View(header.AppendTo(nil))
	b.LeaveTransaction() // for its checksum
	nodetest.Eventually(t, func() error {
		id, state, err := s.describe("plain", 0)
		if err != nil {
			return err
		}
		request := &kmsg.ProduceRequest{TimeoutMillis: 30_000, Topics: []kmsg.ProduceRequestTopic{
			{TopicID: id, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: b}}},
		}}
		response, err := request.RequestWith(t.Context(), s.Broker(int(state.Leader)))
		if err != nil {
			return err
		}
		p := response.Topics[0].Partitions[0]
		if code, err = p.ErrorCode, kerr.ErrorForCode(p.ErrorCode); p.ErrorMessage != nil {
			message = *p.ErrorMessage
		}
		if kerr.IsRetriable(err) {
			return err
		}
		return nil
	})
	return code, message
}

func TestGapsAndDeletionsAtTheSourceAreFollowed(t *testing.T) {
	t.Parallel()
	old := nodetest.Start(t, append(small, "log.cleaner.backoff.ms=20")...)
	node := nodetest.Start(t, append(small, "klamm.http.listener=127.0.0.1:0")...)
	from, to := newSide(t, []string{old.Address}), newSide(t, []string{node.Address})
	from.create("table", 1, 1, "cleanup.policy=compact", "max.compaction.lag.ms=1", "delete.retention.ms=12345")
	from.create("short", 1, 1)
	from.create("other", 1, 1)
	from.write(from.client(kgo.DisableIdempotentWrite()), "table", 0, "a k k k k b k c")
	nodetest.Eventually(t, func() error {
		if got := from.read("table", "c"); got != "a b k c" {
			return errors.New("not compacted: " + got)
		}
		return nil
	})
	altered, err := from.admin.AlterTopicConfigs(t.Context(), []kadm.AlterConfig{{Op: kadm.DeleteConfig, Name: "max.compaction.lag.ms"}}, "table")
	must(t, errors.Join(err, altered[0].Err))
	from.write(from.Client, "short", 0, "a b")
	to.run("start old --refresh 100ms --throttle 1MiB --topic table --include s.* --source " + old.Address)
	if got := to.awaitCopy(from, "table", 0); got.gaps == 0 || to.read("table", "c") != "a b k c" {
		t.Errorf("the copy has %d gaps, and holds %q", got.gaps, to.read("table", "c"))
	}
	contains(t, to.run("status old --wait 1m --partitions"), "1MiB/s", "Ready     yes", "short  0          2           2    0")
	if _, _, err := to.describe("other", 0); err == nil {
		t.Error("a topic was copied that was not chosen")
	}

	// A transaction of ours that meets a mirrored topic must still end, and leave no marker there.
	transactor := to.client(kgo.TransactionalID("early"), kgo.MaxVersions(oldTransactions()))
	must(t, transactor.BeginTransaction())
	if err := transactor.ProduceSync(t.Context(), &kgo.Record{Topic: "short"}).FirstErr(); !errors.Is(err, kerr.PolicyViolation) {
		t.Errorf("a transactional write got %v", err)
	}
	must(t, transactor.EndTransaction(t.Context(), kgo.TryAbort))
	_, _, err = to.client(kgo.TransactionalID("early")).ProducerID(t.Context())
	must(t, err)
	var all kadm.Offsets
	all.AddOffset("short", 0, 2, -1)
	if deleted, _ := to.admin.DeleteRecords(t.Context(), all); !errors.Is(deleted.Error(), kerr.PolicyViolation) {
		t.Errorf("deleting mirrored records got %v", deleted.Error())
	}

	// While the mirror is stopped, a group is reset at the source, which also deletes records that were not copied.
	from.commit("reset", "short", 2)
	to.awaitCommitted("reset", "short", 2)
	to.run("stop old")
	from.commit("reset", "short", 1)
	from.write(from.Client, "short", 0, "c d e")
	from.deleteBefore("short", 4)
	to.awaitRefusal("promote old", "is stopped")
	to.awaitRefusal("delete old", "still has 2 topic(s)")
	to.run("start old --throttle None")
	to.awaitCopy(from, "short", 0)
	from.deleteBefore("short", 5)
	to.awaitCopy(from, "short", 0)
	contains(t, to.run("promote old short --wait 1m"), "Promoted 1 topic")
	to.awaitCommitted("reset", "short", 1)
	to.write(to.Client, "short", 0, "f")

	response, err := http.Get("http://" + node.HTTPAddress() + "/metrics")
	must(t, err)
	metrics, err := io.ReadAll(response.Body)
	must(t, errors.Join(err, response.Body.Close()))
	contains(t, string(metrics), `klamm_mirror_lag{mirror="old",topic="table",partition="0"} 0`,
		`klamm_mirror_failing_partitions{mirror="old"} 0`)
	if strings.Contains(string(metrics), `klamm_mirror_errors_total{mirror="old"} 0`) {
		t.Error("the records that were missed did not count as an error")
	}
}

func TestASourceThatHasLostOrReplacedRecordsIsNoticed(t *testing.T) {
	t.Parallel()
	old, node := nodetest.StartCluster(t, 1, small...), nodetest.Start(t, small...)
	from, to := newSide(t, old.Addresses()), newSide(t, []string{node.Address})
	for _, topic := range []string{"cut", "regrown", "again", "hidden"} {
		from.create(topic, 1, 1)
		from.write(from.Client, topic, 0, "a b c")
	}
	transactor := from.client(kgo.TransactionalID("shop"), kgo.TransactionTimeout(10*time.Minute))
	must(t, transactor.BeginTransaction())
	from.write(transactor, "hidden", 0, "d")
	to.run("start old --refresh 100ms --source " + old.Address(1))
	for _, topic := range []string{"cut", "regrown", "again", "hidden"} {
		to.awaitCopy(from, topic, 0)
	}
	to.awaitNoFinding("mirror")
	to.run("stop old")
	to.awaitNoFinding("mirror")
	must(t, transactor.EndTransaction(t.Context(), kgo.TryCommit))
	from.read("hidden", "d")
	from.deleteBefore("hidden", 5)

	// The source comes back with only the first batch of two topics, as after an unclean election.
	first := batch.View(from.dump("cut", 0).batches).Size()
	old.Stop(1)
	must(t, os.RemoveAll(filepath.Join(old.Dir(1), "pebble")))
	for _, topic := range []string{"cut", "regrown"} {
		must(t, os.Truncate(filepath.Join(old.Dir(1), topic+"-0", "00000000000000000000.0.log"), int64(first)))
	}
	old.Restart(1)
	from = newSide(t, old.Addresses())
	_, err := from.admin.DeleteTopic(t.Context(), "again")
	must(t, err)
	from.create("again", 1, 1)
	from.write(from.Client, "again", 0, "v w x y z")
	from.write(from.Client, "regrown", 0, "w x y z")
	to.run("start old")
	for topic, reason := range map[string]string{
		"cut": "has lost the records from offset 1", "regrown": "has lost the records from offset 1",
		"again": "deleted and created again", "hidden": "perhaps the end of a transaction",
	} {
		to.awaitRefusal("promote old "+topic, reason)
		if got := to.dump(topic, 0); got.start != 0 || got.end > 4 || to.read(topic, "c") != "a b c" {
			t.Errorf("%s has changed: it goes from %d to %d", topic, got.start, got.end)
		}
	}
	contains(t, to.findings(), `warning mirror-failing Mirror "old"`, "again-0: the topic has been deleted", "klamm mirror status old")

	// Both remedies work.
	_, err = to.admin.DeleteTopic(t.Context(), "regrown")
	must(t, err)
	newSide(t, to.seeds).awaitCopy(from, "regrown", 0)
	to.run("stop old")
	contains(t, to.run("promote old --force"), "Promoted 4 topics", `klamm txn abort --topic hidden`)
	to.write(to.client(), "cut", 0, "ours")
	contains(t, to.run("status"), "There is no mirror")
}
