package txn

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/coord"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/peer"
)

const (
	// The pause before another try doubles from the first to the last. New metadata cuts it short.
	firstPause, lastPause = 2 * time.Millisecond, 500 * time.Millisecond
	// markerTimeout is how long one try waits for markers to commit.
	markerTimeout = 5 * time.Second
	// stuckAfter is how often a transaction that cannot complete is logged.
	stuckAfter = time.Minute
)

// deliver sends a decision's markers until each is committed, and then completes the transaction.
func (c *Coordinator) deliver(ctx context.Context, d decision) {
	left := slices.Collect(d.partitions.all())
	var refused []peer.TopicPartition
	c.persist(ctx, d, func(image *meta.Image) (trouble error) {
		errs, tried := c.sendMarkers(ctx, image, d, left), left
		left = nil
		for i, err := range errs {
			switch p := tried[i]; {
			case err == nil:
			case errors.Is(err, kerr.InvalidProducerEpoch):
				// Only a marker can raise the epoch while a transaction is open, so one has ended this one.
				c.options.Logger.Warn("A partition has already ended a transaction, under a later epoch",
					"id", d.id, "producer", d.marker.ID, "commit", d.marker.Commit,
					"topic", p.Topic, "partition", p.Partition)
			case errors.Is(err, kerr.TransactionCoordinatorFenced):
				refused = append(refused, p)
			default:
				left, trouble = append(left, p), fmt.Errorf("the marker for %s-%d: %w", p.Topic, p.Partition, err)
			}
		}
		if trouble != nil {
			return trouble
		}
		return c.runtime.Do(ctx, d.id, func(m *machine, s *coord.Step) { m.complete(s, d, refused) })
	})
}

// persist tries until it succeeds or the context ends.
func (c *Coordinator) persist(ctx context.Context, d decision, try func(*meta.Image) error) {
	warnAt := time.Now().Add(stuckAfter)
	for pause := firstPause; ctx.Err() == nil; pause = min(2*pause, lastPause) {
		current := c.view.Load()
		err := try(current.image)
		if err == nil {
			return
		}
		if now := time.Now(); now.After(warnAt) {
			warnAt = now.Add(stuckAfter)
			c.options.Logger.Warn("A transaction cannot complete yet",
				"id", d.id, "producer", d.marker.ID, "reason", err)
		}
		select {
		case <-time.After(pause):
		case <-current.replaced:
		case <-ctx.Done():
		}
	}
}

// sendMarkers asks all leaders at once, and returns an error or nil for each partition.
func (c *Coordinator) sendMarkers(
	ctx context.Context, image *meta.Image, d decision, partitions []peer.TopicPartition,
) []error {
	type share struct {
		partitions []peer.LedPartition
		places     []int
	}
	byLeader := map[int32]share{}
	for i, p := range partitions {
		topic := topicOf(image, p)
		if topic == nil {
			continue // it has been deleted: see knowsAll
		}
		state := &topic.Partitions[p.Partition]
		led := peer.LedPartition{PartitionID: peer.PartitionID{Topic: topic.ID, Partition: p.Partition}}
		led.LeaderEpoch = state.LeaderEpoch
		s := byLeader[state.Leader]
		byLeader[state.Leader] = share{append(s.partitions, led), append(s.places, i)}
	}
	ctx, cancel := context.WithTimeout(ctx, markerTimeout)
	defer cancel()
	errs := make([]error, len(partitions))
	var sending sync.WaitGroup
	for leader, s := range byLeader {
		sending.Go(func() {
			markers := peer.Markers{Marker: d.marker, Partitions: s.partitions}
			codes, err := peer.WriteMarkers.Call(ctx, c.options.Brokers, image.Broker(leader), markers)
			if err == nil && len(codes) != len(s.places) {
				err = fmt.Errorf("broker %d answered for %d of %d partitions", leader, len(codes), len(s.places))
			}
			for j, place := range s.places {
				if errs[place] = err; err == nil {
					errs[place] = kerr.ErrorForCode(codes[j])
				}
			}
		})
	}
	sending.Wait()
	return errs
}
