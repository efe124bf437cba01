package mirror

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/await"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/wire"
)

// quietTime is for how long the source's partitions must stand still. Lag alone could be 0 between two writes.
const quietTime = time.Second

// chosen returns the named topics or, with no names, all.
func (s *session) chosen(names []string) (topics []*meta.Topic, err error) {
	image := s.View.Image()
	if len(names) == 0 {
		return image.MirroredTopics(s.name), nil
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		topic := image.Topic(name)
		if topic == nil || topic.Origin.Mirror != s.name {
			return nil, wire.Errorf(kerr.UnknownTopicOrPartition, "Mirror %q has no topic %.300q.", s.name, name)
		}
		topics = append(topics, topic)
	}
	return topics, nil
}

// promote makes the topics writable, unless the status that it returns is not ready.
//
// The leaders stop copying, each for the rest of its leader epoch, and only then say where their logs end. The controller
// promotes only if those epochs still hold. So no copy gets in between, and nothing is stored that a crash could leave
// behind: a leader that is held for too long has its epoch raised, which also voids a promotion still on its way.
func (s *session) promote(ctx context.Context, names []string, force bool) (Status, error) {
	if force {
		return s.force(ctx, names)
	}
	if s.mirror.Stopped {
		return s.describe(ctx), nil
	}
	if err := s.stewarding.Acquire(ctx, 1); err != nil {
		return Status{}, wire.Errorf(kerr.RequestTimedOut, "The source's groups and topics are still being read; allow more time.")
	}
	defer s.stewarding.Release(1)
	r := s.beginRound(ctx)
	topics, err := s.chosen(names)
	if err != nil {
		return Status{}, err
	}
	partitions := s.surveyLeaders(ctx, topics, 0) // most refusals need not disturb the copying
	s.surveySource(ctx, topics, partitions)
	status := s.judge(&r.findings, partitions, names)
	if !status.Ready {
		return status, nil
	}
	hold := defaultTimeout
	if deadline, set := ctx.Deadline(); set {
		hold = max(time.Second, time.Until(deadline))
	}
	await.Sleep(ctx, quietTime)
	before, partitions := partitions, s.surveyLeaders(ctx, topics, hold)
	r.followGroups(ctx, partitions, true)
	s.surveySource(ctx, topics, partitions)
	for i, p := range partitions {
		if p.sourceErr == nil && p.sourceEnd != before[i].sourceEnd {
			p.sourceErr = errors.New("it is still being written at the source")
		}
	}
	if status = s.judge(&r.findings, partitions, names); status.Ready {
		err = s.commit(ctx, &status, topics, len(names) == 0, false)
	}
	if !status.Ready || err != nil {
		s.release(ctx, partitions)
	}
	return status, err
}

// force takes the topics as they are, with the groups' offsets if the source can still give them.
func (s *session) force(ctx context.Context, names []string) (Status, error) {
	if !s.mirror.Stopped {
		bounded, cancel := context.WithTimeout(ctx, surveyPatience)
		defer cancel()
		s.refresh(bounded)
	}
	topics, err := s.chosen(names)
	if err != nil {
		return Status{}, err
	}
	status := statusOf(s.mirror)
	for _, p := range s.surveyLeaders(ctx, topics, 0) {
		if p.OpenTransaction && len(status.Notes) < maxFindings {
			status.Notes = append(status.Notes, `A transaction is open in `+p.topic+`; "klamm txn abort --topic `+p.topic+`" ends it.`)
		}
	}
	status.Notes = slices.Compact(status.Notes)
	err = s.commit(ctx, &status, topics, len(names) == 0, true)
	return status, err
}

func (s *session) commit(ctx context.Context, status *Status, topics []*meta.Topic, all, forced bool) error {
	change := peer.MirrorChange{Name: s.name, Remove: all}
	for _, topic := range topics {
		promotion := peer.Promotion{Topic: topic.ID}
		for i := 0; !forced && i < len(topic.Partitions); i++ {
			promotion.Epochs = append(promotion.Epochs, topic.Partitions[i].LeaderEpoch)
		}
		change.Promote, status.Promoted = append(change.Promote, promotion), append(status.Promoted, topic.Name)
	}
	if all {
		status.State = Ended
	}
	_, err := s.alter(ctx, change)
	return err
}

// release lets the copying go on at once. If it fails, the leaders see to that when their holds run out.
func (s *session) release(ctx context.Context, partitions []*surveyed) {
	change := peer.MirrorChange{Name: s.name}
	for _, p := range partitions {
		change.Epochs = append(change.Epochs, peer.LedPartition{PartitionID: p.id.PartitionID, LeaderEpoch: p.id.LeaderEpoch + 1})
	}
	_, _ = s.alter(ctx, change)
}
