package sim

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/history"
)

func (c *client) commitOffset(coordinator *machine, claim history.Claim, memberID string, offset int64) error {
	response, err := ask[*kmsg.OffsetCommitResponse](c, coordinator, &kmsg.OffsetCommitRequest{
		Version: 9, Group: claim.Group, Generation: claim.Epoch, MemberID: memberID,
		Topics: []kmsg.OffsetCommitRequestTopic{{
			Topic: claim.Partition.Topic,
			Partitions: []kmsg.OffsetCommitRequestTopicPartition{
				{Partition: claim.Partition.Index, Offset: offset, LeaderEpoch: -1},
			},
		}},
	})
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode)
}

// readOffsets gives a group's stable offsets, from a coordinator that has first shown that it is not deposed.
func (c *client) readOffsets(group string) (offsets [partitions]int64, _ error) {
	err := c.atCoordinator(ofGroup, group, func(coordinator *machine) error {
		since := c.world.history.Now()
		witness := history.Claim{Group: history.Witness(group), Epoch: -1, Partition: history.Partition{Topic: events}}
		if err := c.commitOffset(coordinator, witness, "", 0); err != nil {
			return err
		}
		response, err := ask[*kmsg.OffsetFetchResponse](c, coordinator, &kmsg.OffsetFetchRequest{
			Version: 7, Group: group, RequireStable: true,
			Topics: []kmsg.OffsetFetchRequestTopic{{Topic: events, Partitions: []int32{0, 1}}},
		})
		if err == nil {
			err = kerr.ErrorForCode(response.ErrorCode)
		}
		if err != nil {
			return err
		}
		for _, p := range response.Topics[0].Partitions {
			if err = errors.Join(err, kerr.ErrorForCode(p.ErrorCode)); p.ErrorCode == 0 {
				offsets[p.Partition] = p.Offset
				c.world.history.SawOffset(group, history.Partition{Topic: events, Index: p.Partition}, since, p.Offset)
			}
		}
		return err
	})
	return offsets, err
}
