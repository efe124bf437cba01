package tools_test

import (
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/test/internal/broker"
	"github.com/klamm-io/klamm/test/internal/jvm"
)

func consoleProducer(r rig) {
	// It flushes in a shutdown hook, so it needs a JVM of its own.
	produce := func(flags, input string) *broker.Process {
		command := jvm.Kafka(r.T, "console-producer", "--topic typed --bootstrap-server "+r.Address+" "+flags)
		command.Stdin = input
		return command.Start(r.T)
	}
	r.create("typed", "--config max.message.bytes=200")
	reader := r.file("parse.key=true\nkey.separator=:\nnull.marker=NULL\n")
	var want []string
	for _, run := range []struct{ flags, input, stored string }{
		{"--timeout 0 --batch-size 100 --command-config " + r.file("client.id=typist"), "é\n\n", "null=é null="},
		{"--sync --request-required-acks 1 --reader-config " + reader, "a:1\nNULL:2\nb:NULL\n", "a=1 null=2 b=null"},
		{"--reader-property parse.key=true --reader-property parse.headers=true", "h:1,i:2\tc\t3\n", "c=3,h:1,i:2"},
		{"--request-required-acks 0 --compression-codec", "unanswered\n", "null=unanswered"},
	} {
		producer := produce(run.flags, run.input)
		r.equal(run.flags, fmt.Sprint(producer.Wait(), producer.Stdout(), producer.Stderr()), "0")
		want = append(want, strings.Fields(run.stored)...)
		r.until("get-offsets", "--topic typed", fmt.Sprintf("typed:0:%d\n", len(want)))
	}
	tooLarge := produce("--sync", strings.Repeat("x", 300)+"\n")
	r.equal("exit code", tooLarge.Wait(), 1)
	broker.Contains(r.T, tooLarge.Stderr(), "RecordTooLargeException")
	r.equal("records", r.stored("typed"), want)
}

// reads checks all that kafka-console-consumer prints when it is stopped after these lines.
func (r rig) reads(flags string, lines ...string) {
	r.T.Helper()
	printed := r.Ask("console-consumer", fmt.Sprint("--max-messages ", len(lines), " ", flags))
	if strings.HasPrefix(printed, "The consumer rebalance protocol") { // advice to a classic consumer
		_, printed, _ = strings.Cut(printed, "\n")
	}
	r.equal(flags, printed, fmt.Sprintf("%s\nProcessed a total of %d messages\n", strings.Join(lines, "\n"), len(lines)))
}

func consoleConsumer(r rig) {
	r.create("read", "")
	r.fill("read", 0, 4)
	r.write(&kgo.Record{Topic: "read", Key: []byte{0, 0, 0, 7}, Headers: []kgo.RecordHeader{{Key: "h", Value: []byte("1")}}})

	const partition = "--topic read --partition 0 "
	r.reads(partition+"--offset earliest", "0/0", "0/1")
	formatter := r.file("print.timestamp=true\nprint.partition=true\nprint.offset=true\nprint.key=true\n")
	r.reads(partition+"--offset 2 --formatter-config "+formatter,
		fmt.Sprintf("CreateTime:%d\tPartition:0\tOffset:2\tk2\t0/2", origin+2000))
	r.reads(partition+"--offset 4 --formatter-property print.key=true --formatter-property print.headers=true "+
		"--key-deserializer org.apache.kafka.common.serialization.IntegerDeserializer", "h:1\t7\tnull")
	broker.Contains(r.T, r.Ask("console-consumer", partition+"--offset latest --timeout-ms 500"),
		"Processed a total of 0 messages")

	for _, protocol := range []string{"classic", "consumer"} {
		member := " --from-beginning --command-property group.protocol=" + protocol + " --group " + protocol
		r.reads("--topic read"+member, "0/0", "0/1")
		r.reads("--include rea."+member, "0/2")
		r.equal("committed by "+protocol, r.committed(protocol, "read"), 3)
	}
	r.reads("--topic read --from-beginning --command-property group.protocol=classic", "0/0")
}

func consoleConsumerIsolation(r rig) {
	r.create("ledger", "")
	ctx := broker.Context(r.T)
	client := broker.Client(r.T, r.Address, kgo.TransactionalID("clerk"), kgo.DefaultProduceTopic("ledger"))
	for _, outcome := range []string{"aborted", "committed"} {
		broker.Must(r.T, client.BeginTransaction())
		broker.Must(r.T, client.ProduceSync(ctx, kgo.StringRecord(outcome)).FirstErr())
		broker.Must(r.T, client.EndTransaction(ctx, outcome == "committed"))
	}
	const flags = "--topic ledger --partition 0 --from-beginning --isolation-level "
	r.reads(flags+"read_uncommitted", "aborted", "committed")
	r.reads(flags+"read_committed", "committed")
}
