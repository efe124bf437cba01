// Package client builds the franz-go clients of the commands and the benchmark programs, from the properties
// of Kafka's Java client. Its waits are bounded and its errors name the remedy.
package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/auth/dial"
	"github.com/klamm-io/klamm/internal/meta"
)

const (
	// DefaultTimeout is the usual value of Config.Timeout.
	DefaultTimeout = 15 * time.Second
	// closeTimeout bounds leaving a group and ending fetch sessions.
	closeTimeout = 2 * time.Second
	// creationWait is how long a broker gets to create a topic on first use. It answers alike whether it
	// is still at work or will never do it.
	creationWait = 5 * time.Second
	pollGap      = 50 * time.Millisecond
)

// A Role is a kind of work, and decides which properties apply. Roles combine with |.
type Role uint8

// The roles. A client with none only administers.
const (
	Produces Role = 1 << iota
	Transacts
	Consumes
	JoinsGroup
)

// Config describes a client.
type Config struct {
	Properties Properties
	Role       Role
	// LargestRecord is the size of the largest record to be produced, which may exceed batch.size.
	LargestRecord int
	// Timeout bounds connecting, and each question that the methods of Client ask.
	Timeout time.Duration
	// Warnings gets a line for each property without effect and each broker out of reach.
	Warnings io.Writer
}

// A Client is a franz-go client that has reached its cluster.
type Client struct {
	*kgo.Client
	Admin *kadm.Client

	bootstrap       []string
	security        *dial.Dialer
	connection      []kgo.Opt
	timeout         time.Duration
	deliveryTimeout time.Duration
	faults          faults
	abandon         context.CancelFunc
}

// Connect builds a client, and checks that a bootstrap server answers and that the cluster can be reached at
// the addresses it advertises. The extra options win over the properties.
func Connect(ctx context.Context, config Config, extra ...kgo.Opt) (*Client, error) {
	c := &Client{timeout: config.Timeout}
	options, err := c.configure(config)
	if err != nil {
		return nil, err
	}
	// The client outlives ctx, so that an interrupted program can still flush and leave its group.
	lifetime, abandon := context.WithCancel(context.WithoutCancel(ctx))
	c.abandon = abandon
	options = append(options, kgo.WithContext(lifetime), kgo.WithHooks(&c.faults))
	if c.Client, err = kgo.NewClient(slices.Concat(options, extra)...); err != nil {
		abandon()
		c.security.Close()
		return nil, fmt.Errorf("client settings: %w", err)
	}
	c.Admin = kadm.NewClient(c.Client)
	c.Admin.SetTimeoutMillis(int32(min(config.Timeout, time.Hour).Milliseconds()))
	if err := c.reach(ctx, config.Warnings); err != nil {
		abandon()
		c.Close()
		return nil, outOfReach{err}
	}
	return c, nil
}

func (c *Client) configure(config Config) (options []kgo.Opt, err error) {
	s := newSettings(config.Properties)
	c.bootstrap = s.bootstrapServers()
	if c.security, err = s.security(config.Warnings); err != nil {
		return nil, errors.Join(s.err, err)
	}
	c.connection = slices.Clip(s.connectionOptions(c.security))
	options = append(c.connection, kgo.SeedBrokers(c.bootstrap...))
	if config.Role&Produces != 0 {
		options = append(options, s.producerOptions(config.LargestRecord)...)
		c.deliveryTimeout = s.millis("delivery.timeout.ms", 120_000, 1)
	}
	if config.Role&Transacts != 0 {
		options = append(options, s.transactionOptions()...)
	}
	if config.Role&Consumes != 0 {
		options = append(options, s.consumerOptions()...)
	}
	if config.Role&JoinsGroup != 0 {
		options = append(options, s.groupOptions()...)
	}
	if s.err != nil {
		c.security.Close()
		return nil, s.err
	}
	for _, key := range s.unreadKeys() {
		fmt.Fprintf(config.Warnings, "warning: the property %q has no effect here%s\n", key, s.suggestion(key))
	}
	return options, nil
}

// Bootstrap is the addresses at which the client was told to find its cluster.
func (c *Client) Bootstrap() string { return strings.Join(c.bootstrap, ",") }

// ReadsCommitted reports whether the client's isolation.level is read_committed.
func (c *Client) ReadsCommitted() bool { return c.OptValue(kgo.FetchIsolationLevel) == int8(1) }

// Close ends the client, and gives up on a cluster that does not answer its farewells.
func (c *Client) Close() {
	defer c.security.Close()
	defer c.abandon()
	defer time.AfterFunc(closeTimeout, c.abandon).Stop()
	c.Client.Close()
}

// Ask runs a question to the cluster under the client's timeout, and explains its failure.
func (c *Client) Ask(ctx context.Context, question func(context.Context) error) error {
	bounded, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	err := question(bounded)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case bounded.Err() != nil:
		err = outOfReach{fmt.Errorf("the cluster did not answer within %s", c.timeout)}
	}
	return c.Explain(err)
}

// ExplainNoTransactions adds the remedy to the bare code with which a cluster says that it has no transactions.
func ExplainNoTransactions(err error) error {
	if errors.Is(err, kerr.UnsupportedVersion) {
		return fmt.Errorf("this cluster has no transactions (%s); on Klamm, %q turns them on",
			kerr.UnsupportedVersion.Message, meta.RaiseCommand)
	}
	return err
}

// ErrNoTopic marks a topic that the cluster does not have.
var ErrNoTopic = errors.New("does not exist")

// NoTopic returns the error for a missing topic.
func NoTopic(topic string) error {
	return fmt.Errorf(`topic %q %w; see "klamm topic list" and "klamm topic create"`, topic, ErrNoTopic)
}

// Partitions returns a topic's partition count. A missing topic gets wait to appear.
func (c *Client) Partitions(ctx context.Context, topic string, wait time.Duration) (int, error) {
	return c.awaitTopic(ctx, topic, false, wait)
}

// PartitionsForWriting is Partitions for a producer: the broker creates a missing topic, if it is set to.
func (c *Client) PartitionsForWriting(ctx context.Context, topic string) (int, error) {
	return c.awaitTopic(ctx, topic, true, min(c.timeout, creationWait))
}

func (c *Client) awaitTopic(ctx context.Context, topic string, create bool, wait time.Duration) (int, error) {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &topic}}
	request.AllowAutoTopicCreation = create
	for deadline := time.Now().Add(wait); ; time.Sleep(pollGap) {
		var response *kmsg.MetadataResponse
		if err := c.Ask(ctx, func(ctx context.Context) (err error) {
			response, err = request.RequestWith(ctx, c)
			return err
		}); err != nil {
			return 0, err
		}
		if len(response.Topics) != 1 {
			return 0, fmt.Errorf("the broker described %d topics when asked for %q", len(response.Topics), topic)
		}
		err := kerr.ErrorForCode(response.Topics[0].ErrorCode)
		switch {
		case err == nil:
			return len(response.Topics[0].Partitions), nil
		case kerr.IsRetriable(err) && time.Now().Before(deadline):
		case errors.Is(err, kerr.UnknownTopicOrPartition):
			return 0, NoTopic(topic)
		default:
			return 0, fmt.Errorf("topic %q: %w", topic, err)
		}
	}
}
