package controller

import (
	"context"
	"log/slog"
)

// maxPartitionNotes is how many changes to partitions one decision logs one by one.
const maxPartitionNotes = 300

// An account is what a decision has to say once it is committed.
type account struct {
	notes            []note
	partitions       int // that changed
	elections        int
	leaderless       int // partitions that lost their leader
	uncleanElections int
}

type note struct {
	level   slog.Level
	message string
	attrs   []any
}

func (a *account) note(message string, attrs ...any) {
	a.notes = append(a.notes, note{slog.LevelInfo, message, attrs})
}

func (a *account) notePartition(p *draft, reason string) {
	level, message := slog.LevelInfo, "Changed the state of a partition"
	switch {
	case p.leaderChanged() && p.hasLeader():
		a.elections++
		message = "Elected a leader"
	case p.leaderChanged():
		a.leaderless++
		level, message = slog.LevelWarn, "A partition has no leader"
	case p.Reassigning() != p.before.Reassigning() || !sameMembers(p.Replicas, p.before.Replicas):
		message = "Changed the replicas of a partition"
	case !sameMembers(p.ISR, p.before.ISR):
		message = "Changed the ISR of a partition"
	}
	if p.election == uncleanElection {
		a.uncleanElections++
	}
	if p.election == uncleanElection || p.election == longestLogElection {
		level, message = slog.LevelWarn, "Elected a leader that may lack acknowledged records"
	}
	if a.partitions++; a.partitions <= maxPartitionNotes {
		a.notes = append(a.notes, note{level, message, p.attrs(reason)})
	}
}

func (p *draft) attrs(reason string) []any {
	attrs := []any{
		"topic", p.topic.Name, "partition", p.index, "reason", reason, "leader", p.Leader,
		"leader_epoch", p.LeaderEpoch, "replicas", p.Replicas, "isr", p.ISR, "previous_isr", p.before.ISR,
	}
	if p.MinISR != p.before.MinISR {
		attrs = append(attrs, "min_isr", p.MinISR)
	}
	if p.Reassigning() || p.before.Reassigning() {
		attrs = append(attrs, "reassigning", p.Reassigning())
	}
	if p.election != "" {
		attrs = append(attrs, "chosen_as", p.election)
	}
	if len(p.ELR)+len(p.LastKnownELR) > 0 {
		attrs = append(attrs, "elr", p.ELR, "last_known_elr", p.LastKnownELR)
	}
	return attrs
}

func (a *account) log(logger *slog.Logger) {
	for _, n := range a.notes {
		logger.Log(context.Background(), n.level, n.message, n.attrs...)
	}
	if a.partitions > maxPartitionNotes {
		logger.Info("Changed more partitions than are logged one by one", "partitions", a.partitions,
			"logged", maxPartitionNotes, "elections", a.elections, "unclean_elections", a.uncleanElections,
			"without_leader", a.leaderless)
	}
}
