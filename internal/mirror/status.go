package mirror

import (
	"context"
	"slices"
	"sync"

	"github.com/klamm-io/klamm/internal/meta"
)

func statusOf(mirror *meta.Mirror) Status {
	status := Status{
		Name: mirror.Name, State: Running, Source: mirror.Bootstrap, SourceClusterID: mirror.ClusterID,
		Include: mirror.Include, Exclude: mirror.Exclude, BytesPerSecond: mirror.BytesPerSecond, Lag: Unknown,
		Partitions: []PartitionStatus{}, Promoted: []string{}, Problems: []string{}, Notes: []string{}, MissingUsers: []User{},
	}
	if mirror.Stopped {
		status.State = Stopped
	}
	return status
}

// describeAll asks at once, so that a source that is down does not use up the other mirrors' time.
func (s *Service) describeAll(ctx context.Context) []Status {
	sessions := s.current()
	all := make([]Status, len(sessions))
	var asking sync.WaitGroup
	for i, one := range sessions {
		asking.Go(func() { all[i] = one.describe(ctx) })
	}
	asking.Wait()
	return all
}

func (s *session) describe(ctx context.Context) Status {
	topics := s.View.Image().MirroredTopics(s.name)
	partitions := s.surveyLeaders(ctx, topics, 0)
	s.surveySource(ctx, topics, partitions)
	found := s.latest.Load()
	if found == nil {
		found = &findings{problems: []problem{{"", notReadYet}}}
	}
	return s.judge(found, partitions, nil)
}

// judge counts the problems of some topics or, with none, of all.
func (s *session) judge(found *findings, partitions []*surveyed, topics []string) Status {
	status := statusOf(s.mirror)
	status.Notes, status.MissingUsers = append(status.Notes, found.notes...), append(status.MissingUsers, found.users...)
	for _, p := range found.problems {
		if !s.mirror.Stopped && (p.topic == "" || len(topics) == 0 || slices.Contains(topics, p.topic)) {
			status.Problems = append(status.Problems, p.text)
		}
	}
	if s.mirror.Stopped {
		status.Problems = append(status.Problems, `The mirror is stopped; "klamm mirror start `+s.name+`" resumes it.`)
	}
	status.Ready, status.Lag = len(status.Problems) == 0, 0
	for _, p := range partitions {
		one := PartitionStatus{p.topic, p.partition, p.sourceEnd, p.Committed, lag(p.MirrorProgress, p.sourceEnd), p.obstacle()}
		status.Partitions, status.Ready = append(status.Partitions, one), status.Ready && one.Obstacle == ""
		if one.Lag == Unknown || status.Lag == Unknown {
			status.Lag = Unknown
		} else {
			status.Lag += one.Lag
		}
	}
	return status
}

// obstacle is empty only if the partition is committed here exactly as it is at the source, with no transaction open.
func (p *surveyed) obstacle() string {
	switch {
	case p.Problem != "":
		return p.Problem
	case p.sourceErr != nil:
		return p.sourceErr.Error()
	case p.Committed == p.End && p.End > p.sourceEnd:
		return "the source's high watermark has gone back"
	case p.End != p.sourceEnd || p.Start < p.SourceStart:
		return Copying
	case p.Committed != p.End:
		return notCommitted
	case p.SourceEpoch != p.route.epoch || p.SourceStart == Unknown:
		return notCompared
	case p.OpenTransaction:
		return transactionOpen
	}
	return ""
}
