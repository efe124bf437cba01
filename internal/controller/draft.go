package controller

import (
	"slices"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/peer"
)

// maxChangesPerRecord keeps the record of a sweep through a large topic well inside one entry.
const maxChangesPerRecord = 1000

// A draft is the next state of one partition. Its lists are shared with images, so they are replaced, never edited.
type draft struct {
	meta.Partition
	before   meta.Partition
	d        *decision
	topic    *meta.Topic
	parsed   *config.Topic // its settings, once they have been asked for
	index    int32
	election election // how the new leader was chosen, if there is one
	awaited  deletion // that its election waits for, if any
	// touched raises the partition epoch even if nothing else changes.
	touched bool
	// newEpoch raises the leader epoch even if the leader stays.
	newEpoch bool
}

func (p *draft) load(index int32) {
	p.index, p.before, p.election, p.touched, p.newEpoch = index, p.topic.Partitions[index], "", false, false
	p.Partition, p.awaited = p.before, deletion{}
}

func (p *draft) settings() *config.Topic {
	if p.parsed == nil {
		p.parsed = p.d.settings.Topic(p.topic.Config)
	}
	return p.parsed
}

func (p *draft) id() peer.PartitionID { return peer.PartitionID{Topic: p.topic.ID, Partition: p.index} }

func (p *draft) hasLeader() bool { return p.Leader != meta.NoLeader }

func (p *draft) leaderChanged() bool { return p.Leader != p.before.Leader }

// usable reports whether a replica can lead or join the ISR.
func (p *draft) usable(id int32) bool {
	return p.d.broker(id).Active() && !slices.Contains(p.Offline, id)
}

// leave takes a replica whose log is intact out of the ISR. If that leaves too few, the high watermark stands still
// from here on, so the replica stays complete. Otherwise settle clears the ELR.
func (p *draft) leave(id int32) {
	if slices.Contains(p.ISR, id) {
		p.ISR, p.ELR = without(p.ISR, id), with(p.ELR, id)
	}
}

// doubt takes a replica that may have lost records out of both the ISR and the ELR.
func (p *draft) doubt(id int32) {
	if slices.Contains(p.ISR, id) || slices.Contains(p.ELR, id) {
		p.ISR, p.ELR, p.LastKnownELR = without(p.ISR, id), without(p.ELR, id), with(p.LastKnownELR, id)
	}
}

// keepOnly makes the given brokers the replicas, and ends any move.
func (p *draft) keepOnly(replicas []int32) {
	p.Replicas, p.Adding, p.Removing = replicas, nil, nil
	p.ISR, p.ELR = within(p.ISR, replicas), within(p.ELR, replicas)
	p.LastKnownELR, p.Offline = within(p.LastKnownELR, replicas), within(p.Offline, replicas)
}

// settle draws every consequence of the state of the partition, its brokers and its settings.
func (p *draft) settle() {
	p.finishMove()
	p.followMinISR()
	p.handOver()
	if !slices.Contains(p.ISR, p.Leader) {
		p.elect()
	}
	if len(p.ISR) >= int(p.MinISR) {
		p.ELR, p.LastKnownELR = nil, nil
	}
	p.ELR, p.LastKnownELR = without(p.ELR, p.ISR...), without(p.LastKnownELR, p.ISR...)
}

// followMinISR does not count replicas that are being added, or a move from one replica to three would stop writes.
func (p *draft) followMinISR() {
	wanted := minISR(p.settings(), len(p.Replicas)-len(p.Adding))
	if wanted != p.MinISR && len(p.ISR) > 0 { // Without a leader nothing can be committed, so that ELR stays true.
		p.ELR, p.LastKnownELR = nil, slices.Concat(p.LastKnownELR, p.ELR)
	}
	p.MinISR = wanted
}

func minISR(settings *config.Topic, factor int) int32 {
	return int32(min(settings.MinInSyncReplicas, factor))
}

// handOver takes stopping brokers out of the ISR, but for a leader that has nobody to hand over to.
func (p *draft) handOver() {
	relieved := slices.ContainsFunc(p.ISR, p.usable)
	for _, id := range p.ISR {
		if !p.usable(id) && (relieved || id != p.Leader) {
			p.leave(id)
		}
	}
}

// conclude settles the draft and gives it its epochs. It reports whether there is anything to write.
func (p *draft) conclude(reason string) bool {
	p.settle()
	changed := !p.Equal(p.before)
	if !changed && !p.touched {
		return false
	}
	p.Epoch++
	if p.leaderChanged() || p.newEpoch || len(without(p.before.Replicas, p.Replicas...)) > 0 {
		p.LeaderEpoch++
	}
	if changed {
		p.d.account.notePartition(p, reason)
	}
	return true
}

func (p *draft) change() meta.Change { return meta.Change{Index: p.index, State: p.Partition} }

// save writes the draft, if it changes anything.
func (p *draft) save(reason string) {
	if p.conclude(reason) {
		p.d.write(meta.ChangePartitions(p.topic.ID, p.change()))
	}
}

// sweep settles every partition for which edit, which may change it first, returns true.
func (d *decision) sweep(reason string, edit func(*draft) bool) {
	d.sweepTopics(slices.Collect(d.image().Topics()), reason, edit)
}

func (d *decision) sweepTopic(topic *meta.Topic, reason string, edit func(*draft) bool) {
	d.sweepTopics([]*meta.Topic{topic}, reason, edit)
}

// sweepTopics allocates nothing for a topic that it leaves alone, as it does most.
func (d *decision) sweepTopics(topics []*meta.Topic, reason string, edit func(*draft) bool) {
	var changes []meta.Change
	p := &draft{d: d}
	for _, topic := range topics {
		p.topic, p.parsed, changes = topic, nil, changes[:0]
		for i := range topic.Partitions {
			if p.load(int32(i)); edit(p) && p.conclude(reason) {
				changes = append(changes, p.change())
			}
		}
		for some := range slices.Chunk(changes, maxChangesPerRecord) {
			d.write(meta.ChangePartitions(topic.ID, some...))
		}
	}
}

// replicated leaves out partitions with one replica, which are settled in the same step as their broker.
func replicated(p *draft) bool { return len(p.Replicas) > 1 }

// settleAll brings every partition in line with the brokers and the settings.
func (d *decision) settleAll(reason string) { d.sweep(reason, replicated) }
