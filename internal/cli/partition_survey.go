package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/cli/client"
	"github.com/klamm-io/klamm/internal/survey"
)

const noLeader = survey.NoLeader

// remains are what is left of a partition.
type remains struct {
	Topic     string          `json:"topic"`
	Partition int32           `json:"partition"`
	Leader    int32           `json:"leader"`
	Elected   bool            `json:"elected"` // by this command
	Awaits    *survey.Awaited `json:"awaits"`
	Replicas  []replicaLog    `json:"replicas"`
}

type replicaLog struct {
	Broker    int32  `json:"broker"`
	Standing  string `json:"standing"`
	LastEpoch *int32 `json:"last_epoch"` // nil, as is the end, if the broker is down or its log has failed
	EndOffset *int64 `json:"end_offset"`
}

func surveyPartition(ctx context.Context, cluster *client.Client, topic string, partition int32) (*remains, error) {
	state, err := currentState(ctx, cluster, topic, partition)
	if err != nil {
		return nil, err
	}
	online := slices.DeleteFunc(slices.Clone(state.Replicas), func(id int32) bool {
		return slices.Contains(state.OfflineReplicas, id)
	})
	ends := client.AskEach(ctx, cluster, online,
		func(ctx context.Context, _ int32, broker kmsg.Requestor) (listedOffsets, error) {
			return listOffsets(ctx, broker, anyReplica, survey.End, topic, partition)
		})
	s := &remains{Topic: topic, Partition: partition, Leader: state.LeaderID, Awaits: state.Awaits()}
	for _, id := range state.Replicas {
		log := replicaLog{Broker: id, Standing: standing(state, id)}
		if end, found := ends[id][partition]; found {
			log.LastEpoch, log.EndOffset = &end.LeaderEpoch, &end.Offset
		}
		s.Replicas = append(s.Replicas, log)
	}
	return s, context.Cause(ctx)
}

// currentState has a broker describe the quorum first, which it does only once it has caught up with it.
func currentState(ctx context.Context, cluster *client.Client, topic string, partition int32) (survey.PartitionState, error) {
	var states map[int32]survey.PartitionState
	err := cluster.Ask(ctx, func(ctx context.Context) (err error) {
		broker := cluster.SeedBrokers()[0]
		if _, err = survey.DescribeQuorum(ctx, broker); err == nil {
			states, err = survey.PartitionStates(ctx, broker, topic)
		}
		return err
	})
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		err = client.NoTopic(topic)
	}
	state, found := states[partition]
	if err == nil && !found {
		err = fmt.Errorf("topic %q has no partition %d; it has %s",
			topic, partition, counted(int64(len(states)), "partition"))
	}
	return state, err
}

func standing(p survey.PartitionState, broker int32) string {
	switch {
	case slices.Contains(p.ISR, broker):
		return "in sync"
	case slices.Contains(p.EligibleLeaderReplicas, broker):
		return "eligible"
	case slices.Contains(p.LastKnownELR, broker):
		return "last known eligible"
	}
	return "out of sync"
}

// best is the survivor with the latest log, as the controller ranks them, or nil if there is none.
func (s *remains) best() *replicaLog {
	survivors := slices.DeleteFunc(slices.Clone(s.Replicas), func(log replicaLog) bool { return log.EndOffset == nil })
	if len(survivors) == 0 {
		return nil
	}
	return new(slices.MaxFunc(survivors, compareLogs))
}

func compareLogs(a, b replicaLog) int {
	return cmp.Or(cmp.Compare(*a.LastEpoch, *b.LastEpoch), cmp.Compare(*a.EndOffset, *b.EndOffset))
}

func (s *remains) name() string { return fmt.Sprintf("%s-%d", printable(s.Topic, ""), s.Partition) }

// plan is for an offline partition that has a survivor.
func (s *remains) plan() string {
	rows := table{{"BROKER", "STANDING", "LAST EPOCH", "END"}}
	for _, log := range s.Replicas {
		end := any("offline")
		if log.EndOffset != nil {
			end = *log.EndOffset
		}
		rows = append(rows, []any{log.Broker, log.Standing, orDash(log.LastEpoch), end})
	}
	best := s.best()
	return fmt.Sprintf("%s has no leader and awaits %s.\n\n%s\n"+
		"Broker %d has the best surviving log. Electing it loses for good, acknowledged or not, every record\n"+
		"from offset %d on, and any written after leader epoch %d. Their offsets will be used again.\n",
		s.name(), s.Awaits, rows, best.Broker, *best.EndOffset, *best.LastEpoch)
}
