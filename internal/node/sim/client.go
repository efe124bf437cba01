package sim

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/history"
)

const (
	clientHost = "10.0.1.1"
	// brokerTimeout is how long a request asks the broker to try, and requestTimeout how long a client waits.
	brokerTimeout  = 2 * time.Second
	requestTimeout = brokerTimeout + time.Second
	brokerMillis   = int32(brokerTimeout / time.Millisecond)
)

// client speaks Kafka's protocol to one broker at a time. Unlike a library's, it hides no answer and no retry.
type client struct {
	world  *world
	random *rand.Rand
	stack  *stack

	broker *machine
	socket net.Conn
	// leader and epoch are the latest that this client has heard of its one partition, or its one coordinator.
	leader, epoch int32
}

func (w *world) newClient(random *rand.Rand) *client {
	return &client{world: w, random: random, stack: w.network.attach(clientHost), leader: -1, epoch: -1}
}

func (c *client) close() {
	if c.socket != nil {
		_ = c.socket.Close() // it cannot fail
	}
	c.broker, c.socket = nil, nil
}

func (c *client) connect(to *machine) (err error) {
	if c.broker == to {
		return nil
	}
	c.close()
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if c.socket, err = c.stack.Dial(ctx, to.address()); err == nil {
		c.broker = to
	}
	return err
}

func (c *client) send(to *machine, request kmsg.Request) error {
	if err := c.connect(to); err != nil {
		return err
	}
	err := c.socket.SetDeadline(time.Now().Add(requestTimeout))
	if err == nil {
		_, err = c.socket.Write(new(kmsg.RequestFormatter).AppendRequest(nil, request, 0))
	}
	if err != nil {
		c.close()
	}
	return err
}

// receive reads the answer to the oldest request that has none.
func receive[Response kmsg.Response](c *client, request kmsg.Request) (_ Response, err error) {
	defer func() {
		if err != nil {
			c.close()
		}
	}()
	response := request.ResponseKind().(Response)
	var size [4]byte
	if _, err := io.ReadFull(c.socket, size[:]); err != nil {
		return response, err
	}
	frame, headerBytes := make([]byte, binary.BigEndian.Uint32(size[:])), 4
	if _, err := io.ReadFull(c.socket, frame); err != nil {
		return response, err
	}
	if response.IsFlexible() {
		headerBytes++
	}
	err = response.ReadFrom(frame[headerBytes:])
	c.world.fail(err)
	return response, err
}

func ask[Response kmsg.Response](c *client, to *machine, request kmsg.Request) (none Response, _ error) {
	if err := c.send(to, request); err != nil {
		return none, err
	}
	return receive[Response](c, request)
}

func (c *client) anyBroker() *machine { return pick(c.random, c.world.brokers...) }

// describe returns what one broker believes of a partition.
func (c *client) describe(broker *machine, p history.Partition) (none kmsg.MetadataResponseTopicPartition, _ error) {
	response, err := ask[*kmsg.MetadataResponse](c, broker, &kmsg.MetadataRequest{
		Version: 9, Topics: []kmsg.MetadataRequestTopic{{Topic: &p.Topic}},
	})
	if err == nil {
		err = kerr.ErrorForCode(response.Topics[0].ErrorCode)
	}
	if err != nil {
		return none, err
	}
	return response.Topics[0].Partitions[p.Index], nil
}

// learn takes a broker's word for who leads, unless that is older than what the client knows.
func (c *client) learn(broker *machine, p history.Partition) error {
	described, err := c.describe(broker, p)
	if err == nil && described.LeaderEpoch >= c.epoch {
		c.leader, c.epoch = described.Leader, described.LeaderEpoch
	}
	return err
}

func (c *client) atLeader(p history.Partition, attempt func(leader *machine) error) error {
	return c.at(func(asked *machine) error { return c.learn(asked, p) }, attempt)
}

// The kinds of coordinator, as FindCoordinator numbers them.
const ofGroup, ofTransactions = 0, 1

// atCoordinator may go back to a deposed one, as real clients do: no answer has an epoch to tell them apart.
func (c *client) atCoordinator(kind int8, key string, attempt func(coordinator *machine) error) error {
	return c.at(func(asked *machine) error {
		request := &kmsg.FindCoordinatorRequest{Version: 3, CoordinatorType: kind, CoordinatorKey: key}
		response, err := ask[*kmsg.FindCoordinatorResponse](c, asked, request)
		if err == nil {
			if err = kerr.ErrorForCode(response.ErrorCode); err == nil {
				c.leader = response.NodeID
			}
		}
		return err
	}, attempt)
}

// at makes one attempt at the client's leader. After a failure that may pass it pauses, and will look for it anew.
func (c *client) at(find, attempt func(*machine) error) (err error) {
	if c.leader < 0 {
		err = find(c.anyBroker())
	}
	if c.leader < 0 {
		err = cmp.Or[error](err, kerr.LeaderNotAvailable)
	} else {
		err = attempt(c.world.brokers[c.leader-1])
	}
	if err != nil && !isFinal(err) {
		c.close()
		c.leader = -1
		time.Sleep(between(c.random, 10*time.Millisecond, time.Second))
	}
	return err
}

// isFinal reports an error that a real client does not simply retry.
func isFinal(err error) bool {
	answer, ok := errors.AsType[*kerr.Error](err)
	return ok && !answer.Retriable && answer != kerr.ConcurrentTransactions
}

func isAny(err error, kinds ...error) bool {
	return slices.ContainsFunc(kinds, func(kind error) bool { return errors.Is(err, kind) })
}
