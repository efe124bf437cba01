package sim

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// streamsProtocol is KIP-1071's, for a topology that only reads the events, so that a task is a partition.
type streamsProtocol struct{ *member }

const subtopology = "0"

func (m streamsProtocol) heartbeat(coordinator *machine) error {
	if m.id == "" {
		m.id = fmt.Sprint(m.name, "-", m.random.Uint32())
	}
	if !m.joined {
		m.generation, m.owned = 0, nil
	}
	request := m.request(m.generation)
	request.ActiveTasks, request.StandbyTasks, request.WarmupTasks = []kmsg.TaskIDs{}, []kmsg.TaskIDs{}, []kmsg.TaskIDs{}
	if len(m.owned) > 0 {
		request.ActiveTasks = []kmsg.TaskIDs{{SubtopologyID: subtopology, Partitions: m.owned}}
	}
	if !m.joined {
		request.RebalanceTimeoutMillis, request.ProcessID = rebalanceMillis, &m.id
		request.Topology = &kmsg.StreamsGroupHeartbeatRequestTopology{
			Subtopologies: []kmsg.StreamsGroupHeartbeatRequestTopologySubtopology{{SubtopologyID: subtopology, SourceTopics: []string{events}}},
		}
	}
	response, err := ask[*kmsg.StreamsGroupHeartbeatResponse](m.client, coordinator, request)
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	if err != nil {
		return err
	}
	m.joined, m.generation = true, response.MemberEpoch
	if response.ActiveTasks != nil {
		var assigned []int32
		for _, tasks := range response.ActiveTasks {
			assigned = tasks.Partitions
		}
		m.accept(assigned)
	}
	return nil
}

func (m streamsProtocol) request(epoch int32) *kmsg.StreamsGroupHeartbeatRequest {
	return &kmsg.StreamsGroupHeartbeatRequest{Group: m.group.name, MemberID: m.id, MemberEpoch: epoch, RebalanceTimeoutMillis: -1}
}

func (m streamsProtocol) leave(coordinator *machine) error {
	_, err := ask[*kmsg.StreamsGroupHeartbeatResponse](m.client, coordinator, m.request(-1))
	return err
}
