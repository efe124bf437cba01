package cli_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/klamm-io/klamm/internal/batch/batchtest"
)

// Without verification a leader takes any transactional write, which is how a test makes one hang.
const unverified = "transaction.partition.verification.enable=false"

func (s shell) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s shell) client(options ...kgo.Opt) *kgo.Client {
	s.Helper()
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(s.address))...)
	s.must(err)
	s.Cleanup(client.Close)
	return client
}

// begin leaves a transaction open on orders-0.
func (s shell) begin(id, value string) *kgo.Client {
	s.Helper()
	producer := s.client(kgo.TransactionalID(id), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	s.must(producer.BeginTransaction())
	s.must(producer.ProduceSync(s.Context(), &kgo.Record{Topic: "orders", Value: []byte(value)}).FirstErr())
	return producer
}

// hang writes to a partition of orders behind the coordinator's back.
func (s shell) hang(partition int32, producer int64, epoch int16) {
	s.Helper()
	batch := batchtest.Batch{
		ProducerID: producer, ProducerEpoch: epoch, Transactional: true, Records: batchtest.Values("late"),
	}
	request := &kmsg.ProduceRequest{TransactionID: new("late"), Topics: []kmsg.ProduceRequestTopic{{
		Topic:      "orders",
		Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: partition, Records: batch.Bytes()}},
	}}}
	response, err := request.RequestWith(s.Context(), s.client(kgo.MaxVersions(kversion.V3_9_0())))
	s.must(err)
	s.must(kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode))
}

func TestAnOpenTransactionIsAbortedOnlyByFencing(t *testing.T) {
	s := newGroupShell(t)
	s.prints("txn list --json", "[]\n")
	s.run("produce orders", "before\n")
	producer := s.begin("billing-1", "open")
	s.run("produce orders", "after\n")

	s.matches("txn list", `^ID +PRODUCER +STATE +COORDINATOR\nbilling-1 +\d+ +Ongoing +1\n$`)
	s.matches("txn describe billing-1", `(?s)STATE +Ongoing\n.*STARTED +2\S+Z\n\nTOPIC +PARTITION\norders +0\n$`)
	s.matches("txn list --open", `\norders +0 +\d+ +0 +1 +\S+ +billing-1 +open\n$`)
	s.fails("txn abort -t orders", "", `fence its producer with "klamm txn abort ID"`)
	s.prints("consume orders -e --read-committed", "before\n")
	committed := filepath.Join(t.TempDir(), "client.properties")
	s.must(os.WriteFile(committed, []byte("isolation.level=read_committed"), 0o600))
	s.prints("consume orders -e --command-config "+committed, "before\n")

	s.prints("txn abort billing-1 --json", `{"id":"billing-1","fenced":true}`+"\n")
	s.prints("consume orders -e --read-committed", "before\nafter\n")
	s.prints("consume orders -e", "before\nopen\nafter\n")
	if err := producer.EndTransaction(t.Context(), kgo.TryCommit); err == nil {
		t.Error("the fenced producer committed")
	}
	s.matches("txn describe billing-1 --json", `"state":"Empty",.*"started":null,"partitions":\[]}`)
	s.matches("txn abort billing-1", "nothing to abort")
}

func TestAGroupCommitsPastMarkers(t *testing.T) {
	s := newGroupShell(t)
	s.run("topic create orders", "")
	s.must(s.begin("a", "kept").EndTransaction(t.Context(), kgo.TryCommit))
	s.must(s.begin("b", "dropped").EndTransaction(t.Context(), kgo.TryAbort))
	s.eventuallyPrints("txn list --open --json", `^\[]`)
	s.prints("consume orders -e -g billing --read-committed", "kept\n")
	s.matches("group describe billing", `\norders +0 +4 +4 +0 +-\n$`)
}

func TestOnlyHangingTransactionsAreForcedToAbort(t *testing.T) {
	s := newShell(t, unverified, "transaction.state.log.num.partitions=1")
	s.run("topic create orders -p 2", "")
	s.hang(0, 900, 3)
	s.matches("txn list --open", `\norders +0 +900 +3 +0 +\S+ +- +hanging\n$`)
	s.hang(0, 901, 0)
	s.run("produce other", "takes producer id 0, which batchtest cannot write\n")
	producer := s.begin("billing-1", "live")
	id, epoch, err := producer.ProducerID(t.Context())
	s.must(err)
	s.hang(1, id, epoch)
	s.matches("txn list -t orders:1 --json", `^\[{"topic":"orders","partition":1,.*"id":"billing-1","status":"hanging"}]`)

	s.matches("txn abort -t orders --producer 902", "nothing to abort")
	s.matches("txn abort -t orders --producer 900", `STATUS\norders +0 +900 .* aborted\n$`)
	s.fails("txn abort -t orders", "", `"billing-1" on orders-0 does not hang`)
	s.matches("txn list --open", `STATUS\norders +0 .* billing-1 +open\n$`)
	s.must(producer.EndTransaction(t.Context(), kgo.TryCommit))
	s.eventuallyPrints("consume orders -e --read-committed", "^live\n$")
}

func TestNothingIsForcedWhileACoordinatorIsOffline(t *testing.T) {
	s, cluster := newClusterShell(t, 4)
	s.place("orders", 1)
	s.place("__transaction_state", 4)
	s.begin("billing-1", "open")
	cluster.Stop(4)
	s.eventuallyPrints("topic describe __transaction_state", "OFFLINE")
	s.fails("txn abort -t orders", "", "__transaction_state-0 has no leader")
}
