package differential_test

import (
	"fmt"
	"regexp"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func init() {
	single.script("consumer-refusals", consumerRefusalsScript)
	single.script("consumer-versions", consumerVersionsScript)
	single.script("consumer-static-members", consumerStaticScript)
	single.script("consumer-topics", consumerTopicsScript)
	single.script("consumer-expressions", consumerExpressionsScript)
	single.script("group-migration", migrationScript)
	single.script("empty-groups-change-kind", changeOfKindScript)
	single.random("consumer-group", randomConsumerScript)
	secured.script("full-consumer-group", fullConsumerGroupScript)
}

type (
	beat  = kmsg.ConsumerGroupHeartbeatRequest
	owned = kmsg.ConsumerGroupHeartbeatRequestTopic
)

// beat changes nothing. At epoch -1 or -2 it leaves.
func (m member) beat() *beat {
	return &beat{Group: m.group, MemberID: m.id, InstanceID: m.instance, MemberEpoch: m.generation, RebalanceTimeoutMillis: -1}
}

// enter asks for the range assignor, since the uniform one is free to hand out any partitions.
func (m member) enter(topics ...topic) *beat {
	return with(m.at(0).beat(), func(r *beat) {
		r.RebalanceTimeoutMillis, r.ServerAssignor, r.SubscribedTopicNames, r.Topics = longMillis, new("range"), namesOf(topics...), []owned{}
	})
}

// consumer follows the replies to a member, as a client does.
type consumer struct {
	member
	assigned []owned
}

func (m *consumer) send(c *client, label string, version int16, request *beat) {
	reply := ask[kmsg.ConsumerGroupHeartbeatResponse](c, label, version, request)
	if reply.ErrorCode != 0 || reply.MemberID == nil {
		return
	}
	m.id, m.generation = *reply.MemberID, reply.MemberEpoch
	if reply.Assignment != nil {
		m.assigned = nil
		for _, t := range reply.Assignment.Topics {
			m.assigned = append(m.assigned, owned(t))
		}
	}
}

// ack reports that the member owns just what it was last given.
func (m *consumer) ack() *beat {
	return with(m.beat(), func(r *beat) { r.Topics = append([]owned{}, m.assigned...) })
}

func (c *client) enter(label string, m member, topics ...topic) *consumer {
	entered := &consumer{member: m}
	entered.send(c, label, 1, m.enter(topics...))
	return entered
}

// eagerGroup names a group whose assignments do not wait for an interval, so that no reply depends on the clock.
func (c *client) eagerGroup(name string) member {
	group := c.name(name)
	c.send("no interval", 1, alterIncrementally(kmsg.ConfigResourceTypeGroupConfig, group, set("consumer.assignment.interval.ms", "0")))
	return outsider(group)
}

var wrongBeats = []struct {
	label  string
	change func(*beat)
}{
	{"empty group id", func(r *beat) { r.Group = "" }},
	{"blank group id", func(r *beat) { r.Group = " " }},
	{"no member id", func(r *beat) { r.MemberID, r.MemberEpoch = "", 1 }},
	{"leave without member id", func(r *beat) { r.MemberID, r.MemberEpoch = "", -1 }},
	{"static leave without member id", func(r *beat) { r.MemberID, r.MemberEpoch, r.InstanceID = "", -2, new("nowhere") }},
	{"static leave without instance id", func(r *beat) { r.MemberEpoch, r.InstanceID = -2, nil }},
	{"empty instance id", func(r *beat) { r.InstanceID = new("") }},
	{"blank rack", func(r *beat) { r.RackID = new("\t") }},
	{"epoch -3", func(r *beat) { r.MemberEpoch = -3 }},
	{"no rebalance timeout", func(r *beat) { r.RebalanceTimeoutMillis = -1 }},
	{"null partitions", func(r *beat) { r.Topics = nil }},
	{"joins with partitions", func(r *beat) { r.Topics = []owned{{Partitions: []int32{0}}} }},
	{"no subscription", func(r *beat) { r.SubscribedTopicNames = nil }},
	{"unknown assignor", func(r *beat) { r.ServerAssignor = new("sticky") }},
	{"empty assignor", func(r *beat) { r.ServerAssignor = new("") }},
	{"unknown member", func(r *beat) { r.MemberID, r.MemberEpoch = "nobody", 1 }},
	{"unknown member leaves", func(r *beat) { r.MemberID, r.MemberEpoch = "nobody", -1 }},
	{"unknown instance", func(r *beat) { r.InstanceID, r.MemberEpoch = new("nowhere"), 1 }},
	{"unknown member with a bad expression", func(r *beat) { r.MemberID, r.MemberEpoch, r.SubscribedTopicRegex = "nobody", 1, new("(") }},
}

func consumerRefusalsScript(c *client) {
	t := c.createTopic("t", 1)
	c.enter("consumer", outsider(c.name("consumer")).withID("a"), t)
	c.lead("classic", 9, outsider(c.name("classic")), t)
	c.send("simple", 9, outsider(c.name("simple")).commit(t, 1, 0))
	for _, kind := range []string{"consumer", "classic", "simple", "no"} {
		m := outsider(c.name(kind)).withID("b")
		for _, wrong := range wrongBeats {
			c.sendEach(wrong.label+" in "+kind+" group", 0, 1, with(m.enter(t), wrong.change))
		}
		c.send("joins without member id in "+kind+" group", 1, m.withID("").enter(t))
		for _, expression := range []string{"(", "a**", `(a)\1`, "(?=a)", "a{1001}"} {
			c.send(expression+" in "+kind+" group", 1, with(m.enter(), func(r *beat) { r.SubscribedTopicRegex = &expression }))
		}
		c.showGroup(kind+" group", m.group)
	}
}

func consumerVersionsScript(c *client) {
	t := c.createTopic("t", 2)
	for version, id := range []string{"", "a"} {
		version, m := int16(version), &consumer{member: c.eagerGroup(fmt.Sprint("g", version)).withID(id)}
		m.send(c, "join", version, with(m.enter(t), func(r *beat) { r.ServerAssignor, r.RackID = nil, new("rack") }))
		c.send("joined", version, describeConsumerGroups(m.group))
		m.send(c, "beat", version, m.beat())
		m.send(c, "ack", version, m.ack())
		m.send(c, "full", version, with(m.enter(t), func(r *beat) { r.MemberEpoch, r.Topics, r.ServerAssignor = m.generation, m.assigned, nil }))
		m.send(c, "other assignor", version, with(m.beat(), func(r *beat) { r.ServerAssignor = new("range") }))
		for _, off := range []int32{1, -1, -2} {
			label, stale := fmt.Sprint("epoch ", off), consumer{m.at(m.generation + off), m.assigned}
			c.send(label, version, stale.beat())
			c.send(label, version, stale.ack())
			c.sendEach(label, 8, 10, stale.commit(t, 1, 0))
			c.sendEach(label, 8, 10, stale.offsets(t, 0))
		}
		c.sendEach("member", 2, 10, m.commit(t, 2, 0))
		c.sendEach("tool", 8, 10, outsider(m.group).commit(t, 3, 0))
		c.send("too much metadata at a stale epoch", 9, with(m.at(1).commit(t, 4, 0), func(r *kmsg.OffsetCommitRequest) {
			r.Topics[0].Partitions[0].Metadata = &tooLongMetadata
		}))
		c.send("unknown member", 9, m.withID("nobody").offsets(t, 0))
		c.send("epoch without member", 9, m.withID("").offsets(t, 0))
		c.send("member without epoch", 9, m.at(-1).allOffsets())
		c.send("classic request", 4, m.heartbeat())
		c.send("classic request", 5, m.sync(t))
		c.send("subscribed", 0, deleteOffsets(m.group, t, 0))
		m.send(c, "join again", version, m.enter(t))
		m.send(c, "unsubscribe", version, with(m.beat(), func(r *beat) { r.SubscribedTopicNames = []string{} }))
		c.showGroup("unsubscribed", m.group)
		m.send(c, "unsubscribed", version, m.ack())
		c.send("unsubscribed", 0, deleteOffsets(m.group, t, 0))
		c.send("leave with a bad expression", version, with(m.at(-1).beat(), func(r *beat) { r.SubscribedTopicRegex = new("(") }))
		c.showGroup("left", m.group)
		c.send("left", 9, outsider(m.group).commit(t, 5, 0))
		m.send(c, "join without topics", version, with(m.enter(), func(r *beat) { r.ServerAssignor = nil }))
		c.send("removed by a tool", 5, m.leave())
		c.send("empty", 2, deleteGroups(m.group))
		m.send(c, "found without topics", version, with(m.enter(), func(r *beat) { r.ServerAssignor = nil }))
		c.showGroup("without topics", m.group)
	}
}

func consumerStaticScript(c *client) {
	t, g := c.createTopic("t", 2), c.eagerGroup("g")
	old := c.enter("join", g.withID("a").withInstance(new("i")), t)
	c.send("unreleased", 1, old.withID("b").enter(t))
	c.send("join repeated", 1, old.enter(t))
	for _, epoch := range []int32{old.generation, -1, -2} {
		c.send("fenced", 1, old.withID("b").at(epoch).beat())
	}
	c.send("without its instance id", 1, old.withInstance(nil).beat())
	c.send("away", 1, old.at(-2).beat())
	c.send("away again", 1, old.at(-2).beat())
	c.showGroup("away", g.group)
	c.send("away", 1, old.beat())
	c.send("away", 9, old.commit(t, 1, 0))
	m := c.enter("successor", old.withID("b"), t)
	c.send("predecessor", 1, old.beat())
	c.send("predecessor", 9, old.commit(t, 2, 0))
	c.send("successor at an early epoch", 9, m.at(0).commit(t, 3, 0))
	c.send("away", 1, m.at(-2).beat())
	m = c.enter("back under its own id", m.member, t)
	c.showGroup("back", g.group)
	c.send("removed by a tool", 5, m.withID("a").leave(m.withID("")))
	c.showGroup("removed", g.group)
}

func consumerTopicsScript(c *client) {
	later := topic{name: c.name("t")}
	m := c.enter("before its topic", c.eagerGroup("g").withID("a"), later, later, topic{name: "not a name"})
	follow := func(label string) {
		c.flushGroup(m.group)
		c.await("a new epoch", func() bool {
			reply := peek[kmsg.ConsumerGroupHeartbeatResponse](c, 1, m.beat())
			m.generation = max(m.generation, reply.MemberEpoch)
			return reply.Assignment != nil
		})
		c.showGroup(label, m.group)
	}
	c.createTopic("t", 1)
	follow("created")
	c.send("grow", 3, &kmsg.CreatePartitionsRequest{
		TimeoutMillis: timeoutMillis, Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: later.name, Count: 3}},
	})
	follow("grown")
	c.send("delete", 5, &kmsg.DeleteTopicsRequest{TopicNames: []string{later.name}, TimeoutMillis: timeoutMillis})
	follow("deleted")
}

func consumerExpressionsScript(c *client) {
	c.createTopic("orders-1", 1)
	c.createTopic("orders-12", 1)
	m := &consumer{member: c.eagerGroup("g").withID("a")}
	m.send(c, "join", 1, with(m.enter(), func(r *beat) {
		r.SubscribedTopicNames, r.SubscribedTopicRegex = nil, new(regexp.QuoteMeta(c.prefix)+`orders-\d`)
	}))
	c.await("the match", func() bool {
		m.generation = peek[kmsg.ConsumerGroupHeartbeatResponse](c, 1, m.beat()).MemberEpoch
		return len(peek[kmsg.ConsumerGroupDescribeResponse](c, 1, describeConsumerGroups(m.group)).Groups[0].Members[0].Assignment.TopicPartitions) > 0
	})
	c = c.masking("Epoch", "AssignmentEpoch", "MemberEpoch")
	c.showGroup("matched", m.group)
	c.send("matched", 0, deleteOffsets(m.group, topic{name: c.name("orders-1")}, 0))
	c.send("not matched", 0, deleteOffsets(m.group, topic{name: c.name("orders-12")}, 0))
	c.send("bad expression", 1, with(m.beat(), func(r *beat) { r.SubscribedTopicRegex = new("[") }))
	c.send("no expression", 1, with(m.beat(), func(r *beat) { r.SubscribedTopicRegex = new("") }))
	c.showGroup("no expression", m.group)
}

// migrationScript has static members, whose order in a range assignment does not depend on random ids.
func migrationScript(c *client) {
	t, g := c.createTopic("t", 3), c.eagerGroup("g")
	first, second := c.pair(g.withInstance(new("1")), g.withInstance(new("2")), t)
	rejoin := func(label string, m member) member {
		c.send(label, 4, m.heartbeat())
		c.send(label, 9, m.commit(t, 1, 0))
		c.send(label, 5, m.sync(t))
		m = m.joined(c.startJoin(label, 9, m.join(t)))
		c.send(label, 5, m.sync(t))
		c.send(label, 4, m.heartbeat())
		return m
	}
	modern := c.enter("upgrade", g.withID("c").withInstance(new("3")), t)
	c.showGroup("upgraded", g.group)
	first, second = rejoin("first", first), rejoin("second", second)
	for _, wrong := range wrongJoins {
		c.sendEach(wrong.label+" in a consumer group", 5, 9, with(first.join(t), wrong.change))
	}
	c.send("malformed subscription", 9, with(first.join(t), func(r *kmsg.JoinGroupRequest) { r.Protocols[0].Metadata = nil }))
	c.send("newcomer with a malformed subscription", 9, with(g.join(t), func(r *kmsg.JoinGroupRequest) { r.Protocols[0].Metadata = nil }))
	c.sendEach("newcomer", 4, 9, g.join(t))
	for _, m := range []member{first.at(first.generation + 1), first.at(1), first.withID("nobody"), modern.member} {
		c.sendEach("not current", 0, 4, m.heartbeat())
		c.sendEach("not current", 0, 5, m.sync(t))
		c.sendEach("not current", 8, 9, m.commit(t, 2, 2))
		c.send("not current", 9, m.offsets(t, 2))
	}
	c.send("other protocol", 5, with(first.sync(t), func(r *kmsg.SyncGroupRequest) { r.Protocol = new("sticky") }))
	c.enter("takes a classic member's place", second.withID("b"), t)
	c.send("replaced", 4, second.heartbeat())
	c.send("removed by a tool", 5, second.withID("").leave())
	c.send("before the next assignment", 4, first.heartbeat())
	c.send("downgrade", 1, modern.at(-1).beat())
	c.showGroup("downgraded", g.group)
	rejoin("downgraded", first)

	g = c.eagerGroup("restarted")
	static := c.lead("lead", 9, g.withInstance(new("1")), t)
	c.send("restart as a consumer", 1, with(static.withID("a").enter(t), func(r *beat) { r.ServerAssignor = nil }))
	c.showGroup("restarted as a consumer", g.group)
	static = static.joined(c.startJoin("restart as a classic member", 9, static.withID("").join(t)))
	c.send("restarted as a classic member", 5, static.sync(t))
	c.showGroup("restarted as a classic member", g.group)
}

func changeOfKindScript(c *client) {
	t, g := c.createTopic("t", 1), c.eagerGroup("g")
	c.send("simple", 9, g.commit(t, 1, 0))
	for range 2 {
		m := c.enter("consumer", g.withID("a"), t)
		c.showGroup("consumer", g.group)
		c.send("leave", 1, m.at(-1).beat())
		c.send("empty consumer group", 4, m.heartbeat())
		c.send("empty consumer group", 5, m.sync(t))
		c.send("empty consumer group", 5, m.leave())
		c.send("refused join", 9, with(g.join(t), func(r *kmsg.JoinGroupRequest) { r.ProtocolType = "" }))
		c.showGroup("refused join", g.group)
		c.send("leave", 5, c.lead("classic", 9, g, t).leave())
		c.showGroup("classic", g.group)
	}
	c.send("leave", 1, c.enter("consumer", g.withID("a"), t).at(-1).beat())
	c.send("unknown classic member", 9, g.withID("nobody").join(t))
	c.send("unknown classic member", 9, g.offsets(t, 0))
}

func fullConsumerGroupScript(c *client) {
	t, g := c.createTopic("t", 2), c.eagerGroup("g")
	a, b := c.enter("join", g.withID("a"), t), c.enter("join", g.withID("b").withInstance(new("i")), t)
	c.sendEach("newcomer", 0, 1, g.withID("c").enter(t))
	c.sendEach("classic newcomer", 0, 9, g.join(t))
	for _, wrong := range wrongBeats {
		c.send(wrong.label, 1, with(g.withID("c").enter(t), wrong.change))
	}
	for _, wrong := range wrongJoins {
		c.send(wrong.label, 9, with(g.join(t), wrong.change))
	}
	c.send("member", 1, a.enter(t))
	c.send("away", 1, b.at(-2).beat())
	c.enter("successor", b.withID("c"), t)
	c.showGroup("full", g.group)
}

func randomConsumerScript(c *client) {
	topics, g := []topic{c.createTopic("a", 4), c.createTopic("b", 3)}, c.eagerGroup("g")
	members := []*consumer{{member: g.withID("a")}, {member: g.withID("b")}, {member: g.withID("c").withInstance(new("i"))}}
	for i := range *steps {
		m, version, t := pick(c, members...), between[int16](c, 0, 1), pick(c, topics...)
		subscription := topics[between(c, 0, 1):between(c, 1, 2)]
		stale := consumer{m.at(max(1, m.generation+pick[int32](c, 0, 0, -1, -1, -2, 1))), m.assigned}
		label := func(what string) string { return fmt.Sprint("step ", i, " ", m.id, " ", what) }
		switch choice := between(c, 0, 13); {
		case choice == 0 || m.generation < 0:
			if m.instance != nil && m.generation > 0 { // or the two would part ways, at a listed difference
				m.send(c, label("goes away"), version, m.at(-2).beat())
			}
			m.send(c, label("joins"), version, m.enter(subscription...))
		case choice < 5:
			m.send(c, label("acks"), version, m.ack())
		case choice < 7:
			m.send(c, label("beats"), version, m.beat())
		case choice == 7:
			m.send(c, label("subscribes"), version, with(pick(c, m.beat(), m.ack()), func(r *beat) { r.SubscribedTopicNames = namesOf(subscription...) }))
		case choice == 8:
			m.send(c, label("is stale"), version, pick(c, stale.beat(), stale.ack()))
		case choice == 9:
			m.send(c, label("leaves"), version, m.at(pick[int32](c, -1, -2)).beat())
		case choice < 12:
			c.send(label("commits"), between[int16](c, 8, 10), stale.commit(t, int64(i), between[int32](c, 0, 2)))
		case choice == 12:
			c.send(label("reads"), between[int16](c, 8, 10), stale.offsets(t, 0, 1, 2))
			c.send(label("deletes"), 0, deleteOffsets(g.group, t, 0))
		default:
			c.send(label("describes"), version, describeConsumerGroups(g.group))
			c.send(label("lists"), 5, &kmsg.ListGroupsRequest{})
		}
	}
}
