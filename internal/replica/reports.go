package replica

import (
	"context"
	"slices"
	"time"

	"github.com/klamm-io/klamm/internal/peer"
)

const (
	controllerTimeout = 5 * time.Second
	reportInterval    = time.Second
	// callSize is the most partitions in one call to the controller.
	callSize = 5000
)

// The goroutines here are a broker's side of its partitions' dealings with the controller. Whatever fails is sent
// again, for as long as it is still true.

func (m *Manager) sendProposals() {
	for {
		select {
		case <-m.stopping.Done():
			return
		case <-m.proposing.grown:
		}
		for partitions := range slices.Chunk(m.proposing.all(), callSize) {
			m.sendProposalsOf(partitions)
		}
	}
}

func (m *Manager) sendProposalsOf(partitions []*Partition) {
	var changes []peer.ISRChange
	var resolvers []func(error)
	for _, p := range partitions {
		p.mu.Lock()
		m.proposing.set(p, false)
		if sent := p.proposal; sent != nil && !sent.accepted {
			changes, resolvers = append(changes, sent.change), append(resolvers, func(refusal error) { p.resolve(sent, refusal) })
		}
		p.mu.Unlock()
	}
	if len(changes) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(m.stopping, controllerTimeout)
	defer cancel()
	reply, err := m.options.Controller.AlterPartitions(ctx, m.run, changes)
	if err != nil || len(reply.Results) != len(changes) {
		m.warn("Cannot change the ISR of partitions; trying again", "partitions", len(changes), "error", err)
		return
	}
	for i, resolve := range resolvers {
		resolve(reply.Results[i].Err)
	}
}

func (m *Manager) sendReports() {
	for {
		var reports []peer.LogReport
		for _, p := range m.troubled.all() {
			if report, needed := p.report(); needed {
				reports = append(reports, report)
			}
		}
		var again <-chan time.Time
		for part := range slices.Chunk(reports, callSize) {
			ctx, cancel := context.WithTimeout(m.stopping, controllerTimeout)
			reply, err := m.options.Controller.ReportLogs(ctx, m.run, part)
			if cancel(); err != nil {
				m.warn("Cannot tell the controller of failed, damaged or leaderless partitions; trying again", "error", err)
			} else {
				m.startMissedDeletions(reply.Missed)
			}
			again = time.After(reportInterval)
		}
		select {
		case <-m.stopping.Done():
			return
		case <-m.troubled.grown:
		case <-again:
		}
	}
}

// needsReport says that the controller is waiting to hear where the log ends, or may be wrong about whether it
// is sound.
func (p *Partition) needsReport() bool {
	r, sound := p.role.Load(), !p.failed() && !p.isDamaged()
	switch {
	case !slices.Contains(r.Replicas, p.manager.run.ID):
		return false
	case p.isOffline(r):
		return !p.failed()
	default:
		return p.failed() || len(r.Replicas) > 1 && (r.Leader < 0 || !sound)
	}
}

func (p *Partition) report() (report peer.LogReport, needed bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	needed = p.needsReport()
	p.manager.troubled.set(p, needed)
	log, r := p.Log(), p.role.Load()
	return peer.LogReport{
		PartitionID: p.id, LeaderEpoch: r.LeaderEpoch, Failed: p.failed(), LastEpoch: log.LastEpoch(), End: log.End(),
		Start: log.Start(), Damaged: p.isDamaged(), Repaired: p.isOffline(r) && log.Err() == nil,
		// The controller keeps a tiered partition's start.
		Deletes: p.history.Load() == nil && p.undeletableUnder.Load() != r.LeaderEpoch,
	}, needed
}
