package controller

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/meta/record"
	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/uuid"
)

// TestDecisions runs the scripts in testdata; -rewrite records their output. A command is one request, and each line
// of its input an item. Replicas are written 1,2 and partitions are separated by a slash.
//
//	settings                 KEY=VALUE
//	register id=N
//	producer-ids id=N epoch=N
//	create                   NAME PARTITIONS FACTOR [on=PARTITION:REPLICAS/...] [KEY=VALUE]...
//	grow                     NAME TOTAL [on=REPLICAS/...]
//	delete                   NAME or id:N, for the Nth id made
//	alter [replace]          topic:NAME, broker:N or defaults, then KEY=VALUE, KEY+=VALUE or -KEY...
//	show
func TestDecisions(t *testing.T) {
	datadriven.Walk(t, "testdata/decisions", func(t *testing.T, path string) {
		s := &script{t: t, image: &meta.Image{}, settings: loadSettings(t)}
		datadriven.RunTest(t, path, s.run)
	})
}

func loadSettings(t failer, overrides ...string) *config.Settings {
	settings, err := config.Load(config.Input{Overrides: overrides})
	if err != nil {
		t.Fatal(err)
	}
	return settings
}

type script struct {
	t        *testing.T
	image    *meta.Image
	settings *config.Settings
	lastID   byte
}

func (s *script) run(t *testing.T, command *datadriven.TestData) string {
	switch command.Cmd {
	case "settings":
		s.settings = loadSettings(t, strings.Fields(command.Input)...)
		return "ok"
	case "show":
		return show(s.image)
	}
	d := &decision{settings: s.settings, builder: meta.NewBuilder(s.image), newID: func() uuid.UUID {
		s.lastID++
		return uuid.UUID{s.lastID}
	}}
	output := s.decide(d, command)

	// The script goes on from the encoded records, as a restart would.
	batch, err := record.Encode(d.records)
	replayed := meta.NewBuilder(s.image)
	if err = errors.Join(err, d.broken, replayed.Apply(s.image.Index+1, batch)); err != nil {
		t.Fatal(err)
	}
	s.image = replayed.Image()
	return fmt.Sprintf("%s\n%d record(s)", output, len(d.records))
}

func (s *script) decide(d *decision, command *datadriven.TestData) string {
	var id, epoch int
	command.MaybeScanArgs(s.t, "id", &id)
	command.MaybeScanArgs(s.t, "epoch", &epoch)
	var results []peer.Result
	switch command.Cmd {
	case "register":
		epoch, err := d.registerBroker(peer.Registration{ID: int32(id)})
		return outcome(err, fmt.Sprint("epoch ", epoch))
	case "producer-ids":
		block, err := d.allocateProducerIDs(int32(id), int64(epoch))
		return outcome(err, fmt.Sprintf("%d up to %d", block.First, block.End))
	case "create":
		results = each(items(command, s.newTopic), (*decision).createTopic)(d)
	case "grow":
		results = each(items(command, s.growth), (*decision).createPartitions)(d)
	case "delete":
		results = d.deleteTopics(items(command, s.topicRef))
	case "alter":
		parse := func(words []string) peer.Alteration { return s.alteration(words, command.HasArg("replace")) }
		results = each(items(command, parse), (*decision).alterConfig)(d)
	default:
		s.t.Fatalf("%s: unknown command %q", command.Pos, command.Cmd)
	}
	lines := make([]string, len(results))
	for i, result := range results {
		lines[i] = outcome(result.Err, "ok")
	}
	return strings.Join(lines, "\n")
}

func items[Item any](command *datadriven.TestData, parse func(words []string) Item) (items []Item) {
	for line := range strings.Lines(command.Input) {
		items = append(items, parse(strings.Fields(line)))
	}
	return items
}

func outcome(err error, success string) string {
	if err == nil {
		return success
	}
	code, _ := errors.AsType[*kerr.Error](err)
	return fmt.Sprintf("%s: %v", code.Message, err)
}

func (s *script) number(text string) int32 {
	n, err := strconv.ParseInt(text, 10, 32)
	if err != nil {
		s.t.Fatal(err)
	}
	return int32(n)
}

func (s *script) replicas(text string) (ids []int32) {
	for id := range strings.FieldsFuncSeq(text, func(c rune) bool { return c == ',' }) {
		ids = append(ids, s.number(id))
	}
	return ids
}

func (s *script) newTopic(words []string) peer.NewTopic {
	topic := peer.NewTopic{Name: words[0], Partitions: s.number(words[1]), ReplicationFactor: int16(s.number(words[2]))}
	for _, word := range words[3:] {
		assignment, ok := strings.CutPrefix(word, "on=")
		if !ok {
			topic.Config = append(topic.Config, parseChange(word))
			continue
		}
		for one := range strings.SplitSeq(assignment, "/") {
			partition, replicas, _ := strings.Cut(one, ":")
			topic.Assignments = append(topic.Assignments,
				peer.Assignment{Partition: s.number(partition), Replicas: s.replicas(replicas)})
		}
	}
	return topic
}

func (s *script) growth(words []string) peer.Growth {
	growth := peer.Growth{Topic: words[0], Total: s.number(words[1])}
	if len(words) > 2 {
		for replicas := range strings.SplitSeq(strings.TrimPrefix(words[2], "on="), "/") {
			growth.Replicas = append(growth.Replicas, s.replicas(replicas))
		}
	}
	return growth
}

func (s *script) topicRef(words []string) peer.TopicRef {
	if n, ok := strings.CutPrefix(words[0], "id:"); ok {
		return peer.TopicRef{ID: uuid.UUID{byte(s.number(n))}}
	}
	return peer.TopicRef{Name: words[0]}
}

func (s *script) alteration(words []string, replace bool) peer.Alteration {
	a := peer.Alteration{Scope: config.ClusterScope, Replace: replace}
	switch kind, name, _ := strings.Cut(words[0], ":"); kind {
	case "topic":
		a.Scope, a.Topic = config.TopicScope, name
	case "broker":
		a.Scope, a.Broker = config.NodeScope, s.number(name)
	}
	for _, word := range words[1:] {
		a.Changes = append(a.Changes, parseChange(word))
	}
	return a
}

func parseChange(word string) config.Change {
	if key, ok := strings.CutPrefix(word, "-"); ok {
		return config.Change{Key: key, Op: config.Delete}
	}
	key, value, _ := strings.Cut(word, "=")
	if key, ok := strings.CutSuffix(key, "+"); ok {
		return config.Change{Key: key, Op: config.Append, Value: &value}
	}
	return config.Change{Key: key, Op: config.Set, Value: &value}
}

func show(image *meta.Image) string {
	lines := []string{fmt.Sprint("defaults ", image.BrokerConfig(meta.AllBrokers))}
	for _, broker := range image.Brokers() {
		lines = append(lines, fmt.Sprintf("broker %d epoch=%d %v", broker.ID, broker.Epoch, image.BrokerConfig(broker.ID)))
	}
	for topic := range image.Topics() {
		lines = append(lines, fmt.Sprintf("topic %s id:%d %v", topic.Name, topic.ID[0], topic.Config))
		for i, p := range topic.Partitions {
			lines = append(lines,
				fmt.Sprintf("  %d: leader=%d epoch=%d replicas=%v isr=%v", i, p.Leader, p.LeaderEpoch, p.Replicas, p.ISR))
		}
	}
	for _, id := range image.RemovedTopics() {
		lines = append(lines, fmt.Sprintf("removed id:%d", id[0]))
	}
	return strings.Join(lines, "\n")
}
