package controller

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/uuid"
)

// TestDecisions runs the scripts in testdata; -rewrite records their output, which is the answers and then the log.
// A command is one request, and each line of its input an item. Replicas are written 1,2 and partitions are separated
// by a slash. The commands of brokers are listed at (*script).fromBroker, and those of time at (*script).wait.
//
//	settings                 KEY=VALUE
//	create                   NAME PARTITIONS FACTOR [on=PARTITION:REPLICAS/...] [KEY=VALUE]...
//	grow                     NAME TOTAL [on=REPLICAS/...]
//	delete                   NAME or id:N, for the Nth id made
//	alter [replace]          topic:NAME, broker:N or defaults, then KEY=VALUE, KEY+=VALUE or -KEY...
//	elect [unclean]          NAME PARTITION
//	move [same-factor]       NAME PARTITION REPLICAS or cancel
//	feature                  NAME LEVEL
//	controller id=N max=N, unregister id=N [controller], rebalance, recover, show
func TestDecisions(t *testing.T) {
	datadriven.Walk(t, "testdata/decisions", func(t *testing.T, path string) {
		s := &script{t: t, world: newWorld(t, meta.Levels{Min: 1, Max: 1}), voters: []int32{1, 2, 3}}
		s.logger = slog.New(slog.NewTextHandler(&s.log, &slog.HandlerOptions{ReplaceAttr: withoutTimeAndID}))
		datadriven.RunTest(t, path, s.run)
	})
}

func withoutTimeAndID(_ []string, attr slog.Attr) slog.Attr {
	if attr.Key == slog.TimeKey || attr.Key == "id" {
		return slog.Attr{}
	}
	return attr
}

type script struct {
	*world
	t        *testing.T
	log      bytes.Buffer
	voters   []int32
	liveness *liveness
}

func (s *script) run(t *testing.T, command *datadriven.TestData) string {
	var output string
	switch command.Cmd {
	case "settings":
		s.settings, s.liveness = loadSettings(t, strings.Fields(command.Input)...), nil
	case "show":
		return show(s.image)
	case "recover":
		s.recover()
	case "wait":
		s.wait(command)
	case "start", "register", "beat", "fence", "producer-ids", "isr", "report":
		output = s.fromBroker(command)
	default:
		s.decide(func(d *decision) { output = outcomes(s.fromAdmin(d, command)) })
	}
	defer s.log.Reset()
	return strings.TrimSpace(output + "\n" + strings.NewReplacer("level=", "", "msg=", "").Replace(s.log.String()))
}

func (s *script) fromAdmin(d *decision, command *datadriven.TestData) (results []peer.Result, err error) {
	switch command.Cmd {
	case "create":
		return each(items(command, s.newTopic), (*decision).createTopic)(d)
	case "grow":
		return each(items(command, s.growth), (*decision).createPartitions)(d)
	case "delete":
		return d.deleteTopics(items(command, s.topicRef)), nil
	case "alter":
		parse := func(words []string) peer.Alteration { return s.alteration(words, command.HasArg("replace")) }
		return each(items(command, parse), (*decision).alterConfig)(d)
	case "elect":
		return items(command, func(words []string) peer.Result {
			return peer.Result{Err: d.electLeader(s.partition(words), command.HasArg("unclean"))}
		}), nil
	case "move":
		return items(command, func(words []string) peer.Result {
			return peer.Result{Err: d.reassign(s.move(words), !command.HasArg("same-factor"))}
		}), nil
	case "feature":
		return nil, d.updateFeatures(items(command, func(words []string) peer.FeatureUpdate {
			return peer.FeatureUpdate{Name: words[0], Level: int16(s.number(words[1]))}
		}), s.voters)
	case "controller":
		d.registerController(s.arg(command, "id", 0), meta.Levels{Min: 1, Max: int16(s.arg(command, "max", 1))})
	case "unregister":
		if command.HasArg("controller") {
			return nil, d.unregisterController(s.arg(command, "id", 0), s.voters)
		}
		return nil, d.unregisterBroker(s.arg(command, "id", 0))
	case "rebalance":
		d.rebalance()
	default:
		s.t.Fatalf("%s: unknown command %q", command.Pos, command.Cmd)
	}
	return nil, nil
}

func (s *script) recover() {
	snapshot, err := RecoveredSnapshot(s.image, s.image, s.now.Add(time.Hour))
	builder := meta.NewBuilder(&meta.Image{})
	if err = errors.Join(err, builder.Apply(s.image.Index+1000, snapshot)); err != nil {
		s.t.Fatal(err)
	}
	s.image = builder.Image()
}

func (s *script) arg(command *datadriven.TestData, name string, otherwise int) int32 {
	command.MaybeScanArgs(s.t, name, &otherwise)
	return int32(otherwise)
}

func (s *script) list(command *datadriven.TestData, name string) []int32 {
	arg, _ := command.Arg(name)
	return s.replicas(strings.Join(arg.Vals, ","))
}

func (s *script) partition(words []string) peer.TopicPartition {
	return peer.TopicPartition{Topic: words[0], Partition: s.number(words[1])}
}

func (s *script) move(words []string) peer.Move {
	if words[2] == "cancel" {
		return peer.Move{TopicPartition: s.partition(words)}
	}
	return peer.Move{TopicPartition: s.partition(words), Target: append([]int32{}, s.replicas(words[2])...)}
}

func outcomes(results []peer.Result, err error) string {
	if len(results) == 0 {
		return outcome(err, "ok")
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
	var lines []string
	if defaults := image.BrokerConfig(meta.AllBrokers); len(defaults) > 0 {
		lines = append(lines, fmt.Sprint("defaults ", defaults))
	}
	for _, b := range image.Brokers() {
		lines = append(lines, withoutEmpty("broker %d epoch=%d fenced=%t stopping=%t cordoned=%t %v",
			b.ID, b.Epoch, b.Fenced, b.Stopping, b.Cordoned, image.BrokerConfig(b.ID)))
	}
	for topic := range image.Topics() {
		lines = append(lines, withoutEmpty("topic %s id:%d %v", topic.Name, topic.ID[0], topic.Config))
		for i, p := range topic.Partitions {
			lines = append(lines, "  "+withoutEmpty(
				"%d: leader=%d epochs=%d/%d min=%d replicas=%v isr=%v elr=%v known=%v adding=%v removing=%v offline=%v",
				i, p.Leader, p.LeaderEpoch, p.Epoch, p.MinISR, p.Replicas, p.ISR, p.ELR, p.LastKnownELR,
				p.Adding, p.Removing, p.Offline))
		}
	}
	for _, id := range image.RemovedTopics() {
		lines = append(lines, fmt.Sprintf("removed id:%d", id[0]))
	}
	return strings.Join(lines, "\n")
}

func withoutEmpty(format string, args ...any) string {
	return strings.Join(slices.DeleteFunc(strings.Fields(fmt.Sprintf(format, args...)), func(word string) bool {
		return strings.HasSuffix(word, "[]") || strings.HasSuffix(word, "=false")
	}), " ")
}
