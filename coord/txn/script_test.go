package txn

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/peer"
)

// TestScripts runs the scripts in testdata; -rewrite records their output. Each block starts with a new machine, and
// each of its lines is a command about one transactional id. A producer is written ID/EPOCH, and a partition a-0.
//
//	init TIMEOUT [PRODUCER]
//	add PRODUCER PARTITION..., verify PRODUCER PARTITION...
//	commit PRODUCER [old], abort PRODUCER [old]    old is the protocol before transaction.version 2
//	complete [PARTITION...]                        the last markers are written, but for those refused as too old
//	wait DURATION, jump DURATION, failover, doubt, skip-to EPOCH
func TestScripts(t *testing.T) {
	datadriven.Walk(t, "testdata/scripts", func(t *testing.T, path string) {
		datadriven.RunTest(t, path, func(t *testing.T, block *datadriven.TestData) string {
			s := &script{T: t, rig: newRig(t, "transactional.id.expiration.ms=7200000")}
			for line := range strings.Lines(block.Input) {
				s.run(strings.TrimSpace(line))
			}
			return s.out.String()
		})
	})
}

const scriptID = "tx"

type script struct {
	*testing.T
	rig   *rig
	out   strings.Builder
	calls []scriptedCall
	last  decision
}

type scriptedCall struct {
	*call
	line string
}

func (s *script) run(line string) {
	words, logged := strings.Fields(line), len(s.rig.Log)
	outcome := ""
	if c := s.command(words[0], words[1:]); c == nil {
		logged = min(logged, len(s.rig.Log)) // a failover compacts it
	} else if a, answered := s.rig.poll(c); answered {
		outcome = ": " + s.showAnswer(a)
	} else {
		outcome, s.calls = ": held", append(s.calls, scriptedCall{c, line})
	}
	fmt.Fprintf(&s.out, "%s%s\n", line, outcome)
	var answers []string
	s.calls = slices.DeleteFunc(s.calls, func(c scriptedCall) bool {
		a, answered := s.rig.poll(c.call)
		if answered {
			answers = append(answers, fmt.Sprintf("  answers %s: %s\n", c.line, s.showAnswer(a)))
		}
		return answered
	})
	for entry := range strings.Lines(s.rig.log.String()) {
		fmt.Fprint(&s.out, "  ", entry)
	}
	s.rig.log.Reset()
	for _, entry := range s.rig.Log[logged:] {
		fmt.Fprintf(&s.out, "  stores %s\n", s.showRecord(entry.Value))
	}
	for _, s.last = range s.rig.announced() {
		fmt.Fprintf(&s.out, "  sends %+v to%s\n", s.last.marker, showPartitions(s.last.partitions))
	}
	fmt.Fprint(&s.out, strings.Join(answers, ""))
}

func (s *script) command(verb string, args []string) *call {
	switch r := s.rig; verb {
	case "init":
		claimed := nobody()
		if len(args) > 1 {
			claimed = s.producer(args[1])
		}
		return r.init(scriptID, int32(s.duration(args[0]).Milliseconds()), claimed)
	case "add", "verify":
		return r.enlist(scriptID, s.producer(args[0]), verb == "add", s.partitions(args[1:])...)
	case "commit", "abort":
		return r.end(scriptID, s.producer(args[0]), verb == "commit", slices.Contains(args, "old"))
	case "complete":
		r.complete(s.last, s.partitions(args)...)
	case "wait":
		r.Advance(s.duration(args[0]))
	case "jump":
		r.Jump(s.duration(args[0]))
	case "failover":
		r.Compact()
		r.Reload()
	case "doubt":
		r.InDoubt = true
	case "skip-to":
		r.skipTo(scriptID, int16(s.number(args[0])))
	default:
		s.Fatalf("no command %q", verb)
	}
	return nil
}

func (s *script) check(err error) {
	if err != nil {
		s.Fatal(err)
	}
}

func (s *script) number(text string) int {
	n, err := strconv.Atoi(text)
	s.check(err)
	return n
}

func (s *script) duration(text string) time.Duration {
	d, err := time.ParseDuration(text)
	s.check(err)
	return d
}

func (s *script) producer(text string) batch.Producer {
	id, epoch, _ := strings.Cut(text, "/")
	return batch.Producer{ID: int64(s.number(id)), Epoch: int16(s.number(epoch))}
}

func (s *script) partitions(texts []string) (partitions []peer.TopicPartition) {
	for _, text := range texts {
		topic, index, _ := strings.Cut(text, "-")
		partitions = append(partitions, peer.TopicPartition{Topic: topic, Partition: int32(s.number(index))})
	}
	return partitions
}

func (*script) showAnswer(a answer) string {
	switch {
	case a.err != nil:
		return kerr.TypedErrorForCode(codeOf(a.err, true)).Message
	case a.enlisted != nil:
		return fmt.Sprint(a.enlisted)
	}
	return fmt.Sprintf("%d/%d", a.producer.ID, a.producer.Epoch)
}

func (s *script) showRecord(value []byte) string {
	if value == nil {
		return "a tombstone"
	}
	var v kmsg.TxnMetadataValue
	s.check(v.ReadFrom(value))
	text := fmt.Sprintf("%s %d/%d%s", v.State, v.ProducerID, v.ProducerEpoch, showPartitions(v.Topics))
	if v.PreviousProducerID != noID {
		text += fmt.Sprint(" previous=", v.PreviousProducerID)
	}
	if v.NextProducerID != noID {
		text += fmt.Sprint(" next=", v.NextProducerID)
	}
	return text
}

func showPartitions(set partitionSet) (text string) {
	for p := range set.all() {
		text += fmt.Sprintf(" %s-%d", p.Topic, p.Partition)
	}
	return text
}
