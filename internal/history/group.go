package history

// Claim is a member's right to a partition, as the member knows it. Epoch is its member epoch, or the generation of a
// classic group. It must not start over, so a group may be neither deleted nor converted.
type Claim struct {
	Group, Member string
	Epoch         int32
	Partition     Partition
}

func (c Claim) event(what action) event {
	return event{action: what, client: c.Member, partition: c.Partition, group: c.Group, epoch: c.Epoch}
}

// Assigned says that a member was told that a partition is its own.
func (h *History) Assigned(claim Claim) { h.add(claim.event(assigned)) }

// Commit is an attempt to commit an offset. Until more is said it may count, from any later time on, or never.
type Commit struct {
	history *History
	answer  event
}

// Commit comes before a member asks to commit an offset of a partition that it has not given up.
func (h *History) Commit(claim Claim, offset int64) Commit {
	e := claim.event(offsetSent)
	e.offset = offset
	return h.begin(e)
}

func (h *History) begin(e event) Commit {
	answer := e
	answer.since, answer.records = h.add(e), nil
	return Commit{h, answer}
}

// Acknowledged says that the coordinator has taken the offset.
func (c Commit) Acknowledged() { c.say(offsetAcknowledged) }

// Refused says that every attempt met an error which rules out that the offset was taken.
func (c Commit) Refused() { c.say(offsetRefused) }

func (c Commit) say(what action) {
	c.answer.action = what
	c.history.add(c.answer)
}

// SawOffset gives a group's stable offset in a partition, or -1. A deposed coordinator may answer from the past, so
// the broker must have shown that it was none at some time after since, by taking a write.
func (h *History) SawOffset(group string, p Partition, since Moment, offset int64) {
	h.add(event{action: sawOffset, partition: p, group: group, since: since, offset: offset})
}

// Witness names the group in which a reader makes that write. With one or two partitions of __consumer_offsets, both
// groups have the same, since the suffix keeps the parity of Java's hash.
func Witness(group string) string { return group + "-witness" }
