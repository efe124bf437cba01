package differential_test

import (
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func init() {
	single.script("join-refusals", joinRefusalsScript)
	single.script("classic-versions", classicVersionsScript)
	single.script("pending-members", pendingMembersScript)
	single.script("static-members", staticMembersScript)
	single.script("other-protocol-type", otherProtocolTypeScript)
	single.random("classic-group", randomClassicScript)
	secured.script("full-classic-group", fullClassicGroupScript)
	secured.script("classic-timeouts", classicTimeoutsScript)
}

// startJoin sends a join that may wait for other members, after fetching an id if the version needs that.
func (c *client) startJoin(label string, version int16, request *kmsg.JoinGroupRequest) pending {
	if request.MemberID == "" && request.InstanceID == nil && version >= 4 {
		request.MemberID = ask[kmsg.JoinGroupResponse](c, label, version, request).MemberID
	}
	return c.dial(1, plaintext).start(label, version, request)
}

// joined reads the reply to a member's join.
func (m member) joined(join pending) member {
	reply := join.reply().(*kmsg.JoinGroupResponse)
	join.client.close()
	return m.withID(reply.MemberID).at(reply.Generation)
}

// lead makes a stable group of one member.
func (c *client) lead(label string, version int16, m member, t topic) member {
	m = m.joined(c.startJoin(label, version, m.join(t)))
	c.send(label, min(version, 5), m.sync(t, m))
	return m
}

// pair makes a stable group of two, which the first leads.
func (c *client) pair(leader, follower member, t topic) (member, member) {
	leader = c.lead("leader", 9, leader, t)
	join := c.startJoin("follower", 9, follower.join(t))
	c.awaitGroup(leader.group, "PreparingRebalance", 2)
	leader = leader.joined(c.startJoin("leader again", 9, leader.join(t)))
	follower = follower.joined(join)
	c.send("leader again", 5, leader.sync(t, leader, follower))
	c.send("follower", 5, follower.sync(t))
	return leader, follower
}

// wrongJoins are refused by any group that has members. A group without any takes the last two.
var wrongJoins = []struct {
	label  string
	change func(*kmsg.JoinGroupRequest)
}{
	{"short session", func(r *kmsg.JoinGroupRequest) { r.SessionTimeoutMillis = 1 }},
	{"long session", func(r *kmsg.JoinGroupRequest) { r.SessionTimeoutMillis = 1_800_001 }},
	{"negative session and no type", func(r *kmsg.JoinGroupRequest) { r.SessionTimeoutMillis, r.ProtocolType = -1, "" }},
	{"no type", func(r *kmsg.JoinGroupRequest) { r.ProtocolType = "" }},
	{"no protocol", func(r *kmsg.JoinGroupRequest) { r.Protocols = nil }},
	{"unknown member", func(r *kmsg.JoinGroupRequest) { r.MemberID, r.InstanceID = "nobody", new("nowhere") }},
	{"unknown member and no type", func(r *kmsg.JoinGroupRequest) { r.MemberID, r.ProtocolType = "nobody", "" }},
	{"other type", func(r *kmsg.JoinGroupRequest) { r.ProtocolType = "connect" }},
	{"other protocol", func(r *kmsg.JoinGroupRequest) { r.Protocols[0].Name = "sticky" }},
}

func joinRefusalsScript(c *client) {
	t := c.createTopic("t", 1)
	simple, stable := outsider(c.name("simple")), outsider(c.name("stable"))
	c.send("commit", 9, simple.commit(t, 1, 0))
	c.lead("lead", 9, stable, t)
	for i, wrong := range wrongJoins {
		c.sendEach(wrong.label+" in a stable group", 0, 9, with(stable.join(t), wrong.change))
		if i < len(wrongJoins)-2 {
			absent := outsider(c.name(wrong.label))
			c.sendEach(wrong.label+" in a simple group", 0, 9, with(simple.join(t), wrong.change))
			c.sendEach(wrong.label+" in no group", 0, 9, with(absent.join(t), wrong.change))
			c.showGroup(wrong.label, absent.group)
			c.send(wrong.label, 2, deleteGroups(absent.group))
		}
	}
	for _, group := range []struct{ label, id string }{
		{"empty group id", ""}, {"no group", c.name("unknown")}, {"simple group", simple.group}, {"stable group", stable.group},
	} {
		for _, m := range []member{{group.id, "nobody", nil, 1}, {group.id, "", nil, -1}, {group.id, "", new("nowhere"), 1}} {
			c.sendEach(group.label, 0, 5, m.sync(t))
			c.sendEach(group.label, 0, 4, m.heartbeat())
			c.sendEach(group.label, 0, 5, m.leave())
		}
		c.sendEach(group.label+" and no member", 3, 5, &kmsg.LeaveGroupRequest{Group: group.id})
		c.send(group.label+" and no protocol", 5, &kmsg.SyncGroupRequest{Group: group.id})
	}
	c.sendEach("empty group id", 0, 9, with(outsider("").withID("m").join(t), wrongJoins[0].change))
}

func classicVersionsScript(c *client) {
	t := c.createTopic("t", 1)
	for version := range int16(10) {
		m := outsider(c.name(fmt.Sprint("g", version)))
		m = m.joined(c.startJoin("join", version, m.join(t)))
		c.send("completing", min(version, 6), describeGroups(m.group))
		c.send("completing", min(version, 4), m.heartbeat())
		c.send("completing", max(version+1, 2), m.commit(t, 1, 0))
		c.send("join repeated", version, m.join(t))
		c.send("stale", min(version, 5), m.at(0).sync(t, m))
		c.send("other protocol", 5, with(m.sync(t, m), func(r *kmsg.SyncGroupRequest) { r.Protocol = new("sticky") }))
		c.send("other type", 5, with(m.sync(t, m), func(r *kmsg.SyncGroupRequest) { r.ProtocolType = new("") }))
		c.send("a stranger's share and two of its own", min(version, 5), m.sync(t, m.withID("nobody"), m, m))
		c.send("sync repeated", min(version, 5), m.sync(t))
		c.send("stable", min(version, 6), describeGroups(m.group))
		c.send("stable", min(version, 4), m.heartbeat())
		c.send("ahead", min(version, 4), m.at(2).heartbeat())
		c.send("stable", max(version+1, 2), m.commit(t, 2, 0))
		c.send("stale", max(version+1, 2), m.at(0).commit(t, 3, 0))
		c.send("tool", max(version+1, 2), outsider(m.group).commit(t, 4, 0))
		m = m.joined(c.startJoin("leader again", version, m.join(t)))
		c.send("no share", min(version, 5), m.sync(t))
		c.send("leave twice", min(version, 5), m.leave(m))
		c.showGroup("left", m.group)
		c.lead("empty again", version, outsider(m.group), t)
	}
}

func pendingMembersScript(c *client) {
	t, m := c.createTopic("t", 1), outsider(c.name("g"))
	newcomer := func() member { return m.withID(ask[kmsg.JoinGroupResponse](c, "id", 9, m.join(t)).MemberID) }
	first := newcomer()
	c.showGroup("pending", m.group)
	c.send("pending", 4, first.heartbeat())
	c.send("pending", 5, first.sync(t))
	c.send("pending", 9, first.at(0).commit(t, 1, 0))
	c.send("pending turns static", 9, first.withInstance(new("i")).join(t))
	c.send("pending", 5, first.leave(first))
	c.showGroup("left", m.group)
	c.send("left", 9, first.join(t))

	deleted := newcomer()
	c.send("pending", 2, deleteGroups(m.group))
	c.send("deleted", 9, deleted.join(t))

	leader, awaited := c.lead("lead", 9, m, t), newcomer()
	join := c.startJoin("waits for the pending member", 9, leader.join(t))
	c.awaitGroup(m.group, "PreparingRebalance", 1)
	c.send("awaited", 5, awaited.withInstance(new("i")).leave())
	leader.joined(join)
}

func staticMembersScript(c *client) {
	t, other := c.createTopic("t", 2), c.createTopic("other", 1)
	for version := int16(5); version <= 9; version++ {
		g := outsider(c.name(fmt.Sprint("g", version)))
		leader, follower := c.pair(g.withInstance(new("a")), g.withInstance(new("b")), t)
		for _, m := range []*member{&follower, &leader} {
			old := *m
			*m = m.joined(c.startJoin("restart", version, m.withID("").join(t, other)))
			c.send("restart", 5, m.sync(t))
			c.send("fenced", version, old.join(t))
			c.sendEach("fenced", 2, 5, old.sync(t))
			c.sendEach("fenced", 2, 4, old.heartbeat())
			c.sendEach("fenced", 6, 10, old.commit(t, 1, 0))
			c.sendEach("fenced", 2, 5, old.leave())
		}
		c.send("a topic that was added without a rebalance", 0, deleteOffsets(g.group, other, 0))
		c.send("without its instance id", 4, follower.withInstance(nil).heartbeat())
		c.send("with another's instance id", 4, follower.withInstance(leader.instance).heartbeat())
		c.send("with an empty instance id", 4, follower.withInstance(new("")).heartbeat())
		c.showGroup("restarted", g.group)

		replaced := c.startJoin("replaced while it waits", version, leader.join(t))
		c.awaitGroup(g.group, "PreparingRebalance", 2)
		join := c.startJoin("successor", version, leader.withID("").join(t))
		replaced.reply()
		c.send("by instance id", 3+version%3, follower.withID("").leave(follower))
		leader = leader.joined(join)
		leader = leader.joined(c.startJoin("restart while completing", version, leader.withID("").join(t)))
		c.send("by member id", version%6, leader.withInstance(nil).leave())
		c.showGroup("left", g.group)
	}
}

func otherProtocolTypeScript(c *client) {
	t := c.createTopic("t", 1)
	for _, kind := range []string{"connect", "consumer"} {
		m := outsider(c.name(kind))
		c.send(kind, 9, m.commit(t, 1, 0))
		m = m.joined(c.startJoin(kind, 9, with(m.join(), func(r *kmsg.JoinGroupRequest) {
			r.ProtocolType = kind
			r.Protocols = []kmsg.JoinGroupRequestProtocol{{Name: "first", Metadata: []byte("opaque")}, {Name: "second"}}
		})))
		c.send(kind, 3, m.sync(t, m))
		c.showGroup(kind, m.group)
		c.send(kind, 0, deleteOffsets(m.group, t, 0))
		c.send(kind+" cannot be upgraded", 1, m.withID("a").enter(t))
		c.send(kind, 5, m.leave())
		c.send(kind+" has left", 0, deleteOffsets(m.group, t, 0))
		c.showGroup(kind+" has left", m.group)
	}
}

func fullClassicGroupScript(c *client) {
	t, g := c.createTopic("t", 2), outsider(c.name("g"))
	leader, static := c.pair(g, g.withInstance(new("i")), t)
	c.sendEach("newcomer", 0, 9, g.join(t))
	c.sendEach("static restart", 5, 9, static.withID("").join(t))
	for _, wrong := range wrongJoins {
		c.send(wrong.label, 9, with(g.join(t), wrong.change))
		c.send(wrong.label+" from a member", 9, with(leader.join(t), wrong.change))
	}
	c.send("member", 9, static.join(t))
	c.send("upgrade", 1, g.withID("a").enter(t))
	c.showGroup("full", g.group)
}

func classicTimeoutsScript(c *client) {
	t := c.createTopic("t", 1)
	hasty := func(r *kmsg.JoinGroupRequest) { r.RebalanceTimeoutMillis = 100 }

	m := outsider(c.name("silent"))
	m = m.joined(c.startJoin("session", 3, with(m.join(t), func(r *kmsg.JoinGroupRequest) { r.SessionTimeoutMillis = 100 })))
	c.awaitGroup(m.group, "Empty", 0)
	c.send("session", 4, m.heartbeat())
	c.lead("session", 9, outsider(m.group), t)

	m = outsider(c.name("unsynced"))
	m = m.joined(c.startJoin("no sync", 9, with(m.join(t), hasty)))
	c.awaitGroup(m.group, "Empty", 0)
	c.send("no sync", 5, m.sync(t))
	c.showGroup("no sync", m.group)
}

// classicWalk takes a group through rebalances, and between their phases sends requests that leave it in its state.
// The first member leads, and is the last to leave: Kafka picks a successor by the hashes of random ids.
type classicWalk struct {
	*client
	group   string
	topics  []topic
	members []member
	gone    []member
}

func randomClassicScript(c *client) {
	w := &classicWalk{client: c, group: c.name("g"), topics: []topic{c.createTopic("a", 4), c.createTopic("b", 1)}}
	w.gone = []member{outsider(w.group), outsider(w.group).withID("nobody").at(1)}
	for len(c.steps) < 2**steps {
		if len(w.members) == 0 {
			w.members = []member{c.lead(w.label("found"), between[int16](c, 0, 9), outsider(w.group), w.topics[0])}
		}
		w.probe("stable")
		w.rebalance()
	}
}

func (w *classicWalk) label(what string) string { return fmt.Sprint("step ", len(w.steps), " ", what) }

func (w *classicWalk) join(m member) pending {
	first := int16(0)
	if m.instance != nil {
		first = 5
	}
	return w.startJoin(w.label("join"), between(w.client, first, 9), m.join(w.topics[:between(w.client, 1, 2)]...))
}

func (w *classicWalk) rebalance() {
	joins := map[int]pending{}
	switch last := len(w.members) - 1; {
	case last == 0 || last < 3 && between(w.client, 0, 2) > 0:
		newcomer := outsider(w.group).withInstance(pick(w.client, nil, new(fmt.Sprint("i", len(w.steps)))))
		w.members, joins[last+1] = append(w.members, newcomer), w.join(newcomer)
	case between(w.client, 0, 3) == 0:
		w.send(w.label("all leave"), between[int16](w.client, 3, 5), w.members[0].leave(w.members[1:]...))
		w.gone, w.members = append(w.gone, w.members...), nil
		w.probe("empty")
		return
	default:
		i := between(w.client, 1, last)
		w.send(w.label("leave"), between[int16](w.client, 0, 5), w.members[i].leave())
		w.gone = append(w.gone, w.members[i])
		w.members = slices.Delete(w.members, i, i+1)
	}
	w.awaitGroup(w.group, "PreparingRebalance", len(w.members))
	w.probe("preparing")
	for i, m := range w.members {
		if _, waits := joins[i]; !waits {
			joins[i] = w.join(m)
		}
	}
	for i, m := range w.members {
		w.members[i] = m.joined(joins[i])
	}
	w.probe("completing")
	var syncs []pending
	for _, m := range slices.Backward(w.members) {
		version := between[int16](w.client, 0, 5)
		syncs = append(syncs, w.dial(1, plaintext).start(w.label("sync"), version, m.sync(w.topics[0], w.members...)))
	}
	for _, sync := range syncs {
		sync.reply()
		sync.client.close()
	}
}

func (w *classicWalk) probe(state string) {
	c := w.client
	for range between(c, 3, 8) {
		m := pick(c, slices.Concat(w.members, w.members, w.gone[max(0, len(w.gone)-2):])...)
		m.generation += pick[int32](c, 0, 0, 0, -1, 1)
		m.instance = pick(c, m.instance, m.instance, m.instance, pick(c, slices.Concat(w.members, w.gone)...).instance)
		label, t := w.label(state), pick(c, w.topics...)
		switch between(c, 0, 7) {
		case 0:
			c.send(label, between[int16](c, 0, 4), m.heartbeat())
		case 1, 2:
			c.send(label, between[int16](c, 2, 10), m.commit(t, between[int64](c, 0, 99), 0))
		case 3:
			if state == "completing" { // in which the right generation would wait
				m.generation += 2
			}
			c.send(label, between[int16](c, 0, 5), m.sync(t))
		case 4:
			c.send(label, between[int16](c, 0, 9), with(m.join(t), pick(c, wrongJoins[:len(wrongJoins)-2]...).change))
		case 5:
			c.send(label, 0, deleteOffsets(w.group, t, 0))
			c.send(label, between[int16](c, 1, 10), m.offsets(t, 0))
		case 6:
			c.send(label, between[int16](c, 0, 5), m.withID("nobody").leave())
			c.send(label, between[int16](c, 0, 3), deleteGroups(w.group))
		default:
			c.flushGroup(w.group)
			c.send(label, between[int16](c, 0, 6), describeGroups(w.group))
			c.send(label, between[int16](c, 0, 5), &kmsg.ListGroupsRequest{})
		}
	}
}
