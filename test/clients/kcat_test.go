package clients_test

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/test/internal/broker"
)

// padding makes a record worth compressing, and fills the block in which kcat reads its input.
var padding = strings.Repeat("z", 1024)

// kcat takes the words of the line as its arguments.
func kcat(seeds, line string, more ...string) broker.Command {
	return broker.Command{Args: slices.Concat([]string{"kcat", "-b", seeds, "-m", "60"}, strings.Fields(line), more)}
}

// startPiped starts a command, and returns the other end of its input too.
func startPiped(t *testing.T, command broker.Command) (*broker.Process, *os.File) {
	t.Helper()
	reader, writer, err := os.Pipe()
	broker.Must(t, err)
	command.Input = reader
	process := command.Start(t)
	broker.Must(t, reader.Close())
	return process, writer
}

// A kcatRig is a broker for kcat, with an admin client beside it.
type kcatRig struct {
	t       *testing.T
	address string
	admin   *kadm.Client
}

func startKcatRig(t *testing.T, partitions int32, topics ...string) kcatRig {
	t.Helper()
	node := broker.Start(t, quickGroups...)
	k := kcatRig{t, node.Address, broker.Admin(t, node.Address)}
	created, err := k.admin.CreateTopics(broker.Context(t), partitions, 1, map[string]*string{"retention.ms": new("-1")}, topics...)
	broker.Must(t, errors.Join(err, created.Error()))
	return k
}

func (k kcatRig) write(line, input string) {
	k.t.Helper()
	command := kcat(k.address, "-P "+line)
	command.Stdin = input
	command.Run(k.t)
}

func (k kcatRig) expect(line, want string) {
	k.t.Helper()
	if got := kcat(k.address, line).Run(k.t); got != want {
		k.t.Errorf("kcat %s printed\n%s\nwant\n%s", line, got, want)
	}
}

func TestKcatWritesAndReadsEveryCodecWithHeadersAndNulls(t *testing.T) {
	k := startKcatRig(t, 1, codecs...)
	for _, codec := range codecs {
		k.write("-X enable.idempotence=true -Z -K : -H a=1 -H a -H b= -t "+codec+" -z "+codec, "k:"+padding+"\n:v\ngone:\n")
		k.expect(`-C -e -Z -f %o|%k|%s|%h\n -t `+codec,
			"0|k|"+padding+"|a=1,a=NULL,b=\n1|NULL|v|a=1,a=NULL,b=\n2|gone|NULL|a=1,a=NULL,b=\n")
	}
	checkStoredCodecs(t, k.address)
}

func TestKcatListsMetadataAndFindsOffsetsByTime(t *testing.T) {
	k := startKcatRig(t, 1, "timed")
	client := broker.Client(t, k.address)
	for _, millis := range []int64{1000, 3000, 2000, 4000} {
		broker.Must(t, client.ProduceSync(broker.Context(t), &kgo.Record{Topic: "timed", Timestamp: time.UnixMilli(millis)}).FirstErr())
	}
	for millis, offset := range map[int]int{-2: 0, -1: 4, 1000: 0, 2000: 1, 3001: 3, 4001: -1} {
		k.expect(fmt.Sprint("-Q -t timed:0:", millis), fmt.Sprintf("timed [0] offset %d\n", offset))
	}
	k.expect(`-C -t timed -o s@1001 -o e@4000 -f %o@%T\n`, "1@3000\n2@2000\n")
	k.expect(`-C -t timed -o -1 -e -f %o@%T\n`, "3@4000\n")

	_, listed, _ := strings.Cut(kcat(k.address, "-L").Run(t), "\n") // the first line names whoever answered
	if want := " 1 brokers:\n  broker 1 at " + k.address + " (controller)\n 1 topics:\n" +
		"  topic \"timed\" with 1 partitions:\n    partition 0, leader 1, replicas: 1, isrs: 1\n"; listed != want {
		t.Errorf("kcat -L printed\n%s\nwant\n%s", listed, want)
	}
}

func TestKcatCommitsAndAbortsTransactions(t *testing.T) {
	k := startKcatRig(t, 1, "ledger")
	const transactional, read = "-t ledger -K : -X transactional.id=clerk", `-C -e -t ledger -f %o=%k\n -X isolation.level=`
	awaitEnd := func(offset int64) {
		broker.Await(t, fmt.Sprint("the end to be ", offset), func() bool {
			ends, err := k.admin.ListEndOffsets(broker.Context(t), "ledger")
			return err == nil && ends["ledger"][0].Offset == offset
		})
	}
	k.write(transactional, "kept:\n")
	awaitEnd(2)

	// What follows the line only fills kcat's block. Its successor aborts the transaction.
	open, input := startPiped(t, kcat(k.address, "-P "+transactional))
	_, err := input.WriteString("aborted:\n" + padding)
	broker.Must(t, err)
	awaitEnd(3)
	k.expect(read+"read_committed", "0=kept\n")
	open.Kill()
	broker.Must(t, input.Close())
	k.write(transactional, "later:\n")
	awaitEnd(6)
	k.expect(read+"read_committed", "0=kept\n4=later\n")
	k.expect(read+"read_uncommitted", "0=kept\n2=aborted\n4=later\n")
}

func TestKcatRebalancesAndResumesFromItsCommits(t *testing.T) {
	assignors := []string{"range", "cooperative-sticky"}
	k := startKcatRig(t, 2, assignors...)
	for _, name := range assignors { // of the group and its topic too
		join := func() *broker.Process {
			return kcat(k.address, `-u -f %p@%o\n -X auto.offset.reset=earliest -X auto.commit.interval.ms=100 `+
				"-X heartbeat.interval.ms=200 -X partition.assignment.strategy="+name, "-G", name, name).Start(t)
		}
		leave := func(member *broker.Process) []string {
			member.Signal(syscall.SIGTERM)
			member.Wait()
			return slices.Sorted(strings.FieldsSeq(member.Stdout()))
		}
		first := join()
		k.settle(name, 1, 1)
		second := join()
		k.settle(name, 2, 2)
		readByFirst := leave(first)
		k.settle(name, 1, 3)
		got := fmt.Sprint(readByFirst, leave(second))
		if got != "[0@0 0@1 1@0] [0@2 1@1 1@2]" && got != "[0@0 1@0 1@1] [0@1 0@2 1@2]" {
			t.Errorf("with %s, the two members read %s", name, got)
		}
	}
}

// settle waits until a group's members share both partitions, writes a record to each, and awaits the commits.
func (k kcatRig) settle(name string, members int, end int64) {
	k.t.Helper()
	broker.Await(k.t, fmt.Sprint(members, " members in ", name), func() bool {
		groups, err := k.admin.DescribeGroups(broker.Context(k.t), name)
		group := groups[name]
		return err == nil && group.State == "Stable" && len(group.Members) == members &&
			!slices.ContainsFunc(group.Members, func(member kadm.DescribedGroupMember) bool {
				share, ok := member.Assigned.AsConsumer()
				return !ok || len(share.Topics) != 1 || len(share.Topics[0].Partitions) != 2/members
			})
	})
	k.write("-p 0 -t "+name, "record\n")
	k.write("-p 1 -t "+name, "record\n")
	broker.Await(k.t, "the commits of "+name, func() bool {
		offsets, err := k.admin.FetchOffsets(broker.Context(k.t), name)
		return err == nil && offsets[name][0].At == end && offsets[name][1].At == end
	})
}
