package controller

import (
	"fmt"
	"slices"
	"time"

	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/peer"
)

// A view is what a controller tells the voters of itself.
type view struct {
	From     int32
	Levels   meta.Levels
	Suspects []peer.Run

	received time.Time
}

// A verdict is a reason to fence a broker. A wrong one costs an election, never a committed record.
type verdict struct {
	run    peer.Run
	reason string
}

// verdicts lists the brokers to fence, for a controller that has been active since the given time.
func (l *liveness) verdicts(image *meta.Image, voters []int32, activeSince time.Time) []verdict {
	var expired, early []verdict
	dead, brokers := 0, image.Brokers()
	for _, broker := range brokers {
		if broker.Fenced {
			continue
		}
		run := runOf(broker)
		// A controller that was cut off until it won has heard nobody, so brokers get a moment to reach it.
		if l.now.Sub(l.pulse(run, l.now).healthy) >= l.SessionTimeout && l.now.Sub(activeSince) >= l.Silence {
			reason := fmt.Sprintf("it sent no healthy heartbeat for the session timeout of %v", l.SessionTimeout)
			expired, dead = append(expired, verdict{run, reason}), dead+1
		} else if reason := l.evidence(run, voters); reason != "" {
			dead++
			if hasSuccessor(image, broker.ID) {
				early = append(early, verdict{run, reason})
			}
		}
	}
	// When many look dead at once, the fault is more likely between them and the voters.
	if dead*3 > len(brokers) {
		return expired
	}
	return append(expired, early...)
}

// evidence says why a run looks dead before its session has ended, or nothing. This controller must be among the
// witnesses, or the next heartbeat that it hears would undo the verdict.
func (l *liveness) evidence(run peer.Run, voters []int32) string {
	p := l.pulse(run, l.now)
	switch {
	case !l.Fast:
		return ""
	case p.last != nil && p.last.Stalled:
		return "it reports a stalled disk or event loop"
	case !l.missing(p):
		return ""
	}
	witnesses := filter(voters, func(id int32) bool {
		v := l.views[id]
		return id == l.self || l.now.Sub(v.received) <= 2*l.HeartbeatInterval && slices.Contains(v.Suspects, run)
	})
	switch {
	case len(witnesses)*2 <= len(voters):
		return ""
	case p.refused:
		return fmt.Sprintf("it refuses connections, and voters %v miss it", witnesses)
	}
	return fmt.Sprintf("it has been silent for %v, and voters %v miss it", l.Silence, witnesses)
}

// hasSuccessor reports whether fencing a broker would let anything go on without it: one of its partitions or, if
// it is in no ISR, the placing of new ones.
func hasSuccessor(image *meta.Image, id int32) bool {
	other := func(replica int32) bool { return replica != id && image.Broker(replica).Active() }
	// A lone broker sends few heartbeats and so looks silent at most ticks, each of which would visit every partition.
	if !slices.ContainsFunc(image.Brokers(), func(broker *meta.Broker) bool { return other(broker.ID) }) {
		return false
	}
	inSync := false
	for topic := range image.Topics() {
		for i := range topic.Partitions {
			if p := &topic.Partitions[i]; slices.Contains(p.ISR, id) {
				if inSync = true; slices.ContainsFunc(p.ISR, other) || slices.ContainsFunc(p.ELR, other) {
					return true
				}
			}
		}
	}
	return !inSync
}

func (d *decision) carryOut(verdicts []verdict) {
	for _, v := range verdicts {
		if broker, err := currentRun(d.image(), v.run); err == nil && !broker.Fenced {
			d.fence(broker, v.reason)
		}
	}
}
