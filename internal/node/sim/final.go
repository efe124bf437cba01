package sim

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/history"
)

// contents is a whole partition.
type contents struct {
	partition history.Partition
	replicas  []int32
	// stretch is what the leader gives to a consumer, and copies what its followers do.
	stretch
	copies map[*machine]stretch
}

// stretch is all records from an offset on.
type stretch struct {
	start   int64
	records []history.Record
}

// readEverything ends the history. It takes no time, so that no tombstone can expire in the midst of a read.
func (w *world) readEverything(random *rand.Rand) (all []contents, err error) {
	w.network.setLatency(0)
	with := func(work func(*client) error) {
		c := w.newClient(fork(random))
		defer c.close()
		err = errors.Join(err, work(c))
	}
	for _, p := range slices.Concat(ownPartitions(), w.internalPartitions()) {
		with(func(c *client) error { return c.settle(p) })
	}
	for _, p := range ownPartitions() {
		with(func(c *client) error {
			whole, err := c.readWhole(p)
			all = append(all, whole)
			return err
		})
	}
	for _, group := range groupNames {
		with(func(c *client) error {
			return eventually(func() error {
				_, err := c.readOffsets(group)
				return err
			})
		})
	}
	return all, err
}

var errUnstable = errors.New("a transaction is open")

// settle waits for the transactions that were left open to time out. The history judges one that does not.
func (c *client) settle(p history.Partition) error {
	var stable, end int64
	err := eventually(func() error {
		return c.atLeader(p, func(leader *machine) (err error) {
			if end, err = c.listOffset(leader, p, latest, readUncommitted); err != nil {
				return err
			}
			if stable, err = c.listOffset(leader, p, latest, readCommitted); err == nil && stable < end {
				return errUnstable
			}
			return err
		})
	})
	if err != nil && !errors.Is(err, errUnstable) {
		return fmt.Errorf("the end of %s: %w", p, err)
	}
	c.world.history.Settled(p, stable, end)
	return nil
}

func (c *client) readWhole(p history.Partition) (whole contents, _ error) {
	err := eventually(func() error {
		return c.atLeader(p, func(leader *machine) (err error) {
			whole, err = c.readReplicas(leader, p)
			return err
		})
	})
	if err != nil {
		return contents{}, fmt.Errorf("the final read of %s: %w", p, err)
	}
	c.world.history.ReadWhole(p, whole.start, whole.records)
	for follower, held := range whole.copies {
		c.world.history.ReadReplica(follower.String(), p, held.start, held.records)
	}
	return whole, nil
}

func (c *client) readReplicas(leader *machine, p history.Partition) (whole contents, err error) {
	whole = contents{partition: p, copies: map[*machine]stretch{}}
	described, err := c.describe(leader, p)
	if err != nil {
		return whole, err
	}
	if whole.start, err = c.listOffset(leader, p, earliest, readCommitted); err != nil {
		return whole, err
	}
	end, err := c.listOffset(leader, p, latest, readCommitted)
	if err != nil {
		return whole, err
	}
	whole.replicas = described.Replicas
	whole.records, err = c.readRange(leader, p, whole.start, end)
	for _, id := range whole.replicas {
		// Of the events, the files are compared instead.
		if follower := c.world.brokers[id-1]; err == nil && follower != leader && p.Topic != events {
			whole.copies[follower], err = c.readFollower(follower, p, whole.start, end)
		}
	}
	return whole, err
}

// readFollower begins a tiered partition where the follower's disk does, since it serves nothing from the store.
func (c *client) readFollower(follower *machine, p history.Partition, start, end int64) (held stretch, err error) {
	if held.start = start; c.world.isTiered(p) {
		if held.start, err = c.listOffsetAs(anyReplica, follower, p, earliestLocal, readCommitted); err != nil {
			return held, err
		}
	}
	held.records, err = c.readRange(follower, p, held.start, end)
	return held, err
}

func (c *client) readRange(replica *machine, p history.Partition, offset, end int64) (all []history.Record, _ error) {
	for offset < end {
		records, next, err := c.fetch(replica, p, offset)
		if next == offset {
			return nil, cmp.Or(err, fmt.Errorf("%s has nothing at offset %d, and the end is at %d", replica, offset, end))
		}
		all, offset = append(all, records...), next
	}
	return all, nil
}

// compareFiles holds the files of every replica of the events against the final read. The nodes must have stopped.
func (w *world) compareFiles(all []contents) (err error) {
	for _, whole := range all[:partitions] {
		for _, id := range whole.replicas {
			m := w.brokers[id-1]
			records, _, failure := parse(w.segmentsOf(m.disk, whole.partition), whole.start, math.MaxInt64, nil)
			wanted := whole.records
			// A deletion that was never acknowledged may have happened on some replicas only.
			for len(wanted) > len(records) && (w.tiered || whole.partition == pruned && wanted[0].Offset < w.deletable) {
				wanted = wanted[1:]
			}
			if failure != nil || !slices.Equal(records, wanted) {
				difference := fmt.Errorf("the files of %s on %s differ from the final read: %v", whole.partition, m, records)
				err = errors.Join(err, failure, difference)
			}
		}
	}
	return err
}

// segmentsOf joins a partition's segments. What it cannot read it leaves out, which the comparison shows.
func (w *world) segmentsOf(files disk.FS, partition history.Partition) (batches []byte) {
	for _, name := range w.segmentNames(files, partition.String()) {
		segment, _ := disk.ReadFile(files, name)
		batches = append(batches, segment...)
	}
	return batches
}
