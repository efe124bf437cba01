package compat_test

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/test/internal/broker"
	"github.com/klamm-io/klamm/test/internal/jvm"
)

// readCommitted returns a topic's committed records, once no transaction is open on it.
func readCommitted(t *testing.T, seeds, topic string) (records []*kgo.Record) {
	t.Helper()
	client := broker.Client(t, seeds, kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.KeepControlRecords(), kgo.FetchMaxWait(100*time.Millisecond))
	defer client.Close()
	ctx := broker.Context(t)
	ends, err := kadm.NewClient(client).ListEndOffsets(ctx, topic)
	broker.Must(t, errors.Join(err, ends.Error()))
	unread := ends[topic]
	maps.DeleteFunc(unread, func(_ int32, end kadm.ListedOffset) bool { return end.Offset == 0 })
	for len(unread) > 0 {
		fetches := client.PollFetches(ctx)
		broker.Must(t, fetches.Err())
		for record := range fetches.RecordsAll() {
			if record.Offset+1 >= unread[record.Partition].Offset {
				delete(unread, record.Partition)
			}
			if !record.Attrs.IsControl() {
				records = append(records, record)
			}
		}
	}
	return records
}

// format reads all of a topic with kafka-console-consumer and one of Kafka's formatters.
func format(k *jvm.Tools, topic, formatter string) string {
	k.T.Helper()
	count := len(readCommitted(k.T, k.Address, topic))
	printed := k.Ask("console-consumer", fmt.Sprintf("--topic %s --partition 0 --offset earliest --max-messages %d "+
		"--isolation-level read_committed --formatter org.apache.kafka.tools.consumer.%s", topic, count, formatter))
	broker.Contains(k.T, printed, fmt.Sprintf("Processed a total of %d messages", count))
	return printed
}

// dump runs kafka-dump-log on a partition's segments, of which it must understand every line.
func dump(k *jvm.Tools, node *broker.Node, partition, flags string) string {
	k.T.Helper()
	segments, err := filepath.Glob(filepath.Join(node.Dir, partition, "*.log"))
	broker.Must(k.T, err)
	printed := k.Run("dump-log", flags+" --files "+strings.Join(segments, ","))
	// It lists the gaps of any compacted log.
	sound := regexp.MustCompile(`^(Dumping |Log starting offset: |baseOffset: .* isvalid: true|\| offset: |` +
		`Non-consecutive offsets in |  \d+ is followed by )`)
	for line := range strings.Lines(printed) {
		if !sound.MatchString(line) || strings.Contains(line, "Unknown") || strings.Contains(line, "Error") {
			k.T.Errorf("kafka-dump-log says: %s", line)
		}
	}
	return printed
}
