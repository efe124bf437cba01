package pipelines_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/test/internal/broker"
	"github.com/klamm-io/klamm/test/internal/jvm"
)

// Without restarts, any error that reaches the job ends it.
const flinkSettings = `
parallelism.default=2
restart-strategy.type=none
execution.checkpointing.interval=1s
execution.checkpointing.externalized-checkpoint-retention=RETAIN_ON_CANCELLATION
rest.address=127.0.0.1
rest.bind-address=127.0.0.1
rest.bind-port=0
jobmanager.rpc.address=127.0.0.1
jobmanager.bind-host=127.0.0.1
taskmanager.host=127.0.0.1
taskmanager.bind-host=127.0.0.1
`

func TestFlinkSQLIsExactWhileBrokersAndFlinkAreKilled(t *testing.T) {
	t.Parallel()
	f := startOrderFlow(t, "large", "totals")
	f.createTopics("orders", "large", "totals")
	f.place = flinkOrders(f)
	checkpoints := t.TempDir()
	flink := startFlink(f, "execution.checkpointing.dir=file://"+checkpoints)
	f.awaitProgress("the start")

	f.killBroker(f.awaitTransaction("totals.*"), "the coordinator of an open transaction")

	// The next job commits the checkpoint's transactions again, from new connections, and aborts the later ones.
	f.awaitTransaction("large.*")
	f.kill(flink)
	startFlink(f, "execution.checkpointing.dir=file://"+t.TempDir(),
		"execution.state-recovery.path=file://"+flinkCheckpoint(t, checkpoints))
	f.awaitProgress("the death of Flink")

	f.killBroker(f.awaitTransaction("large.*"), "the coordinator of an open transaction")
	f.verify()
	f.await("Flink's group to have committed every order", func() bool {
		offsets, err := f.admin.FetchOffsets(broker.Context(t), "flink")
		committed := 0
		offsets.Each(func(o kadm.OffsetResponse) { committed += int(o.At) })
		return err == nil && committed == f.placed
	})
}

// flinkOrders works out what flink/orders.sql makes of each order.
func flinkOrders(f *orderFlow) func(int) {
	const customers = 20
	var totals [customers]int
	return func(order int) {
		customer, amount := order%customers, order*37%101
		key := fmt.Sprintf(`{"customer":%d}`, customer)
		record := &kgo.Record{Topic: "orders", Key: []byte(key),
			Value: fmt.Appendf(nil, `{"id":%d,"customer":%d,"amount":%d}`, order, customer, amount)}
		f.client.Produce(f.t.Context(), record, nil) // a failure leaves results missing
		totals[customer] += amount
		f.expect("totals", key, fmt.Sprintf(`{"orders":%d,"total":%d}`, order/customers+1, totals[customer]))
		if amount >= 30 {
			f.expect("large", key, fmt.Sprintf(`{"id":%d,"cents":%d}`, order, 100*amount))
		}
	}
}

func startFlink(f *orderFlow, settings ...string) *broker.Process {
	script, err := os.ReadFile("flink/orders.sql")
	broker.Must(f.t, err)
	args := []string{broker.File(f.t, "orders.sql", strings.ReplaceAll(string(script), "$BROKERS", f.Seeds()))}
	args = append(append(args, strings.Fields(flinkSettings)...), settings...)
	flink := jvm.Classes{Jars: "flink", Sources: "flink"}
	return f.start(flink.JavaWith(f.t, []string{"-Xmx512m"}, "io.klamm.pipelines.RunSql", args...))
}

// flinkCheckpoint is the latest complete checkpoint of the one job that has used a folder.
func flinkCheckpoint(t *testing.T, folder string) (latest string) {
	t.Helper()
	complete, err := filepath.Glob(filepath.Join(folder, "*", "chk-*", "_metadata"))
	broker.Must(t, err)
	for _, path := range complete {
		if len(path) >= len(latest) { // Glob sorts them, but chk-10 before chk-9
			latest = path
		}
	}
	if latest == "" {
		t.Fatal("Flink has left no checkpoint")
	}
	return latest
}
