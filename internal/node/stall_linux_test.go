package node_test

import (
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/internal/disk/memdisk"
	"github.com/klamm-io/klamm/internal/node/nodetest"
)

// A sync hangs on a worker, and an append on an event loop. The timeouts leave the report as the only ground for fencing.
func TestABrokerWhoseDiskHangsGivesUpItsPartitionsUntilItRecovers(t *testing.T) {
	t.Parallel()
	for _, kind := range []memdisk.Kind{memdisk.Sync, memdisk.Write} {
		t.Run(string(kind), func(t *testing.T) {
			c := startCluster(t, 2, "min.insync.replicas=2", "log.flush.interval.messages=1",
				"broker.session.timeout.ms=600000", "klamm.fast.failover.silence.ms=300000")
			files := memdisk.New()
			nodetest.StartOn(t, files, append(c.Properties(1), "node.id=3", "process.roles=broker",
				"listeners=PLAINTEXT://127.0.0.1:0", "klamm.http.listener=", "log.dirs=/data")...)
			c.awaitLog("Unfenced a broker", "broker=3")
			must(t, c.create(c.Address(1), "orders", time.Minute, []int32{3, 1}))
			c.produce(1, "orders", 0, "before")

			gate := make(chan struct{})
			release := sync.OnceFunc(func() { close(gate) })
			defer release()
			files.Intercept(func(op memdisk.Op) error {
				if op.Kind == kind && strings.Contains(op.Path, "orders-0") {
					<-gate
				}
				return nil
			})
			produced := make(chan error, 1)
			c.client(c.Address(1)).Produce(c.ctx, &kgo.Record{Topic: "orders", Value: []byte("during")},
				func(_ *kgo.Record, err error) { produced <- err })
			c.awaitLog("Elected a leader", "broker 3 was fenced: it reports a stalled disk or event loop", "leader=1")

			release()
			must(t, <-produced) // which needs broker 3 back in sync
			c.produce(1, "orders", 0, "after")
			c.expect(1, "orders", 0, "before", "during", "after")
		})
	}
}
