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

const (
	memoryShare = 0.1
	toolFactor  = 2
	// endurance is the share of its first minute's rate, or of the disk's, that a long run must end with.
	endurance = 0.9
)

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
	if c.Offered == 0 {
		goals = slices.Insert(goals, 0, Goal{Records, Klamm, Rival, 1})
	}
	steady, diskBound := Goal{Records, LastMinute, FirstMinute, endurance}, Goal{Written, LastMinute, Disk, endurance}
	if !c.verdict(steady).Met && c.verdict(diskBound).Met {
		return append(goals, diskBound)
	}
	return append(goals, steady)
}

// ToolGoals are those of a case that runs our producer beside Kafka's.
func ToolGoals() []Goal {
	return []Goal{{Records, OurToolOnKlamm, Klamm, toolFactor}, {Records, OurToolOnRival, Rival, toolFactor}}
}

func (c *Case) verdict(goal Goal) Verdict {
	ratio := c.ratio(goal.Figure, goal.Of, goal.Over)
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
