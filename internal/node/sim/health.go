package sim

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/history"
)

// patience is how long a cluster without faults may take to get anywhere.
const patience = 90 * time.Second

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

// awaitHealth returns once every node is ready, every voter has caught up, and every ISR is full.
func (w *world) awaitHealth(c *client) error {
	since := time.Now()
	err := eventually(func() error {
		if err := w.checkReady(); err != nil {
			return err
		}
		for _, broker := range w.brokers {
			if err := c.checkQuorum(broker, since); err != nil {
				return fmt.Errorf("%s: %w", broker, err)
			}
			if err := c.checkISRs(broker); err != nil {
				return fmt.Errorf("%s: %w", broker, err)
			}
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("the cluster does not heal: %w", err)
	}
	w.history.Note("the cluster is healthy")
	w.damaged = nil
	return nil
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

func (c *client) checkISRs(broker *machine) error {
	described, err := c.describe(broker)
	for _, p := range described {
		if p.Leader < 0 || len(p.Replicas) != replicationFactor || len(p.ISR) != replicationFactor {
			return fmt.Errorf("partition %d has leader %d, replicas %v and ISR %v", p.Partition, p.Leader, p.Replicas, p.ISR)
		}
	}
	return err
}

// contents is a whole partition.
type contents struct {
	start    int64
	records  []history.Record
	replicas []int32
}

// readWhole is the history's final read.
func (w *world) readWhole(c *client) (all [partitions]contents, err error) {
	for index := range int32(partitions) {
		c.leader, c.epoch = -1, -1
		failure := eventually(func() error {
			return c.atLeader(index, func(leader *machine) (err error) {
				all[index], err = c.readPartition(leader, index)
				return err
			})
		})
		if err = errors.Join(err, failure); failure == nil {
			w.history.ReadWhole(history.Partition{Topic: topic, Index: index}, all[index].start, all[index].records)
		}
	}
	return all, err
}

func (c *client) readPartition(leader *machine, partition int32) (whole contents, err error) {
	described, err := c.describe(leader)
	if err != nil {
		return whole, err
	}
	whole.replicas = described[partition].Replicas
	if whole.start, err = c.listOffset(leader, partition, earliest); err != nil {
		return whole, err
	}
	end, err := c.listOffset(leader, partition, latest)
	for next := whole.start; next < end && err == nil; {
		var records []history.Record
		if records, err = c.fetch(leader, partition, next); len(records) == 0 {
			return whole, cmp.Or(err, fmt.Errorf("partition %d has nothing at offset %d, and ends at %d", partition, next, end))
		}
		whole.records, next = append(whole.records, records...), records[len(records)-1].Offset+1
	}
	return whole, err
}

// compareReplicas holds the files of every replica against the final read. The nodes must have stopped.
func (w *world) compareReplicas(all [partitions]contents) (err error) {
	for index, whole := range all {
		for _, id := range whole.replicas {
			m, name := w.brokers[id-1], history.Partition{Topic: topic, Index: int32(index)}
			records, failure := parse(w.segmentsOf(m.disk, name), whole.start)
			wanted := whole.records
			// A deletion that was never acknowledged may have happened on some replicas only.
			for len(wanted) > len(records) && wanted[0].Offset < w.deletable[index] {
				wanted = wanted[1:]
			}
			if failure != nil || !slices.Equal(records, wanted) {
				difference := fmt.Errorf("the files of %s on %s differ from the final read: %v", name, m, records)
				err = errors.Join(err, failure, difference)
			}
		}
	}
	return err
}

// segmentsOf joins a partition's segments. What it cannot read it leaves out, which the comparison shows.
func (w *world) segmentsOf(files disk.FS, partition history.Partition) (batches []byte) {
	for _, logDir := range w.logDirs {
		dir := path.Join(logDir, partition.String())
		names, _ := files.List(dir)
		for _, name := range names {
			if file, err := files.Open(path.Join(dir, name)); err == nil && strings.HasSuffix(name, ".log") {
				size, _ := file.Size()
				segment := make([]byte, size)
				read, _ := file.ReadAt(segment, 0)
				batches = append(batches, segment[:read]...)
			}
		}
	}
	return batches
}
