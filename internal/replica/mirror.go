package replica

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/batch"
)

// A mirrored partition's batches keep the leader epochs of their source, which has committed them. An offset and an
// epoch so name a batch as they do in any log, whichever of our leaders copied it, and followers find divergence as ever.

// Mirrored reports whether only a mirror writes the partition.
func (p *Partition) Mirrored() bool { return p.role.Load().mirrored }

// AppendMirrored appends batches of a mirror's source as they are, if this is still the leader of an epoch, which must
// be above theirs. It may wait for the disk. After an error the first of them may have been appended.
func (p *Partition) AppendMirrored(epoch int32, batches []byte) error {
	p.writers.RLock()
	defer p.writers.RUnlock()
	if !p.leadsUnder(epoch) || !p.role.Load().mirrored {
		return kerr.NotLeaderForPartition
	}
	err := p.Log().AppendCopy(batches, epoch, time.Now().UnixMilli())
	p.appended()
	return err
}

// fitGap shortens a first batch that stands for a gap in a mirror's source, if a follower's log ends inside it. That
// follower has records there from an earlier leader, which copied them before the source compacted them away.
func fitGap(batches batch.View, end int64) []byte {
	if batches.CheckHeader() != nil || !batches.IsGap() || batches.BaseOffset() >= end || batches.NextOffset() <= end {
		return batches
	}
	return slices.Concat(batch.Gap(end, batches.NextOffset(), batches.LeaderEpoch()), batches[batch.HeaderSize:])
}
