package compat_test

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/klamm-io/klamm/test/internal/broker"
	"github.com/klamm-io/klamm/test/internal/jvm"
)

// format reads all of a topic with kafka-console-consumer and one of Kafka's formatters.
func format(k *jvm.Tools, topic, formatter string) string {
	k.T.Helper()
	count := len(broker.ReadCommitted(k.T, k.Address, topic))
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
