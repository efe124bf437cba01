package history

import (
	"maps"
	"slices"
)

// progress is what was said of one group in one partition.
type progress struct {
	*account
	group   string
	events  []*event
	commits []*commit // in the order in which they began
}

type commit struct {
	*event
	outcome *outcome // of its transaction, if it has one
	// answered is when it was acknowledged, and seen when a read first showed it. Both may be never.
	answered, seen Moment
	refused        bool
}

// known is when a client first learnt that the commit counts.
func (c *commit) known() Moment {
	if c.outcome != nil {
		return c.outcome.known
	}
	return min(c.answered, c.seen)
}

func (a *account) checkGroups() {
	groups, commits := map[string]*progress{}, map[Moment]*commit{}
	for _, e := range a.events {
		if e.group == "" {
			continue
		}
		if groups[e.group] == nil {
			groups[e.group] = &progress{account: a, group: e.group}
		}
		p := groups[e.group]
		switch p.events = append(p.events, e); e.action {
		case offsetSent:
			commits[e.moment] = &commit{event: e, outcome: a.outcomes[e.transaction], answered: never, seen: never}
			p.commits = append(p.commits, commits[e.moment])
		case offsetAcknowledged:
			commits[e.since].answered = e.moment
		case offsetRefused:
			commits[e.since].refused = true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		groups[name].checkOwners(commits)
		groups[name].checkOffsets()
		groups[name].checkProcessing()
	}
}

// checkOwners uses no clock, since a member that is cut off, or hears from a deposed coordinator, may believe anything
// for a while. What counts is that one epoch has one owner, and that a successor's rise ends the right to commit.
func (p *progress) checkOwners(commits map[Moment]*commit) {
	owners := map[int32]string{}
	latest := new(event)
	for _, e := range p.events {
		switch e.action {
		case assigned:
			if other, taken := owners[e.epoch]; taken && other != e.client {
				p.report(TwoOwners, "%s gave it to %s and %s in epoch %d", p.group, other, e.client, e.epoch)
			}
			if owners[e.epoch] = e.client; e.epoch > latest.epoch {
				latest = e
			}
		case offsetSent:
			if commits[e.moment].answered != never && latest.epoch > e.epoch && latest.client != e.client {
				p.report(TwoOwners, "%s let %s commit %d in epoch %d, after it gave the partition to %s in epoch %d",
					p.group, e.client, e.offset, e.epoch, latest.client, latest.epoch)
			}
		}
	}
}

func (p *progress) checkOffsets() {
	var lastRead Moment
	var begun int
	byOffset := map[int64][]*commit{}
	for _, e := range p.events {
		switch e.action {
		case offsetSent:
			byOffset[e.offset] = append(byOffset[e.offset], p.commits[begun])
			begun++
		case sawOffset:
			p.checkRead(e, p.commits[:begun], byOffset[e.offset])
			lastRead = max(lastRead, e.since)
		}
	}
	if !slices.ContainsFunc(p.commits, func(c *commit) bool { return c.known() != never }) {
		p.report(Unproven, "%s never committed", p.group)
	} else if lastRead <= p.commits[len(p.commits)-1].moment {
		p.report(Unproven, "the offset of %s was not read in the end", p.group)
	}
}

// checkRead looks for a commit that explains a read. One does not if it was known to count before another began, which
// in turn was known to count before the read began.
func (p *progress) checkRead(read *event, earlier, candidates []*commit) {
	var newest *commit
	for _, c := range slices.Backward(earlier) {
		if c.known() < read.since {
			newest = c
			break
		}
	}
	anomaly := NeverSent
	if read.offset < 0 {
		if anomaly = CommitGoesBack; newest == nil {
			return
		}
	}
	for _, c := range candidates {
		if anomaly = c.objection(read, newest); anomaly == "" {
			if len(candidates) == 1 {
				c.seen = min(c.seen, read.moment)
			}
			return
		}
	}
	if anomaly == CommitGoesBack {
		p.report(anomaly, "%s was seen at %d after %s had committed %d",
			p.group, read.offset, newest.client, newest.offset)
	} else {
		p.report(anomaly, "%s was seen at %d", p.group, read.offset)
	}
}

// objection says why a read must not show the commit, or nothing.
func (c *commit) objection(read *event, newest *commit) Anomaly {
	switch {
	case c.refused:
		return RefusedAppears
	case c.outcome != nil && !c.outcome.mayHaveCommitted(read.moment):
		return AbortedRead
	case c.outcome != nil && c.outcome.known == never:
		return Torn
	case newest != nil && c.known() < newest.moment:
		return CommitGoesBack
	default:
		return ""
	}
}

// checkProcessing holds a read-process-write loop to have given results for each record once, as far as it has come.
func (p *progress) checkProcessing() {
	processed, reached := map[int64]*outcome{}, int64(0)
	for _, c := range p.commits {
		if c.outcome == nil || c.known() == never {
			continue
		}
		reached = max(reached, c.offset)
		for _, input := range c.records {
			if earlier := processed[input.Offset]; earlier != nil {
				p.report(Duplicated, "%s gave results for offset %d in %s and %s", p.group, input.Offset, earlier, c.outcome)
			}
			processed[input.Offset] = c.outcome
		}
	}
	var deletable int64
	for _, e := range p.account.events {
		if e.action == deleting {
			deletable = max(deletable, e.offset)
		}
	}
	for _, offset := range p.lasting() {
		if deletable <= offset && offset < reached && processed[offset] == nil {
			p.report(Lost, "%s has come to offset %d, and gave no results for %d", p.group, reached, offset)
		}
	}
}
