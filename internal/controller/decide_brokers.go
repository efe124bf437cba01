package controller

import (
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/meta/record"
	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/uuid"
	"github.com/klamm-io/klamm/internal/wire"
)

// producerIDBlock is how many producer ids a broker gets for one write to the log.
const producerIDBlock = 1000

// registerBroker ends all that the last run led, even after a clean stop, so the new run leads only under new epochs.
// A crash may have cost it the tail of any log, and only the epoch lets a client notice that offsets are used again.
func (d *decision) registerBroker(r peer.Registration, lastRunAlive bool) (epoch int64, err error) {
	if err := d.checkRegistration(r); err != nil {
		return 0, err
	}
	last := d.image().Broker(r.ID)
	if last != nil && last.Incarnation == r.Incarnation {
		return last.Epoch, nil
	}
	kept := keptDirectories(last, r.Directories)
	if last != nil && kept == 0 && lastRunAlive {
		return 0, wire.Errorf(kerr.DuplicateBrokerRegistration,
			"Broker %d is already running with other log directories, at %s. Give each node its own node.id; "+
				"if that one has just stopped, its session ends within %v.",
			r.ID, peerAddress(last), d.settings.Broker.Liveness.SessionTimeout)
	}
	next := &meta.Broker{
		ID: r.ID, Incarnation: r.Incarnation, Rack: r.Rack, Endpoints: r.Endpoints, PeerListener: r.PeerListener,
		Directories: r.Directories, Levels: r.Levels, Cordoned: r.Cordoned, Fenced: true, CatchUp: d.base.Index + 1,
		// The clock keeps epochs from repeating after a quorum is recovered from an old backup.
		Epoch: max(d.image().LastBrokerEpoch+1, d.now.Unix()),
	}
	clean := last != nil && r.PreviousEpoch == last.Epoch && kept == len(last.Directories)
	d.restart(next, clean)
	d.account.note("Registered a broker", "broker", r.ID, "epoch", next.Epoch, "first", last == nil, "clean", clean)
	return next.Epoch, d.adoptMinISR(r)
}

func (d *decision) checkRegistration(r peer.Registration) error {
	switch image := d.image(); {
	case r.ClusterID != image.ClusterID:
		return wire.Errorf(kerr.InconsistentClusterID,
			"Broker %d belongs to cluster %q, but this is cluster %q.", r.ID, r.ClusterID, image.ClusterID)
	case r.ID < 0 || r.Incarnation.IsZero():
		return wire.Errorf(kerr.InvalidRegistration, "A registration needs a node id of 0 or more and an incarnation id.")
	case !r.Levels.Contains(image.Level):
		return wire.Errorf(kerr.UnsupportedVersion,
			"The cluster is at %s %d, but the release of broker %d runs %v.", meta.Feature, image.Level, r.ID, r.Levels)
	}
	return nil
}

func keptDirectories(last *meta.Broker, directories []uuid.UUID) (kept int) {
	if last == nil {
		return 0
	}
	for _, id := range last.Directories {
		if slices.Contains(directories, id) {
			kept++
		}
	}
	return kept
}

// peerAddress is where other nodes reach a broker, or empty.
func peerAddress(broker *meta.Broker) string {
	if endpoint, ok := broker.Endpoint(broker.PeerListener); ok {
		return endpoint.Address()
	}
	return ""
}

func (d *decision) restart(next *meta.Broker, clean bool) {
	event, how, withdraw := record.SoleReplicas_RESTARTED_UNCLEAN, "an unclean", (*draft).doubt
	if clean {
		event, how, withdraw = record.SoleReplicas_RESTARTED_CLEAN, "a clean", (*draft).leave
	}
	d.sweepBroker(next, fmt.Sprintf("broker %d restarted after %s stop", next.ID, how), func(p *draft) {
		withdraw(p, next.ID)
		p.Offline = without(p.Offline, next.ID)
	})
	d.write(meta.ChangeSoleReplicas(next.ID, event), meta.SetBroker(next))
}

// sweepBroker edits and settles a broker's replicated partitions for the state that it is about to have. They go
// first in the log, so that no entry shows a fenced broker or a new run in an ISR. It counts the working replicas
// that it leaves to meta.ChangeSoleReplicas.
func (d *decision) sweepBroker(next *meta.Broker, reason string, edit func(*draft)) (soleReplicas int) {
	d.upcoming = next
	d.sweep(reason, func(p *draft) bool {
		if p.IsSole(next.ID) && len(p.Offline) == 0 {
			soleReplicas++
		}
		affected := replicated(p) && slices.Contains(p.Replicas, next.ID)
		if affected {
			edit(p)
		}
		return affected
	})
	d.upcoming = nil
	return soleReplicas
}

func (d *decision) fence(broker *meta.Broker, reason string) {
	next := *broker
	next.Fenced, next.CatchUp = true, d.base.Index+1
	d.account.note("Fenced a broker", "broker", next.ID, "epoch", next.Epoch, "reason", reason)
	reason = fmt.Sprintf("broker %d was fenced: %s", next.ID, reason)
	if sole := d.sweepBroker(&next, reason, func(p *draft) { p.leave(next.ID) }); sole > 0 {
		d.account.note("Partitions with one replica have no leader", "partitions", sole, "reason", reason)
	}
	d.write(meta.ChangeSoleReplicas(next.ID, record.SoleReplicas_FENCED), meta.SetBroker(&next))
}

func (d *decision) unfence(broker *meta.Broker) {
	next := *broker
	next.Fenced = false
	d.account.note("Unfenced a broker", "broker", next.ID, "epoch", next.Epoch, "reason", "it is up and has caught up")
	d.write(meta.SetBroker(&next), meta.ChangeSoleReplicas(next.ID, record.SoleReplicas_UNFENCED))
	reason := fmt.Sprintf("broker %d was unfenced", next.ID)
	if sole := d.sweepBroker(&next, reason, func(*draft) {}); sole > 0 {
		d.account.note("Elected the leader of partitions with one replica", "partitions", sole, "reason", reason)
	}
}

// beginStop hands over what can be. The broker goes on leading the rest until it is fenced.
func (d *decision) beginStop(broker *meta.Broker) {
	next := *broker
	next.Stopping = true
	d.account.note("A broker is stopping", "broker", next.ID, "epoch", next.Epoch)
	d.sweepBroker(&next, fmt.Sprintf("broker %d is stopping", next.ID), func(*draft) {})
	d.write(meta.SetBroker(&next))
}

// A step is what a heartbeat calls for.
type step func(*decision, *meta.Broker)

// nextStep returns nil if the broker is in the state that its heartbeat calls for. It is told whether the other
// brokers have had their chance to learn of a handover.
func nextStep(broker *meta.Broker, beat peer.Heartbeat, handoverKnown bool) step {
	switch {
	case beat.WantsToStop && !broker.Stopping:
		return (*decision).beginStop
	case broker.Stopping && !broker.Fenced && handoverKnown:
		return func(d *decision, broker *meta.Broker) { d.fence(broker, "it has handed over and may stop") }
	case broker.Fenced && !broker.Stopping && !beat.Stalled && beat.Applied >= broker.CatchUp:
		return (*decision).unfence
	case beat.Cordoned != broker.Cordoned:
		return func(d *decision, broker *meta.Broker) {
			next := *broker
			next.Cordoned = beat.Cordoned
			d.account.note("Changed whether a broker takes new replicas", "broker", next.ID, "cordoned", next.Cordoned)
			d.write(meta.SetBroker(&next))
		}
	}
	return nil
}

func (d *decision) heartbeat(beat peer.Heartbeat, handoverKnown bool) (*meta.Broker, error) {
	for {
		broker, err := currentRun(d.image(), beat.Run)
		if err != nil || d.broken != nil {
			return nil, err
		}
		step := nextStep(broker, beat, handoverKnown)
		if step == nil {
			return broker, nil
		}
		step(d, broker)
	}
}

// unregisterBroker stops partitions from waiting for the broker, unless it is the last that they know of.
func (d *decision) unregisterBroker(id int32) error {
	broker := d.image().Broker(id)
	if broker == nil {
		return wire.Errorf(kerr.BrokerIDNotRegistered, "Broker %d is not registered.", id)
	}
	gone := *broker
	gone.Fenced = true
	d.account.note("Unregistered a broker", "broker", id)
	d.sweepBroker(&gone, fmt.Sprintf("broker %d was unregistered", id), func(p *draft) {
		if p.doubt(id); len(p.ISR)+len(p.ELR)+len(p.LastKnownELR) > 1 {
			p.LastKnownELR = without(p.LastKnownELR, id)
		}
	})
	d.write(meta.ChangeSoleReplicas(id, record.SoleReplicas_RESTARTED_UNCLEAN), meta.RemoveBroker(id))
	return nil
}

// currentRun returns the broker if the run is its latest.
func currentRun(image *meta.Image, run peer.Run) (*meta.Broker, error) {
	broker := image.Broker(run.ID)
	switch {
	case broker == nil || broker.Epoch < run.Epoch:
		return nil, wire.Errorf(kerr.BrokerIDNotRegistered, "Broker %d is not registered with epoch %d.", run.ID, run.Epoch)
	case broker.Epoch > run.Epoch:
		return nil, wire.Errorf(kerr.StaleBrokerEpoch,
			"The run of broker %d with epoch %d has been replaced by one with epoch %d.", run.ID, run.Epoch, broker.Epoch)
	}
	return broker, nil
}

func (d *decision) allocateProducerIDs(run peer.Run) (peer.ProducerIDs, error) {
	if _, err := currentRun(d.image(), run); err != nil {
		return peer.ProducerIDs{}, err
	}
	first := d.image().NextProducerID
	block := peer.ProducerIDs{First: first, End: first + producerIDBlock}
	return block, d.emit(meta.ReserveProducerIDs(block.End))
}
