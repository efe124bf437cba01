package coord

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/segstore"
)

// maxVerifications is how often a transaction is verified again because a marker has come meanwhile.
const maxVerifications = 3

// Do gives the machine that owns a key a step, and returns once all that the step wrote or saw is committed. After an
// error, which is one of Kafka's three for coordinators, the step may or may not count.
func (r *Runtime[M]) Do(ctx context.Context, key string, op func(M, *Step)) error {
	s, err := r.shardOf(ctx, key)
	if err != nil {
		return err
	}
	if err := s.checkWritable(); err != nil {
		return err
	}
	return s.do(ctx, op)
}

// Read is Do for a step that writes nothing, and so needs no more replicas than the leader.
func (r *Runtime[M]) Read(ctx context.Context, key string, op func(M, *Step)) error {
	s, err := r.shardOf(ctx, key)
	if err != nil {
		return err
	}
	return s.do(ctx, op)
}

// ReadAll is Read for every machine in turn. It goes on past those that fail, and returns the first error.
func (r *Runtime[M]) ReadAll(ctx context.Context, op func(M, *Step)) (first error) {
	v := r.view.Load()
	for index, t := range v.tenures {
		if t == nil || first != nil && !t.shard.Load().isLoaded() {
			continue
		}
		s, err := v.shardAt(ctx, int32(index))
		if err == nil {
			err = s.do(ctx, op)
		}
		if first == nil && !errors.Is(err, kerr.NotCoordinator) { // such a partition is another broker's to show
			first = err
		}
	}
	return first
}

// Inspect shows every loaded machine to a function that only looks, whether or not its state is committed yet.
func (r *Runtime[M]) Inspect(look func(M, *Step)) {
	for _, t := range r.view.Load().tenures {
		if t == nil {
			continue
		}
		if s := t.shard.Load(); s.isLoaded() {
			_, _ = s.step(func(step *Step) { look(s.machine, step) }) // one that has been dropped has nothing to show
		}
	}
}

// Park is Do for a request that a later step may answer. Its caller can let go of the request before it waits.
func Park[M Machine, T any](
	ctx context.Context, r *Runtime[M], key string, op func(M, *Step, *Reply[T]),
) (wait func(context.Context) (T, error), err error) {
	s, err := r.shardOf(ctx, key)
	if err == nil {
		err = s.checkWritable()
	}
	reply := NewReply[T]()
	if err == nil {
		_, err = s.step(func(step *Step) { op(s.machine, step, reply) })
	}
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context) (answer T, err error) {
		select {
		case <-reply.done:
		case <-s.alive.Done():
		case <-ctx.Done():
			return answer, kerr.NotCoordinator
		}
		if err := s.do(ctx, func(M, *Step) {}); err != nil { // which follows the step that has answered
			return answer, err
		}
		return reply.value, nil
	}, nil
}

// Await parks a request and waits for its answer.
func Await[M Machine, T any](
	ctx context.Context, r *Runtime[M], key string, op func(M, *Step, *Reply[T]),
) (answer T, err error) {
	wait, err := Park(ctx, r, key, op)
	if err != nil {
		return answer, err
	}
	return wait(ctx)
}

// DoInTransaction is Do with the step's records in a producer's transaction. Unless that is open in the partition,
// verify must confirm it first. It adds verify's errors and INVALID_PRODUCER_EPOCH to those of Do.
func (r *Runtime[M]) DoInTransaction(
	ctx context.Context, key string, producer batch.Producer,
	verify func(ctx context.Context, partition int32) error, op func(M, *Step),
) error {
	s, err := r.shardOf(ctx, key)
	if err != nil {
		return err
	}
	var verified *segstore.Verification
	for range 1 + maxVerifications {
		if err := s.checkWritable(); err != nil {
			return err
		}
		switch end, err := s.stepInTransaction(producer, verified, func(step *Step) { op(s.machine, step) }); {
		case err == nil:
			return s.awaitCommit(ctx, end)
		case errors.Is(err, segstore.ErrStaleEpoch):
			return kerr.InvalidProducerEpoch
		case !errors.Is(err, segstore.ErrUnverified):
			return err
		}
		verified = s.partition.BeginVerification()
		if err := verify(ctx, s.index); err != nil {
			return err
		}
	}
	return kerr.CoordinatorNotAvailable
}

// WriteMarker is replica.Partition's, for a partition whose machine must see the marker too.
func (r *Runtime[M]) WriteMarker(ctx context.Context, partition, leaderEpoch int32, marker batch.Marker) error {
	s, err := r.view.Load().shardAt(ctx, partition)
	var end int64
	if err == nil {
		end, err = s.endTransaction(leaderEpoch, marker)
	}
	if err == nil {
		err = s.awaitCommit(ctx, end)
	}
	switch {
	case errors.Is(err, kerr.NotCoordinator):
		return kerr.NotLeaderForPartition
	case errors.Is(err, kerr.CoordinatorLoadInProgress), errors.Is(err, kerr.CoordinatorNotAvailable):
		return kerr.RequestTimedOut
	}
	return err
}
