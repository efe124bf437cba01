package tools_test

import (
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/test/internal/broker"
	"github.com/klamm-io/klamm/test/internal/jvm"
)

func getOffsets(r rig) {
	const tool = "get-offsets"
	r.create("clicks", "--partitions 3")
	r.create("clocks", "")
	r.fill("clicks", 0, 5)
	r.fill("clicks", 1, 2)
	r.write(&kgo.Record{Topic: "clicks", Timestamp: time.UnixMilli(origin)})
	r.Ask("delete-records", deletion(r, "clicks", 0, 1))

	for when, rows := range map[any][]string{
		"latest":                  {"clicks:0:6", "clicks:1:2", "clicks:2:0"},
		"earliest":                {"clicks:0:1", "clicks:1:0", "clicks:2:0"},
		"earliest-local":          {"clicks:0:1", "clicks:1:0", "clicks:2:0"},
		"max-timestamp":           {"clicks:0:4", "clicks:1:1"},
		"latest-tiered":           nil,
		"earliest-pending-upload": nil,
		origin:                    {"clicks:0:1", "clicks:1:0"},
		origin + 2500:             {"clicks:0:3"},
		origin + 9000:             nil,
	} {
		r.Shows(tool, fmt.Sprint("--topic clicks --time ", when), rows...)
	}
	r.Shows(tool, "--topic cl.cks --partitions 0,2", "clicks:0:6", "clicks:2:0", "clocks:0:0")
	r.Shows(tool, "--topic-partitions clicks:1-,clocks", "clicks:1:2", "clicks:2:0", "clocks:0:0")
	broker.Contains(r.T, r.Refused(tool, "--topic absent"), "Could not match any topic-partitions")
}

func internalTopics(r rig) {
	const offsets = "__consumer_offsets"
	broker.Must(r.T, r.admin().FindGroupCoordinators(broker.Context(r.T), "any")["any"].Err)
	r.settle()
	for _, listing := range []struct{ tool, line, exclusion string }{
		{"topics", "--list", " --exclude-internal"},
		{"topics", "--describe", " --exclude-internal"},
		{"get-offsets", "", " --exclude-internal-topics"},
	} {
		broker.Contains(r.T, r.Ask(listing.tool, listing.line), offsets)
		r.lacks(r.Ask(listing.tool, listing.line+listing.exclusion), offsets)
	}
	broker.Contains(r.T, r.Ask("configs", "--describe --topic "+offsets), "cleanup.policy=compact ")
}

// deletion returns the flag that has kafka-delete-records cut one partition.
func deletion(r rig, topic string, partition, offset int) string {
	return "--offset-json-file " + r.file(fmt.Sprintf(
		`{"version": 1, "partitions": [{"topic": %q, "partition": %d, "offset": %d}]}`, topic, partition, offset))
}

func deleteRecords(r rig) {
	const tool = "delete-records"
	r.create("trimmed", "--replica-assignment 2:3:1,3:1:2")
	r.create("folded", "--config cleanup.policy=compact")
	r.fill("trimmed", 0, 5)
	r.fill("trimmed", 1, 5)
	cut := func(partition, offset, start int) {
		r.T.Helper()
		jvm.Table(r.T, r.Ask(tool, deletion(r, "trimmed", partition, offset)), "Executing records delete operation",
			"Records delete operation completed:", fmt.Sprintf("partition: trimmed-%d low_watermark: %d", partition, start))
	}
	cut(0, 3, 3)
	cut(0, 2, 3)
	broker.Contains(r.T, r.Ask(tool, deletion(r, "trimmed", 1, 6)), "trimmed-1\terror: ", "OffsetOutOfRangeException")
	broker.Contains(r.T, r.Ask(tool, deletion(r, "folded", 0, 0)), "folded-0\terror: ", "PolicyViolationException")
	cut(1, -1, 5)
	r.Shows("get-offsets", "--topic trimmed --time earliest", "trimmed:0:3", "trimmed:1:5")
	r.reads("--topic trimmed --partition 0 --from-beginning", "0/3", "0/4")
}
