// Package clients_test holds three releases of the Java client, and kcat, to exact results.
package clients_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/test/internal/broker"
	"github.com/klamm-io/klamm/test/internal/jvm"
)

// releases name sets of jars, each with one Java client.
var releases = []string{"2.8", "3.9", "4.4"}

// codecs are in the order of their numbers in a batch.
var codecs = []string{"none", "gzip", "snappy", "lz4", "zstd"}

// quickGroups has groups rebalance without waiting, and gives each kind of coordinator one partition.
var quickGroups = []string{
	"group.initial.rebalance.delay.ms=0", "group.consumer.heartbeat.interval.ms=200",
	"group.consumer.min.heartbeat.interval.ms=200", "group.consumer.assignment.interval.ms=0",
	"offsets.topic.num.partitions=1", "transaction.state.log.num.partitions=1",
}

// java runs a program of the folder java, compiled against one release of the client.
func java(t *testing.T, release, program string, args ...string) broker.Command {
	t.Helper()
	flags := []string{"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"}
	return jvm.Classes{Jars: "client-" + release, Sources: "java"}.JavaWith(t, flags, "io.klamm.clients."+program, args...)
}

// The results that each call must give are in the Java program, and are the same for every release.
func TestJavaClients(t *testing.T) {
	for _, release := range releases {
		t.Run(release, func(t *testing.T) {
			parts := []string{"records", "transactions", "eager", "cooperative", "admin"}
			if release != "2.8" {
				parts = append(parts, "consumer")
			}
			cluster := broker.StartCluster(t, slices.Concat(quickGroups,
				[]string{broker.StandardAuthorizer, "super.users=User:ANONYMOUS"})...)
			printed := java(t, release, "Checks", append([]string{cluster.Seeds()}, parts...)...).Run(t)
			if want := "passed " + strings.Join(parts, "\npassed ") + "\n"; printed != want {
				t.Errorf("got\n%swant\n%s", printed, want)
			}
			checkStoredCodecs(t, cluster.Seeds())
		})
	}
}

// checkStoredCodecs wants the topic of each codec's name to begin with an idempotent producer's batch in that codec.
// A client that misjudges the broker falls back to a plain batch without a word.
func checkStoredCodecs(t *testing.T, seeds string) {
	t.Helper()
	for number, codec := range codecs {
		client := broker.Client(t, seeds, kgo.ConsumeTopics(codec))
		fetches := client.PollRecords(broker.Context(t), 1)
		broker.Must(t, fetches.Err())
		if first := fetches.Records()[0]; int(first.Attrs.CompressionType()) != number || first.ProducerID < 0 {
			t.Errorf("%s is stored with codec %d and producer id %d", codec, first.Attrs.CompressionType(), first.ProducerID)
		}
		client.Close()
	}
}
