package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/cli/client"
)

// A survey is what is left of a partition.
type survey struct {
	Topic     string       `json:"topic"`
	Partition int32        `json:"partition"`
	Leader    int32        `json:"leader"`
	Elected   bool         `json:"elected"` // by this command
	Awaits    *awaited     `json:"awaits"`
	Replicas  []replicaLog `json:"replicas"`
}

type replicaLog struct {
	Broker    int32  `json:"broker"`
	Standing  string `json:"standing"`
	LastEpoch *int32 `json:"last_epoch"` // nil, as is the end, if the broker is down or its log has failed
	EndOffset *int64 `json:"end_offset"`
}

func surveyPartition(ctx context.Context, cluster *client.Client, topic string, partition int32) (*survey, error) {
	state, err := currentState(ctx, cluster, topic, partition)
	if err != nil {
		return nil, err
	}
	online := slices.DeleteFunc(slices.Clone(state.Replicas), func(id int32) bool {
		return slices.Contains(state.OfflineReplicas, id)
	})
	ends := client.AskEach(ctx, cluster, online,
		func(ctx context.Context, _ int32, broker kmsg.Requestor) (listedOffsets, error) {
			return listOffsets(ctx, broker, anyReplica, latestTimestamp, topic, partition)
		})
	s := &survey{Topic: topic, Partition: partition, Leader: state.LeaderID, Awaits: state.awaits()}
	for _, id := range state.Replicas {
		log := replicaLog{Broker: id, Standing: state.standing(id)}
		if end, found := ends[id][partition]; found {
			log.LastEpoch, log.EndOffset = &end.LeaderEpoch, &end.Offset
		}
		s.Replicas = append(s.Replicas, log)
	}
	return s, context.Cause(ctx)
}

// currentState has a broker describe the quorum first, which it does only once it has caught up with it.
func currentState(ctx context.Context, cluster *client.Client, topic string, partition int32) (partitionState, error) {
	var states map[int32]partitionState
	err := cluster.Ask(ctx, func(ctx context.Context) (err error) {
		broker := cluster.SeedBrokers()[0]
		if _, err = describeQuorum(ctx, broker); err == nil {
			states, err = partitionStates(ctx, broker, topic)
		}
		return err
	})
	state, found := states[partition]
	if err == nil && !found {
		err = fmt.Errorf("topic %q has no partition %d; it has %s",
			topic, partition, counted(int64(len(states)), "partition"))
	}
	return state, err
}

func (p partitionState) standing(broker int32) string {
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
func (s *survey) best() *replicaLog {
	survivors := slices.DeleteFunc(slices.Clone(s.Replicas), func(log replicaLog) bool { return log.EndOffset == nil })
	if len(survivors) == 0 {
		return nil
	}
	return new(slices.MaxFunc(survivors, compareLogs))
}

func compareLogs(a, b replicaLog) int {
	return cmp.Or(cmp.Compare(*a.LastEpoch, *b.LastEpoch), cmp.Compare(*a.EndOffset, *b.EndOffset))
}

func (s *survey) name() string { return fmt.Sprintf("%s-%d", printable(s.Topic, ""), s.Partition) }

// plan is for an offline partition that has a survivor.
func (s *survey) plan() string {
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
