package controller

import (
	"cmp"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/meta/record"
	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/wire"
)

const (
	// maxMirrors bounds the connections and buffers that a broker keeps for other clusters.
	maxMirrors = 16
	// maxMirroredEpoch leaves room for this cluster's own elections and recoveries.
	maxMirroredEpoch = math.MaxInt32 / 4 * 3
)

func (d *decision) alterMirror(change peer.MirrorChange) (results []peer.Result, err error) {
	defer func() {
		if err != nil {
			d.discard()
		}
	}()
	if err := d.image().RequireLevel(meta.LevelQueues, "mirrors"); err != nil {
		return nil, err
	}
	if change.Define != nil {
		if err := d.defineMirror(*change.Define); err != nil {
			return nil, err
		}
	}
	mirror := d.image().Mirror(change.Name)
	if mirror == nil {
		return nil, wire.Errorf(kerr.ResourceNotFound, "There is no mirror %q.", change.Name)
	}
	for _, topic := range change.Topics {
		results = append(results, peer.Result{Err: d.followTopic(mirror.Name, topic)})
	}
	if floor := change.ProducerIDFloor; floor > d.image().ProducerIDFloor {
		d.write(meta.RaiseProducerIDs(floor, max(floor, d.image().NextProducerID+1)))
	}
	return results, cmp.Or(d.followAccess(*mirror, change.Access), d.raiseEpochs(mirror.Name, change.Epochs),
		d.promote(mirror.Name, change.Promote, change.Remove))
}

func (d *decision) defineMirror(mirror meta.Mirror) error {
	switch old := d.image().Mirror(mirror.Name); {
	case old == nil && len(d.image().Mirrors()) >= maxMirrors:
		return wire.Errorf(kerr.PolicyViolation, "There are %d mirrors, which is the limit.", maxMirrors)
	case old == nil:
		mirror.Copied = nil
	case old.ClusterID != mirror.ClusterID:
		return wire.Errorf(kerr.InvalidRequest, "Mirror %q copies from cluster %s, and these brokers are of cluster %s.",
			mirror.Name, old.ClusterID, mirror.ClusterID)
	default:
		mirror.Copied = old.Copied
	}
	d.account.note("Defined a mirror", "mirror", mirror.Name, "source", mirror.Bootstrap, "stopped", mirror.Stopped)
	return d.emit(meta.SetMirror(&mirror))
}

func (d *decision) followTopic(mirror string, source peer.MirroredTopic) error {
	origin := meta.Origin{Mirror: mirror, SourceID: source.SourceID}
	topic := d.image().Topic(source.Name)
	switch {
	case meta.IsInternal(source.Name):
		return wire.Errorf(kerr.InvalidTopicException, "%s is written only by the broker.", source.Name)
	case topic == nil:
		return d.createTopicFrom(origin, peer.NewTopic{
			Name: source.Name, Partitions: source.Partitions, ReplicationFactor: source.ReplicationFactor, Config: source.Config,
		}).Err
	case topic.Origin != origin:
		return wire.TopicExists(source.Name)
	case int(source.Partitions) > len(topic.Partitions):
		if err := d.growTopic(topic, peer.Growth{Topic: topic.Name, Total: source.Partitions}).Err; err != nil {
			return err
		}
	}
	return d.alterTopic(peer.Alteration{Scope: config.TopicScope, Topic: source.Name, Changes: source.Config})
}

// followAccess is one step, as for any request: half of a set of ACLs can allow what the whole denies.
func (d *decision) followAccess(mirror meta.Mirror, access *meta.SourceAccess) error {
	if access == nil {
		return nil
	}
	plan := access.Plan(d.image(), &mirror)
	records := plan.Records
	mirror.Copied = plan.Copied
	d.account.note("Copied changes of ACLs and quotas", "mirror", mirror.Name, "count", len(records))
	return cmp.Or(d.emit(append(records, meta.SetMirror(&mirror))...), aclStock().check(d.image()), quotaStock().check(d.image()))
}

// raiseEpochs leaves out partitions that are no longer the mirror's, since a leader may ask late.
func (d *decision) raiseEpochs(mirror string, floors []peer.LedPartition) error {
	for _, floor := range floors {
		topic := d.image().TopicByID(floor.Topic)
		if topic == nil || topic.Origin.Mirror != mirror || floor.Partition < 0 || int(floor.Partition) >= len(topic.Partitions) {
			continue
		}
		if floor.LeaderEpoch > maxMirroredEpoch {
			return wire.Errorf(kerr.PolicyViolation, "%s-%d needs leader epoch %d, and the limit is %d.",
				topic.Name, floor.Partition, floor.LeaderEpoch, maxMirroredEpoch)
		}
		if p := topic.Partitions[floor.Partition]; p.LeaderEpoch < floor.LeaderEpoch {
			d.write(meta.ChangePartitions(topic.ID, underEpoch(floor.Partition, p, floor.LeaderEpoch)))
		}
	}
	return nil
}

func underEpoch(index int32, p meta.Partition, leaderEpoch int32) meta.Change {
	p.LeaderEpoch, p.Epoch = leaderEpoch, p.Epoch+1
	return meta.Change{Index: index, State: p}
}

// promote is one step, so that a transaction's topics become writable together. A leader copies only batches of epochs
// below its own, and only under that; so the new epoch is above them all, and no copy can follow it.
func (d *decision) promote(mirror string, promotions []peer.Promotion, remove bool) error {
	var records []*record.Record
	left := map[string]bool{}
	if remove {
		for _, topic := range d.image().MirroredTopics(mirror) {
			left[topic.Name] = true
		}
	}
	for _, promotion := range promotions {
		topic := d.image().TopicByID(promotion.Topic)
		if topic == nil || topic.Origin.Mirror != mirror {
			return wire.Errorf(kerr.UnknownTopicID, "Mirror %q no longer has the topic with id %s.", mirror, promotion.Topic)
		}
		epochs := make([]int32, len(topic.Partitions))
		for i, p := range topic.Partitions {
			epochs[i] = p.LeaderEpoch
		}
		if promotion.Epochs != nil && !slices.Equal(epochs, promotion.Epochs) {
			return wire.Errorf(kerr.FencedLeaderEpoch, "The leaders of %s changed during the promotion; try again.", topic.Name)
		}
		origin := meta.Origin{SourceID: topic.Origin.SourceID, OwnEpoch: slices.Max(epochs) + 1}
		changes := make([]meta.Change, len(epochs))
		for i, p := range topic.Partitions {
			changes[i] = underEpoch(int32(i), p, origin.OwnEpoch)
		}
		records = append(records, meta.SetOrigin(topic.ID, origin), meta.ChangePartitions(topic.ID, changes...))
		delete(left, topic.Name)
		d.account.note("Promoted a mirrored topic", "topic", topic.Name, "mirror", mirror, "leader_epoch", origin.OwnEpoch,
			"forced", promotion.Epochs == nil)
	}
	if len(left) > 0 {
		return wire.Errorf(kerr.PolicyViolation, "Mirror %q still has %d topic(s); promote or delete them.", mirror, len(left))
	}
	if remove {
		records = append(records, meta.RemoveMirror(mirror))
		d.account.note("Removed a mirror", "mirror", mirror)
	}
	if len(records) > 0 {
		d.write(records...)
	}
	return d.broken
}
