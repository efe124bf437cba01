package apis_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/klamm-io/klamm/internal/node/nodetest"
)

// The steps share a cluster, since it is costly to start. The one that breaks something comes last.
func TestTransactionsInACluster(t *testing.T) {
	t.Parallel()
	nodes := nodetest.StartCluster(t, 3,
		smallCoordinators("klamm.logging.level=warn", "klamm.fast.failover.silence.ms=5000")...)
	for name, protocol := range txnProtocols() {
		t.Run("no request backs off/"+name, func(t *testing.T) { commitBackToBack(cluster{nodes, t}, name, protocol) })
		t.Run("a client commits and aborts/"+name, func(t *testing.T) { useClient(cluster{nodes, t}, name, protocol) })
	}
	t.Run("a successor finishes the commits", func(t *testing.T) { killCoordinator(cluster{nodes, t}) })
}

// everywhere makes a topic whose partitions are led by brokers 1, 2 and 3.
func (c cluster) everywhere(name string) topic {
	return c.place(name, []int32{1, 2, 3}, []int32{2, 3, 1}, []int32{3, 1, 2})
}

func (c cluster) transactor(id string, protocol txnProtocol) transactor {
	coordinator := c.broker(1).coordinatorOf(id)
	for _, other := range c.IDs() {
		c.broker(other).coordinatorOf(id)
	}
	return c.broker(coordinator).transactor(id, protocol, forever)
}

func commitBackToBack(c cluster, name string, protocol txnProtocol) {
	events, leaders := c.everywhere("held-"+name), []*client{c.broker(1), c.broker(2), c.broker(3)}
	p := c.transactor(events.name+" \xff", protocol) // an id need not be UTF-8
	for i := range 30 {
		p.writeTo(leaders[i%3], events, int32(i%3), fmt.Sprint(i))
		p.end(i%2 == 0, nil)
	}
	equal(c, "content", leaders[0].committedContent(events), "0 6 12 18 24")
}

func useClient(c cluster, name string, protocol txnProtocol) {
	events, versions := c.everywhere("client-"+name), kversion.Stable()
	if protocol == oldProtocol() {
		versions = kversion.V3_5_0()
	}
	producer, err := kgo.NewClient(kgo.SeedBrokers(c.Address(1)), kgo.TransactionalID(events.name),
		kgo.MaxVersions(versions), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0))
	must(c, err)
	defer producer.Close()
	ctx, cancel := context.WithTimeout(c.Context(), patience)
	defer cancel()
	var want []string
	for i := range 20 {
		must(c, producer.BeginTransaction())
		var records []*kgo.Record
		for partition := range int32(3) {
			records = append(records, &kgo.Record{Topic: events.name, Partition: partition, Value: fmt.Append(nil, i)})
		}
		must(c, producer.ProduceSync(ctx, records...).FirstErr())
		must(c, producer.EndTransaction(ctx, i%4 > 0))
		if i%4 > 0 {
			want = append(want, fmt.Sprint(i))
		}
	}
	equal(c, "content", c.broker(1).committedContent(events), strings.Join(want, " "))
}

// A partition that has too few replicas in sync takes no marker, which keeps the commits halfway done.
func killCoordinator(c cluster) {
	coordinator := c.broker(1).coordinatorOf("any")
	survivor, third := coordinator%3+1, (coordinator+1)%3+1
	leader := c.broker(survivor)
	quick := c.place("quick", []int32{survivor, third})
	slow := c.place("slow", []int32{survivor, third})
	c.broker(coordinator).placement(slow, 0)
	var producers []transactor
	for _, protocol := range []txnProtocol{oldProtocol(), newProtocol()} {
		p := c.transactor(fmt.Sprint("midway-", protocol.end), protocol)
		p.writeTo(leader, quick, 0, p.id)
		p.writeTo(leader, slow, 0, p.id)
		producers = append(producers, p)
	}
	const want = "midway-4 midway-5"

	leader.set(quick.name, "min.insync.replicas", "1")
	c.Stop(third)
	for _, p := range producers {
		p.end(true, nil)
	}
	equal(c, "content before the failover", leader.committedContent(quick), want)
	equal(c, "state", producers[0].describe().State, "PrepareCommit")
	c.Abort(coordinator)
	c.Restart(third, coordinator)

	for _, p := range producers {
		leader.eventually("the successor", func() bool {
			p.client = c.broker(leader.coordinatorOf(p.id))
			return p.describe().State == "CompleteCommit"
		})
		p.eventually("enough replicas", func() bool {
			request := &kmsg.EndTxnRequest{Version: 3, TransactionalID: "nobody"}
			return ask[*kmsg.EndTxnResponse](p.client, request).ErrorCode == kerr.InvalidProducerIDMapping.Code
		})
		p.end(true, nil)
	}
	equal(c, "content", leader.committedContent(slow), want)
}

// One producer commits one record at a time, on three replicas.
func BenchmarkTransaction(b *testing.B) {
	nodes := nodetest.StartCluster(b, 3, smallCoordinators("klamm.logging.level=error")...)
	dial(b, nil, nodes.Address(1)).createOn("events", []int32{1, 2, 3})
	producer, err := kgo.NewClient(kgo.SeedBrokers(nodes.Address(1)), kgo.TransactionalID("tx"), kgo.ProducerLinger(0))
	must(b, err)
	defer producer.Close()
	commit := func() {
		must(b, producer.BeginTransaction())
		must(b, producer.ProduceSync(b.Context(), &kgo.Record{Topic: "events", Value: []byte("a")}).FirstErr())
		must(b, producer.EndTransaction(b.Context(), kgo.TryCommit))
	}
	commit()
	for b.Loop() {
		commit()
	}
}
