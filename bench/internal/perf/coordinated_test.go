package perf_test

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

func (b bench) admin() *kadm.Client {
	b.Helper()
	admin, err := kadm.NewOptClient(kgo.SeedBrokers(b.address))
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(admin.Close)
	return admin
}

func TestAGroupCommitsWhatItReadAndReportsItsRebalance(t *testing.T) {
	b := newBench(t, "group.initial.rebalance.delay.ms=100", "offsets.topic.num.partitions=1")
	b.prints(produce+"--topic load --num-records 100 --record-size 10", anything)
	admin := b.admin()
	for protocol, rebalance := range map[string]string{"classic": `\d{3,}`, "consumer": `#`} {
		for range 2 {
			b.prints(consume+"--topic load --num-records 30 --hide-header --group "+protocol+
				" --command-property group.protocol="+protocol, date+date+`#, #, 30, #, `+rebalance+`, #, #, #\n`)
		}
		offsets, err := admin.FetchOffsets(t.Context(), protocol)
		groups, listErr := admin.ListGroups(t.Context())
		if group := groups[protocol]; err != nil || listErr != nil || offsets["load"][0].At != 60 ||
			group.State != "Empty" || !strings.EqualFold(group.GroupType, protocol) {
			t.Errorf("%+v (%v) is at %+v (%v)", group, listErr, offsets, err)
		}
	}
}

func TestTransactionsAreCommittedAsTheyComeOfAge(t *testing.T) {
	b := newBench(t, "transaction.state.log.num.partitions=1")
	b.prints(produce+"--topic load --num-records 5 --record-size 10 --throughput 100 --transaction-duration-ms 1",
		`Latency`+micros+`5`+sent)
	b.prints(consume+"--topic load --num-records 5 --command-property isolation.level=read_committed", anything+`, 5, .*`)
	if last := b.read("load", 5)[4]; !last.Attrs.IsTransactional() || last.Offset == 4 {
		t.Errorf("no marker came before %+v", last)
	}
}

func TestARunThatFailsAbortsItsTransaction(t *testing.T) {
	b := newBench(t, "transaction.state.log.num.partitions=1", "message.max.bytes=1000")
	if r := b.result(produce + "--topic load --num-records 40 --throughput 200 --transactional-id load" +
		" --transaction-duration-ms 600000 --command-property linger.ms=0 batch.size=1 --payload-file " +
		b.file(strings.Repeat("a\n", 5)+strings.Repeat("b", 2000))); r.Error == "" {
		t.Fatalf("got %+v", r)
	}
	described, err := b.admin().DescribeTransactions(t.Context(), "load")
	if state := described["load"].State; err != nil || !strings.HasSuffix(state, "Abort") {
		t.Errorf("the transaction is %s (%v)", state, err)
	}
}
