package report

import "slices"

// A Goal bounds the ratio of two medians: from below for a rate, and from above for a cost.
type Goal struct {
	Figure Figure  `json:"figure"`
	Of     Subject `json:"of"`
	Over   Subject `json:"over"`
	Limit  float64 `json:"limit"`
}

// A Verdict is a goal and what became of it.
type Verdict struct {
	Goal
	Ratio float64 `json:"ratio"`
	Met   bool    `json:"met"`
}

const memoryShare = 0.1

func (f Figure) isRate() bool { return f == Records || f == Mebibytes || f == Written }

// Judge holds the case against its own goals and those of every case. A goal lapses if one of its figures was not
// measured, and a goal over the rival if that is not Kafka.
func (c *Case) Judge(own []Goal, rivalIsKafka bool) {
	c.Verdicts = nil
	for _, goal := range slices.Concat(own, c.commonGoals()) {
		settled := slices.ContainsFunc(c.Verdicts, func(v Verdict) bool { return v.covers(goal) })
		if v := c.verdict(goal); v.Ratio > 0 && !settled && (rivalIsKafka || goal.Of != Klamm || goal.Over != Rival) {
			c.Verdicts = append(c.Verdicts, v)
		}
	}
}

func (c *Case) commonGoals() []Goal {
	goals := []Goal{{CPUPerRecord, Klamm, Rival, 1}, {P99, Klamm, Rival, 1}, {Memory, Klamm, Rival, memoryShare}}
	if c.Saturated {
		return slices.Insert(goals, 0, Goal{Records, Klamm, Rival, 1})
	}
	return goals
}

// verdict lets a long run slow down, as long as it ends at the disk's own limit.
func (c *Case) verdict(goal Goal) Verdict {
	ratio := c.ratio(goal.Figure, goal.Of, goal.Over)
	if goal.Over == FirstMinute && !goal.allows(ratio) {
		if diskBound := c.verdict(Goal{Written, LastMinute, Disk, goal.Limit}); diskBound.Met {
			return diskBound
		}
	}
	return Verdict{goal, ratio, goal.allows(ratio)}
}

func (g Goal) allows(ratio float64) bool {
	if g.Figure.isRate() {
		return ratio >= g.Limit
	}
	return ratio <= g.Limit
}

// covers says that whoever meets g meets the other goal too.
func (g Goal) covers(other Goal) bool {
	return g.Figure == other.Figure && g.Of == other.Of && g.Over == other.Over && other.allows(g.Limit)
}
