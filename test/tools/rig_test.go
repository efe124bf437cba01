package tools_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/test/internal/broker"
	"github.com/klamm-io/klamm/test/internal/jvm"
)

// A rig is some nodes, and Kafka's tools aimed at the first.
type rig struct {
	*jvm.Tools
	broker.Cluster
}

func (r rig) admin() *kadm.Client { return broker.Admin(r.T, r.Address) }

// change is Shows for a tool that changes the metadata.
func (r rig) change(tool, line string, rows ...string) {
	r.T.Helper()
	r.Shows(tool, line, rows...)
	r.settle()
}

// settle returns once every running broker has acted on all changes so far, which Kafka's do only after the answer.
// It waits for two later changes, and not for an expected one, so it hides no wrong result.
func (r rig) settle() {
	r.T.Helper()
	ctx, client := broker.Context(r.T), broker.Client(r.T, r.Address)
	defer client.Close()
	describe := kmsg.DescribeClientQuotasRequest{Strict: true, Components: []kmsg.DescribeClientQuotasRequestComponent{
		{EntityType: "client-id", Match: new("barrier")},
	}}
	for _, remove := range []bool{false, true} {
		altered, err := kadm.NewClient(client).AlterClientQuotas(ctx, []kadm.AlterClientQuotaEntry{{
			Entity: kadm.ClientQuotaEntity{{Type: "client-id", Name: new("barrier")}},
			Ops:    []kadm.AlterClientQuotaOp{{Key: "producer_byte_rate", Value: 1, Remove: remove}},
		}})
		broker.Must(r.T, err)
		broker.Must(r.T, altered[0].Err)
		for id, node := range r.Nodes {
			broker.Await(r.T, fmt.Sprint("the metadata of broker ", id), func() bool {
				if node.Exited() {
					return true
				}
				quotas, err := describe.RequestWith(ctx, client.Broker(int(id)))
				return err == nil && quotas.ErrorCode == 0 && (len(quotas.Entries) == 0) == remove
			})
		}
	}
}

func (r rig) viaController(tool, line string) string {
	r.T.Helper()
	return r.Run(tool, "--bootstrap-controller "+r.Controllers[2]+" "+line)
}

// until asks again and again for a state that the cluster reaches by itself.
func (r rig) until(tool, line, pattern string) {
	r.T.Helper()
	wanted := regexp.MustCompile(pattern)
	broker.Await(r.T, fmt.Sprintf("%q from kafka-%s %s", pattern, tool, line), func() bool {
		return wanted.MatchString(r.Ask(tool, line))
	})
}

// find returns the first group of a pattern that the text must match.
func (r rig) find(text, pattern string) string {
	r.T.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(text)
	if match == nil {
		r.T.Fatalf("no match of %q in:\n%s", pattern, text)
	}
	return match[1]
}

func (r rig) lacks(text, part string) {
	r.T.Helper()
	if strings.Contains(text, part) {
		r.T.Errorf("%q in:\n%s", part, text)
	}
}

func (r rig) equal(what string, got, want any) {
	r.T.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		r.T.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func (r rig) file(content string) string { return broker.File(r.T, "input", content) }

// jsonLines decodes the lines that hold an object, of which a tool must have printed some.
func jsonLines[T any](r rig, printed string) (values []T) {
	r.T.Helper()
	for line := range strings.Lines(printed) {
		if strings.HasPrefix(line, "{") {
			var value T
			broker.Must(r.T, json.Unmarshal([]byte(line), &value))
			values = append(values, value)
		}
	}
	if len(values) == 0 {
		r.T.Fatalf("no JSON in:\n%s", printed)
	}
	return values
}

func (r rig) create(topic, flags string) {
	r.T.Helper()
	r.change("topics", "--create --topic "+topic+" "+flags, "Created topic "+topic+".")
}

// origin is the timestamp of each partition's first record, from fill.
var origin = time.Now().Add(-time.Hour).UnixMilli()

// fill writes records a second apart. The third of partition 1 has the key k2 and the value 1/2.
func (r rig) fill(topic string, partition int32, count int) {
	r.T.Helper()
	var records []*kgo.Record
	for i := range count {
		records = append(records, &kgo.Record{
			Topic: topic, Partition: partition, Key: fmt.Append(nil, "k", i), Value: fmt.Append(nil, partition, "/", i),
			Timestamp: time.UnixMilli(origin + 1000*int64(i)),
		})
	}
	r.write(records...)
}

func (r rig) write(records ...*kgo.Record) {
	r.T.Helper()
	client := broker.Client(r.T, r.Address, kgo.RecordPartitioner(kgo.ManualPartitioner()))
	defer client.Close()
	broker.Must(r.T, client.ProduceSync(broker.Context(r.T), records...).FirstErr())
}

// stored gives each committed record of a topic as key=value, followed by its headers.
func (r rig) stored(topic string) (records []string) {
	r.T.Helper()
	text := func(field []byte) string {
		if field == nil {
			return "null"
		}
		return string(field)
	}
	for _, record := range broker.ReadCommitted(r.T, r.Address, topic) {
		printed := text(record.Key) + "=" + text(record.Value)
		for _, header := range record.Headers {
			printed += "," + header.Key + ":" + text(header.Value)
		}
		records = append(records, printed)
	}
	return records
}

// committed is a group's offset in partition 0 of a topic.
func (r rig) committed(group, topic string) int64 {
	r.T.Helper()
	offsets, err := r.admin().FetchOffsets(broker.Context(r.T), group)
	broker.Must(r.T, errors.Join(err, offsets.Error()))
	return offsets[topic][0].At
}

// stop ends a node cleanly, and returns once it is fenced.
func (r rig) stop(id int32) {
	r.T.Helper()
	r.Nodes[id].Signal(syscall.SIGTERM)
	r.Nodes[id].Wait()
	broker.Await(r.T, fmt.Sprintf("broker %d to be fenced", id), func() bool {
		return !strings.Contains(r.cluster("list-endpoints"), fmt.Sprintf("\n%d ", id))
	})
	r.settle()
}
