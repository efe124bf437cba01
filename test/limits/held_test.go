// Package limits_test takes a broker that is held to 512 MiB past its limits, beside a client that must go on.
package limits_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/test/internal/broker"
)

const heldMiB = 512

// target is a topic of one partition for the crowd to name. The bystander has its own.
const target = "target"

// held is a broker under the limit on memory, and its well-behaved client.
type held struct {
	*broker.Node
	t         *testing.T
	bystander *kgo.Client
}

// newHeld returns a broker that has not been started. It is sized as on a host with eight cores.
func newHeld(t *testing.T, overrides ...string) *held {
	node := broker.OurBroker.New(t, append(overrides, "group.initial.rebalance.delay.ms=0", "klamm.event.loops=4")...)
	node.Wrapper = []string{"env", "GOMAXPROCS=8", "GOGC=100"}
	if group, err := ownCgroup(t); err == nil {
		t.Logf("held to %d MiB by a cgroup", heldMiB)
		node.Wrapper = append(node.Wrapper, "sh", "-c", `echo $$ > "$0/cgroup.procs" && exec "$@"`, group)
	} else {
		t.Logf("held to %d MiB by GOMEMLIMIT and a check of its peak size, for want of a cgroup: %v", heldMiB, err)
		node.Wrapper = append(node.Wrapper, fmt.Sprintf("GOMEMLIMIT=%dMiB", heldMiB*3/4)) // as it would choose
	}
	return &held{Node: node, t: t}
}

func startHeld(t *testing.T, overrides ...string) *held {
	h := newHeld(t, overrides...)
	h.start(h.Address)
	return h
}

// start starts the broker, and the bystander with its way in.
func (h *held) start(address string, login ...kgo.Opt) {
	h.Start()
	admin := broker.Admin(h.t, h.Address)
	for _, topic := range []string{target, "calm"} {
		_, err := admin.CreateTopic(broker.Context(h.t), 1, 1, nil, topic)
		broker.Must(h.t, err)
	}
	h.bystander = broker.Client(h.t, address, slices.Concat(login, []kgo.Opt{
		kgo.DefaultProduceTopic("calm"), kgo.ConsumeTopics("calm"), kgo.ConsumerGroup("calm"), kgo.DisableAutoCommit(),
		kgo.AllowIdempotentProduceCancellation(),
	})...)
	h.serves(h.t)
}

// ownCgroup makes a cgroup inside the test's, so that whatever holds the test holds the broker too.
func ownCgroup(t *testing.T) (string, error) {
	membership, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return "", err
	}
	mount, limitFile := "/sys/fs/cgroup/memory", "memory.limit_in_bytes"
	own := regexp.MustCompile(`(?m)^\d+:memory:(.*)$`).FindSubmatch(membership)
	if own == nil {
		mount, limitFile, own = "/sys/fs/cgroup", "memory.max", regexp.MustCompile(`(?m)^0::(.*)$`).FindSubmatch(membership)
	}
	if own == nil {
		return "", errors.New("the test is in none")
	}
	group, err := os.MkdirTemp(filepath.Join(mount, string(own[1])), "klamm-limits-") //nolint:usetesting // it is a cgroup
	if err != nil {
		return "", err
	}
	t.Cleanup(func() { broker.Must(t, os.Remove(group)) })
	limit, err := os.OpenFile(filepath.Join(group, limitFile), os.O_WRONLY, 0)
	if err != nil {
		return "", err
	}
	_, err = fmt.Fprint(limit, heldMiB<<20)
	return group, errors.Join(err, limit.Close())
}

// serves has the bystander write a record, read it in its group and commit. The record is too large to be read without
// a reservation.
func (h *held) serves(t *testing.T) {
	t.Helper()
	ctx, cancel := context.WithCancel(broker.Context(t))
	defer cancel()
	go func() {
		for ctx.Err() == nil && !h.Exited() {
			pace()
		}
		cancel()
	}()
	record := &kgo.Record{Value: make([]byte, 300<<10)}
	rand.Read(record.Value)
	err := h.bystander.ProduceSync(ctx, record).FirstErr()
	for read := int64(-1); err == nil && read < record.Offset; {
		fetches := h.bystander.PollFetches(ctx)
		fetches.EachRecord(func(r *kgo.Record) { read = r.Offset })
		err = fetches.Err()
	}
	if err == nil {
		err = h.bystander.CommitRecords(ctx, record)
	}
	if h.lives(t); err != nil {
		t.Fatalf("the bystander is not served: %v", err)
	}
}

// lives returns the broker's peak resident size, which must be within the limit.
func (h *held) lives(t *testing.T) (peakMiB int) {
	t.Helper()
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", h.ID()))
	peak := regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindSubmatch(status)
	if peak == nil {
		t.Fatalf("the broker has ended with %d, which is -1 if the kernel has killed it", h.Wait())
	}
	kib, err := strconv.Atoi(string(peak[1]))
	if broker.Must(t, err); kib>>10 > heldMiB {
		t.Fatalf("the broker has taken %d MiB", kib>>10)
	}
	return kib >> 10
}

// withstands runs each of the works at once, and has the bystander served again and again until all are done.
func (h *held) withstands(t *testing.T, works ...func() error) {
	t.Helper()
	broker.Must(t, os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", h.ID()), []byte("5"), 0)) // resets the peak
	outcomes := make(chan error, len(works))
	for _, work := range works {
		go func() { outcomes <- work() }()
	}
	var slowest time.Duration
	for over := false; !over; {
		over = len(outcomes) == len(works)
		pace()
		began := time.Now()
		h.serves(t)
		slowest = max(slowest, time.Since(began))
	}
	for range works {
		broker.Must(t, <-outcomes)
	}
	t.Logf("peak: %d MiB; the bystander's slowest round: %v", h.lives(t), slowest.Round(time.Millisecond))
}
