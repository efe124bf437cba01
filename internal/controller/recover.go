package controller

import (
	"time"

	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/meta/record"
)

const (
	// recoveryEpochGap is more changes than any partition can have had since the image that a quorum is rebuilt from.
	recoveryEpochGap = 1_000_000
	// Leader epochs also start past the seconds since 2020, since the logs may hold those of an earlier recovery from
	// the same image.
	recoveryClockStart = 1_577_836_800
	// clockEpochGap is for an epoch that a recent recovery has set. The clock has kept up with its changes, and the full
	// gap would put it days beyond what a later recovery from an older image starts at.
	clockEpochGap = 1_000
)

// recoveredEpoch is past any leader epoch that can have followed a known one.
func recoveredEpoch(known int32, now time.Time) int32 {
	epoch, clock, gap := int64(known), now.Unix()-recoveryClockStart, int64(recoveryEpochGap)
	if clock > 2*gap && clock-gap < epoch && epoch < clock+gap {
		gap = clockEpochGap
	}
	return int32(max(epoch+gap, clock))
}

// RecoveredSnapshot is the snapshot from which to rebuild a lost quorum. The image may be old, so no epoch or
// producer id that could have followed it is used, and no ISR in it is believed: each partition waits for all of its
// replicas and elects the longest log. The leader epochs also pass those of the image that is being replaced.
func RecoveredSnapshot(image, replaced *meta.Image, now time.Time) ([]byte, error) {
	// No cluster hands out a million producer ids a second, so this holds even if one backup is used twice.
	records := []*record.Record{meta.ReserveProducerIDs(max(image.NextProducerID+producerIDBlock, now.UnixMicro()))}
	for _, id := range image.Controllers() {
		records = append(records, meta.RemoveController(id))
	}
	for _, broker := range image.Brokers() {
		fenced := *broker
		fenced.Fenced, fenced.CatchUp = true, 0
		records = append(records, meta.SetBroker(&fenced))
	}
	for topic := range image.Topics() {
		changes := make([]meta.Change, len(topic.Partitions))
		later := replaced.TopicByID(topic.ID)
		for i, p := range topic.Partitions {
			if later != nil && i < len(later.Partitions) {
				p.LeaderEpoch = max(p.LeaderEpoch, later.Partitions[i].LeaderEpoch)
			}
			p.LeaderEpoch = recoveredEpoch(p.LeaderEpoch, now)
			p.Epoch += recoveryEpochGap
			p.Leader, p.ISR, p.ELR, p.LastKnownELR = meta.NoLeader, nil, nil, p.Replicas
			if registered := filter(p.Replicas, func(id int32) bool { return image.Broker(id) != nil }); len(registered) > 0 {
				p.LastKnownELR = registered
			}
			changes[i] = meta.Change{Index: int32(i), State: p}
		}
		records = append(records, meta.ChangePartitions(topic.ID, changes...))
		records = append(records, doubtTier(topic)...)
	}
	builder := meta.NewBuilder(image)
	if err := builder.Replay(records...); err != nil {
		return nil, err
	}
	return builder.Image().Snapshot()
}
