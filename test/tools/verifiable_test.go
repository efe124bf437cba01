package tools_test

import (
	"fmt"
	"slices"

	"github.com/klamm-io/klamm/test/internal/broker"
	"github.com/klamm-io/klamm/test/internal/jvm"
)

// An event is a line of either verifiable tool.
type event struct {
	Name, Key, Value, Exception string
	Offset, Sent, Acked         int64
}

// events lists what is asked of those that have a name.
func events(all []event, name string, field func(event) any) (fields []any) {
	for _, e := range all {
		if e.Name == name {
			fields = append(fields, field(e))
		}
	}
	return fields
}

func placed(e event) any { return fmt.Sprintf("%d:%s=%s", e.Offset, e.Key, e.Value) }

func verifiableProducer(r rig) {
	// It reports in a shutdown hook, so it needs a JVM of its own.
	produce := func(flags string) []event {
		r.T.Helper()
		return jsonLines[event](r, jvm.Kafka(r.T, "verifiable-producer", flags, "--bootstrap-server", r.Address).Run(r.T))
	}
	totals := func(e event) any { return fmt.Sprint(e.Acked, " of ", e.Sent) }
	r.create("numbered", "--config cleanup.policy=compact")
	all := produce(fmt.Sprint("--topic numbered --max-messages 3 --throughput 100 --value-prefix 7 --repeating-keys 2 ",
		"--message-create-time ", origin))
	r.equal("acknowledged", events(all, "producer_send_success", placed), "[0:0=7.0 1:1=7.1 2:0=7.2]")
	r.equal("totals", events(all, "tool_data", totals), "[3 of 3]")
	r.equal("records", r.stored("numbered"), "[0=7.0 1=7.1 0=7.2]")
	r.equal("timestamp", broker.ReadCommitted(r.T, r.Address, "numbered")[0].Timestamp.UnixMilli(), origin)

	all = produce("--topic numbered --max-messages 1 --acks 1") // a compacted topic takes no record without a key
	r.equal("refusals", events(all, "producer_send_error", func(e event) any { return e.Exception }),
		"[class org.apache.kafka.common.InvalidRecordException]")
	r.equal("totals", events(all, "tool_data", totals), "[0 of 1]")
}

func verifiableConsumer(r rig) {
	const assignors = "org.apache.kafka.clients.consumer."
	r.create("checked", "")
	r.fill("checked", 0, 2)
	for i, flags := range []string{
		"--group-protocol classic --assignment-strategy " + assignors + "RoundRobinAssignor --session-timeout 45000",
		"--group-protocol classic --assignment-strategy " + assignors + "CooperativeStickyAssignor --enable-autocommit",
		"--group-protocol classic --group-instance-id one",
		"--group-protocol consumer --group-remote-assignor range --enable-autocommit",
		"--group-protocol consumer --group-remote-assignor uniform --group-instance-id one",
	} {
		group := fmt.Sprint("checker", i)
		all := jsonLines[event](r,
			r.Ask("verifiable-consumer", "--topic checked --max-messages 2 --verbose --group-id "+group+" "+flags))
		r.equal(flags, events(all, "record_data", placed), "[0:k0=0/0 1:k1=0/1]")
		for _, name := range []string{"partitions_assigned", "records_consumed", "partitions_revoked", "shutdown_complete"} {
			r.equal(name, slices.ContainsFunc(all, func(e event) bool { return e.Name == name }), true)
		}
		r.equal("committed with "+flags, r.committed(group, "checked"), 2)
	}
	for flags, refusal := range map[string]string{
		"--reset-policy none": "NoOffsetForPartitionException",
		"--group-protocol consumer --group-remote-assignor absent": "UnsupportedAssignorException",
	} {
		broker.Contains(r.T, r.Ask("verifiable-consumer", "--topic checked --group-id refused "+flags), refusal)
	}
}
