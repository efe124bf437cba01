package load

import (
	"context"
	"errors"
	"fmt"

	"github.com/klamm-io/klamm/internal/batch"
)

// stretch is a part of a partition that is read back.
type stretch struct {
	from, to int64
	// digest is that of the batches acknowledged there, if known says so.
	digest uint64
	known  bool
}

// verify reads back the stored data, and what the phase wrote as far as retention must have kept it.
func (r *Run) verify(ctx context.Context, acknowledged map[int32]written) error {
	if r.live == nil {
		return r.readBack(ctx, r.stored, func(partition int32) stretch {
			return stretch{to: r.stored.Partitions[partition].End}
		})
	}
	if r.c.Commit {
		if err := within(ctx, r.target.timeout(), "verifying committed offsets", r.checkCommitted); err != nil {
			return err
		}
	}
	return r.readBack(ctx, r.live, func(partition int32) stretch {
		sum, end := acknowledged[partition], r.live.Partitions[partition].End
		if bytes := r.retainedBytes(); bytes >= 0 {
			if kept := bytes / int64(r.stock.largest) * r.stock.records; kept < sum.Records {
				return stretch{from: end - kept, to: end}
			}
		}
		return stretch{from: end - sum.Records, to: end, digest: sum.Digest, known: true}
	})
}

func (r *Run) checkCommitted(ctx context.Context) error {
	for _, group := range r.groups {
		committed, err := r.admin.FetchOffsets(ctx, group)
		if err != nil {
			return err
		}
		for i, p := range r.live.Partitions {
			if offset, _ := committed.Lookup(r.live.Name, int32(i)); offset.At != p.End {
				return fmt.Errorf("group %s is at %d in partition %d, not at %d", group, offset.At, i, p.End)
			}
		}
	}
	return nil
}

func (r *Run) readBack(ctx context.Context, t *topic, wanted func(partition int32) stretch) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	bodies := map[string]*readyBatch{}
	for i := range r.stock.batches {
		bodies[string(r.stock.batches[i].body)] = &r.stock.batches[i]
	}
	routes, _ := t.routes(everyPartition)
	for _, to := range routes {
		c, err := dial(ctx, to.leader, r.target.TLS, r.target.timeout(), smallBufferBytes)
		if err != nil {
			return err
		}
		for _, partition := range to.partitions {
			check := checker{stretch: wanted(partition), bodies: bodies, records: r.stock.records}
			if err := check.read(c, t.Name, partition); err != nil {
				return c.blame(fmt.Errorf("reading back partition %d of %s: %w", partition, t.Name, err))
			}
		}
	}
	return nil
}

// checker holds a stretch against what was sent. It uses the stretch up as it goes.
type checker struct {
	stretch
	bodies  map[string]*readyBatch
	records int64 // in a batch
}

func (c *checker) read(over *conn, topic string, partition int32) error {
	// An epoch past 0 with no session asks for none.
	f := fetcher{
		conn: over, topic: topic, partitions: []int32{partition}, maxBytes: 4 << 20,
		offsets: []int64{0}, told: []int64{0}, epoch: 1,
	}
	for c.from < c.to {
		f.offsets[0] = c.from
		if _, err := f.roundTrip(0, func(_ int, data []byte) error { return c.take(data) }); err != nil {
			return err
		}
		if c.from == f.offsets[0] {
			break
		}
	}
	return c.finish()
}

func (c *checker) take(data []byte) error {
	for b, rest := cutBatch(data); b != nil; b, rest = cutBatch(rest) {
		sent := c.bodies[string(b[batch.HeaderSize:])]
		switch err := b.Verify(); {
		case err != nil:
			return fmt.Errorf("at offset %d: %w", c.from, err)
		case b.BaseOffset() != c.from:
			return fmt.Errorf("offset %d came in place of %d", b.BaseOffset(), c.from)
		case sent == nil || int64(b.Count()) != c.records || b.NextOffset() != c.from+c.records:
			return fmt.Errorf("the records at offset %d are not any that were sent", c.from)
		}
		c.digest -= placement(c.from, sent)
		c.from += c.records
	}
	return nil
}

func (c *checker) finish() error {
	switch {
	case c.from != c.to:
		return fmt.Errorf("it ends at offset %d, not at %d", c.from, c.to)
	case c.known && c.digest != 0:
		return errors.New("its batches are not at the offsets that were acknowledged for them")
	}
	return nil
}
