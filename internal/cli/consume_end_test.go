package cli_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestUntilEndFinishesOnAnAbortedRecord(t *testing.T) {
	forEachProtocol(t, func(s shell, _, consume string) {
		s.run("produce orders -p 0", "kept\n")
		aborted := s.begin("a", "dropped")
		s.begin("b", "open")
		s.must(aborted.EndTransaction(s.Context(), kgo.TryAbort))
		s.eventuallyPrints("txn list --open", `STATUS\norders .* b +open\n$`)

		s.prints("consume orders -e --read-committed", "kept\n")
		s.prints("consume orders -e --read-committed -p 0 --from 1", "")
		s.prints(consume+" -e --read-committed", "kept\n")
		s.matches("group describe billing", `\norders +0 +2 +4 +2 +-\n$`)
	})
}

func TestUntilEndFinishesOnWhatCompactionRemoved(t *testing.T) {
	s := newShell(t, "log.cleaner.backoff.ms=10", "log.retention.check.interval.ms=10",
		"group.initial.rebalance.delay.ms=0", "offsets.topic.num.partitions=1")
	s.run("topic create orders -c cleanup.policy=compact -c delete.retention.ms=0 -c max.compaction.lag.ms=1", "")
	s.run("produce orders --key-separator :", "a:kept\nb:deleted\n")
	s.must(s.client().ProduceSync(s.Context(), &kgo.Record{Topic: "orders", Key: []byte("b")}).FirstErr())

	s.eventuallyPrints("consume orders -e", "^kept\n$")
	s.prints("consume orders -e --from 1", "")
	s.prints("consume orders -e -g billing", "kept\n")
	s.matches("group describe billing", `\norders +0 +3 +3 +0 +-\n$`)
}
