package compat_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/IBM/sarama"

	"github.com/klamm-io/klamm/test/internal/broker"
	"github.com/klamm-io/klamm/test/internal/jvm"
)

// A member is a consumer of the topic "shared" in the group "mixed". It tells of its partitions and records in a file,
// and tells of giving up a partition before it lets the coordinator know.
type member struct {
	name    string
	dialect dialect
	leave   func()

	log, reader *os.File
	unfinished  string
	owns        map[int]bool
}

// A dialect is how a client tells of events. The group of a partition or record is its number.
type dialect struct {
	assigned, revoked string
	partition, record *regexp.Regexp
}

var (
	javaDialect = dialect{`"name":"partitions_assigned"`, `"name":"partitions_revoked"`,
		regexp.MustCompile(`"partition":(\d+)`), regexp.MustCompile(`"name":"record_data".*"value":"(\d+)"`)}
	kcatDialect = dialect{"assign", "revoke", regexp.MustCompile(`shared \[(\d+)\]`), regexp.MustCompile(`^(\d+)\n`)}
)

func newMember(t *testing.T, name string, d dialect) *member {
	t.Helper()
	path := filepath.Join(t.TempDir(), "log")
	log, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	broker.Must(t, err)
	reader, err := os.Open(path)
	broker.Must(t, err)
	t.Cleanup(func() {
		if text, err := os.ReadFile(path); t.Failed() && err == nil {
			routine := regexp.MustCompile(`(?m)^(\d+|.*"name":"(record|offsets_committed.*"success":true).*)\n`)
			t.Logf("%s wrote:\n%s", name, routine.ReplaceAll(text, nil))
		}
		broker.Must(t, errors.Join(log.Close(), reader.Close()))
	})
	return &member{name: name, dialect: d, log: log, reader: reader, owns: map[int]bool{}}
}

// catchUp reads what the member has told since the last call, and reports whether its partitions have changed.
func (m *member) catchUp(t *testing.T, consumed func(record int)) (changed bool) {
	t.Helper()
	text, err := io.ReadAll(m.reader)
	broker.Must(t, err)
	lines := strings.SplitAfter(m.unfinished+string(text), "\n")
	lines, m.unfinished = lines[:len(lines)-1], lines[len(lines)-1]
	for _, line := range lines {
		for _, record := range numbers(m.dialect.record, line) {
			consumed(record)
		}
		if assigned := strings.Contains(line, m.dialect.assigned); assigned || strings.Contains(line, m.dialect.revoked) {
			for _, partition := range numbers(m.dialect.partition, line) {
				m.owns[partition], changed = assigned, true
			}
		}
	}
	return changed
}

func numbers(pattern *regexp.Regexp, line string) (found []int) {
	for _, match := range pattern.FindAllStringSubmatch(line, -1) {
		n, _ := strconv.Atoi(match[1]) // the patterns admit only digits
		found = append(found, n)
	}
	return found
}

func (m *member) start(t *testing.T, command broker.Command) *member {
	t.Helper()
	command.Log = m.log
	process := command.Start(t)
	m.leave = func() {
		process.Signal(syscall.SIGTERM)
		process.Wait()
	}
	return m
}

// Members learn of a rebalance from a heartbeat.
const heartbeatMillis = 200

func javaMember(t *testing.T, seeds, name, flags string) *member {
	t.Helper()
	return newMember(t, name, javaDialect).start(t, jvm.Kafka(t, "verifiable-consumer",
		"--topic shared --group-id mixed --verbose --bootstrap-server "+seeds+" "+flags))
}

func classicJavaMember(t *testing.T, seeds, assignor string) *member {
	t.Helper()
	settings := broker.File(t, "consumer.properties", fmt.Sprint("heartbeat.interval.ms=", heartbeatMillis))
	return javaMember(t, seeds, "Java",
		"--command-config "+settings+" --assignment-strategy org.apache.kafka.clients.consumer."+assignor)
}

func kcatMember(t *testing.T, seeds, assignor string) *member {
	t.Helper()
	line := fmt.Sprintf("kcat -b %s -u -E -X log_level=0 -X auto.offset.reset=earliest "+
		"-X heartbeat.interval.ms=%d -X partition.assignment.strategy=%s -G mixed shared", seeds, heartbeatMillis, assignor)
	return newMember(t, "kcat", kcatDialect).start(t, broker.Command{Args: strings.Fields(line)})
}

func saramaMember(t *testing.T, seeds string, assignor sarama.BalanceStrategy) *member {
	t.Helper()
	config := sarama.NewConfig()
	config.Version = sarama.MaxVersion
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	config.Consumer.Offsets.AutoCommit.Interval = 100 * time.Millisecond
	config.Consumer.Group.Heartbeat.Interval = heartbeatMillis * time.Millisecond
	config.Consumer.Group.Session.Timeout = 45 * time.Second // as the other clients'
	config.Consumer.Group.Rebalance.GroupStrategies = []sarama.BalanceStrategy{assignor}
	group, err := sarama.NewConsumerGroup(strings.Split(seeds, ","), "mixed", config)
	broker.Must(t, err)

	m := newMember(t, "sarama", kcatDialect)
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		for ctx.Err() == nil {
			fmt.Fprintln(m.log, "the session has ended:", group.Consume(ctx, []string{"shared"}, saramaHandler{m.log}))
		}
		fmt.Fprintln(m.log, "closed:", group.Close())
	})
	m.leave = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(m.leave)
	return m
}

// saramaHandler writes in kcat's dialect.
type saramaHandler struct{ log io.Writer }

func (saramaHandler) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (saramaHandler) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (h saramaHandler) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	fmt.Fprintf(h.log, "assigned: shared [%d]\n", claim.Partition())
	for record := range claim.Messages() {
		fmt.Fprintf(h.log, "%s\n", record.Value)
		session.MarkMessage(record, "")
	}
	fmt.Fprintf(h.log, "revoked: shared [%d]\n", claim.Partition())
	return nil
}
