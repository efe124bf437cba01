//go:build linux

package chaos_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"net"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/test/internal/broker"
)

const (
	// fleeting begins the names of topics, groups and producers that are used once, and that the history does not follow.
	fleeting = "fleeting-"
	// visited is the one such topic that stays.
	visited = fleeting + "visited"
)

var hoard = flag.Bool("chaos.hoard", false, "never close the soak's stray connections, to show that it can fail")

// startChurn adds clients that come once, under a name that no other has had. Much of what they leave has to expire.
func (l *load) startChurn() {
	admin := kadm.NewClient(l.client())
	_, err := admin.CreateTopic(l.stopped, partitions, replicas, map[string]*string{"segment.ms": new("5000")}, visited)
	broker.Must(l.t, err)
	var names atomic.Int64
	repeat := func(kind string, rest time.Duration, once func(ctx context.Context, name string) error) {
		l.working.Go(func() {
			for ; l.stopped.Err() == nil; time.Sleep(rest) {
				ctx, cancel := context.WithTimeout(l.stopped, 3*timeout)
				err := once(ctx, fmt.Sprint(fleeting, names.Add(1)))
				if cancel(); err != nil {
					l.history.Remark("a fleeting %s fails: %v", kind, err)
				}
				l.tally.add("churn: "+kind, err == nil)
			}
		})
	}
	repeat("stray connection", 100*time.Millisecond, l.strayIn)
	repeat("producer", 100*time.Millisecond, func(ctx context.Context, name string) error { return l.writeOnce(ctx, name, visited) })
	repeat("transactional id", 250*time.Millisecond, l.transactOnce)
	repeat("streams group", 500*time.Millisecond, l.streamOnce)
	for kind, options := range map[string]func(string) []kgo.Opt{
		"topic, classic group":  func(name string) []kgo.Opt { return []kgo.Opt{kgo.ConsumerGroup(name), kgo.SessionTimeout(timeout)} },
		"topic, consumer group": func(name string) []kgo.Opt { return []kgo.Opt{kgo.ConsumerGroup(name), kgo.ServerSideBalancer()} },
	} {
		repeat(kind, 500*time.Millisecond, func(ctx context.Context, name string) error {
			return l.withTopic(ctx, admin, name, func() error { return l.consumeOnce(ctx, name, options(name)) })
		})
	}
	repeat("share group", 500*time.Millisecond, func(ctx context.Context, name string) error { return l.shareOnce(ctx, admin, name) })
}

// strayIn sends the first half of a request, or of a handshake, and hangs up.
func (l *load) strayIn(ctx context.Context, _ string) error {
	m, port := l.members[rand.IntN(len(l.members))], []int{plainPort, tlsPort}[rand.IntN(2)]
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", m.address(port))
	if err != nil {
		return err
	}
	if *hoard {
		l.t.Cleanup(func() { _ = conn.Close() })
		return nil
	}
	_, err = conn.Write([]byte{0, 0, 1, 0, 0, 3})
	return errors.Join(err, conn.Close())
}

func (l *load) visit(name string, options []kgo.Opt, do func(*kgo.Client) error) error {
	client, err := kgo.NewClient(l.options(append(options, kgo.ClientID(name))...)...)
	if err != nil {
		return err
	}
	defer client.Close()
	return do(client)
}

func send(ctx context.Context, client *kgo.Client, topic string) error {
	record := &kgo.Record{Topic: topic, Partition: rand.Int32N(partitions), Key: []byte("key"), Value: []byte("value")}
	return client.ProduceSync(ctx, record).FirstErr()
}

func (l *load) writeOnce(ctx context.Context, name, topic string) error {
	return l.visit(name, []kgo.Opt{kgo.UnknownTopicRetries(-1)}, func(client *kgo.Client) error { return send(ctx, client, topic) })
}

// transactOnce commits, aborts, or leaves its transaction to time out.
func (l *load) transactOnce(ctx context.Context, name string) error {
	return l.visit(name, []kgo.Opt{kgo.TransactionalID(name), kgo.TransactionTimeout(timeout)}, func(client *kgo.Client) error {
		if err := errors.Join(client.BeginTransaction(), send(ctx, client, visited)); err != nil || rand.IntN(10) == 0 {
			return err
		}
		return client.EndTransaction(ctx, rand.IntN(2) == 0)
	})
}

// streamOnce joins, and leaves or vanishes.
func (l *load) streamOnce(ctx context.Context, name string) error {
	s, err := newStreamsMember(name, l.options())
	if err != nil {
		return err
	}
	defer s.client.Close()
	coordinator, err := findCoordinator(ctx, s.client, name)
	if err != nil {
		return err
	}
	if _, err = s.heartbeat(ctx, coordinator); rand.IntN(2) == 0 {
		s.leave(ctx)
	}
	return err
}

// withTopic makes a plain, compacted or tiered topic with one record, and deletes it after its use.
func (l *load) withTopic(ctx context.Context, admin *kadm.Client, name string, use func() error) error {
	configs := []map[string]*string{{}, {"cleanup.policy": new("compact")}, {"remote.storage.enable": new("true")}}[rand.IntN(3)]
	_, err := admin.CreateTopic(ctx, partitions, replicas, configs, name)
	if err == nil {
		err = l.writeOnce(ctx, name, name)
	}
	if err == nil {
		err = use()
	}
	_, deletion := admin.DeleteTopic(l.stopped, name)
	return errors.Join(err, deletion)
}

// consumeOnce also commits in a topic that stays, so that its group is left to expire.
func (l *load) consumeOnce(ctx context.Context, topic string, options []kgo.Opt) error {
	options = append(options, kgo.ConsumeTopics(topic, visited), kgo.HeartbeatInterval(heartbeatInterval))
	return l.visit(topic, options, func(client *kgo.Client) error {
		return errors.Join(client.PollFetches(ctx).Err(), client.CommitUncommittedOffsets(ctx))
	})
}

// shareOnce deletes its group, since a share group never expires.
func (l *load) shareOnce(ctx context.Context, admin *kadm.Client, name string) error {
	err := l.visit(name, []kgo.Opt{kgo.ShareGroup(name), kgo.ConsumeTopics(visited)}, func(client *kgo.Client) error {
		return client.PollFetches(ctx).Err()
	})
	if !comesTrue(l.stopped, func() bool {
		_, err := admin.DeleteGroup(l.stopped, name)
		return err == nil || errors.Is(err, kerr.GroupIDNotFound)
	}) {
		return errors.Join(err, errors.New("its group cannot be deleted"))
	}
	return err
}
