package sim

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/inspect"
)

const (
	// patience is how long a cluster without faults may take to get anywhere.
	patience = 90 * time.Second
	// operatorWait is how long it is left alone in the cases in which the manual has an operator act.
	operatorWait = patience / 3
)

func eventually(attempt func() error) error {
	deadline := time.Now().Add(patience)
	for err := attempt(); err != nil; err = attempt() {
		if isFinal(err) {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("still after %v: %w", patience, err)
		}
		time.Sleep(200 * time.Millisecond)
	}
	return nil
}

// awaitHealth returns once every node is ready, every voter has caught up, every ISR is full, and all rot has been
// found and repaired.
func (w *world) awaitHealth(c *client) error {
	err := w.awaitFullStrength(c)
	if err == nil && w.rotten.Load() {
		time.Sleep(2*w.scrubPass + time.Second)
		err = w.awaitFullStrength(c)
	}
	if err != nil {
		return fmt.Errorf("the cluster does not heal: %w", err)
	}
	w.history.Note("the cluster is healthy")
	w.damaged = nil
	w.rotten.Store(false)
	return nil
}

func (w *world) awaitFullStrength(c *client) error {
	since := time.Now()
	return eventually(func() error {
		if time.Since(since) > operatorWait {
			c.applyRemedies(since)
		}
		if err := w.checkReady(); err != nil {
			return err
		}
		for _, broker := range w.brokers {
			if err := c.checkBroker(broker, since); err != nil {
				return fmt.Errorf("%s: %w", broker, err)
			}
		}
		return nil
	})
}

// checkBroker asks for damage, which is dear, only once the ISRs are full. A repair may meanwhile leave one again.
func (c *client) checkBroker(broker *machine, since time.Time) error {
	if err := c.checkQuorum(broker, since); err != nil {
		return err
	}
	if err := c.checkISRs(broker); err != nil {
		return err
	}
	return errors.Join(c.checkRepaired(broker), c.checkISRs(broker))
}

func (w *world) checkReady() error {
	for _, m := range w.machines {
		if err := m.ready(); err != nil {
			return fmt.Errorf("%s is not ready: %v", m, err) //nolint:errorlint // whatever the cause, it may pass
		}
	}
	return nil
}

func (c *client) describeQuorum(broker *machine) (*kmsg.DescribeQuorumResponseTopicPartition, error) {
	response, err := ask[*kmsg.DescribeQuorumResponse](c, broker, &kmsg.DescribeQuorumRequest{
		Version: 2,
		Topics: []kmsg.DescribeQuorumRequestTopic{
			{Topic: "__cluster_metadata", Partitions: []kmsg.DescribeQuorumRequestTopicPartition{{}}},
		},
	})
	if err != nil {
		return nil, err
	}
	if err := kerr.ErrorForCode(response.ErrorCode); err != nil {
		return nil, err
	}
	return &response.Topics[0].Partitions[0], nil
}

// checkQuorum also brings the broker's metadata up to date.
func (c *client) checkQuorum(broker *machine, since time.Time) error {
	quorum, err := c.describeQuorum(broker)
	if err != nil {
		return err
	}
	for _, voter := range quorum.CurrentVoters {
		if len(quorum.CurrentVoters) != voters || voter.LastCaughtUpTimestamp < since.UnixMilli() {
			return fmt.Errorf("the quorum is not whole: %+v", quorum.CurrentVoters)
		}
	}
	return nil
}

type describedPartition struct {
	topic string
	kmsg.MetadataResponseTopicPartition
}

// describeAll has the partitions of the internal topics too.
func (c *client) describeAll(broker *machine) (partitions []describedPartition, _ error) {
	response, err := ask[*kmsg.MetadataResponse](c, broker, &kmsg.MetadataRequest{Version: 9})
	if err != nil {
		return nil, err
	}
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			partitions = append(partitions, describedPartition{*topic.Topic, p})
		}
	}
	return partitions, nil
}

func (c *client) checkISRs(broker *machine) error {
	partitions, err := c.describeAll(broker)
	for _, p := range partitions {
		if p.Leader < 0 || len(p.Replicas) != replicationFactor || len(p.ISR) != replicationFactor {
			return fmt.Errorf("%s-%d has leader %d, replicas %v and ISR %v", p.topic, p.Partition, p.Leader, p.Replicas, p.ISR)
		}
	}
	return err
}

func (c *client) checkRepaired(broker *machine) error {
	damaged, err := inspect.DamagedReplicas(context.Background(), requestor{c, broker})
	if err == nil && len(damaged) > 0 {
		err = fmt.Errorf("replicas are damaged: %+v", damaged)
	}
	return err
}
