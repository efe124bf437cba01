package classic

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"
)

const (
	longestRebalance = 20 * time.Second
	longestSession   = 30 * time.Second
	initialDelay     = 3 * time.Second
)

// crowd is a few clients that act at random, and what they have seen.
type crowd struct {
	harness
	clients    []*client
	calls      []openCall
	generation int32            // the highest since the last load
	plans      int              // assignments that leaders have sent
	planOf     map[int32]string // the one that members received in each generation, over all loads
}

type openCall struct {
	due      time.Time
	answered func() bool
}

func TestRandomClientsAreAnsweredInTimeAndNeverShareAGeneration(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		delay := rapid.SampledFrom([]time.Duration{0, initialDelay}).Draw(t, "delay")
		c := &crowd{planOf: map[int32]string{}, harness: newHarness(t, quiet,
			fmt.Sprint("group.initial.rebalance.delay.ms=", delay.Milliseconds()),
			fmt.Sprint("group.max.size=", rapid.IntRange(2, 6).Draw(t, "size")))}
		for _, instance := range []*string{nil, nil, nil, new("s"), new("s"), new("z")} {
			c.clients = append(c.clients, &client{instance: instance})
		}
		t.Repeat(map[string]func(*rapid.T){
			"join": c.joinOne, "sync": c.syncOne, "leave": c.leaveOne, "heartbeat": c.heartbeatOne, "settle": c.settle,
			"restart": func(t *rapid.T) { c.pick(t).id = "" }, "wait": c.wait, "reload": c.reload, "": c.check,
		})
		c.Advance(2 * (longestRebalance + longestSession))
		if c.check(t); !c.Machine.IsEmpty() || len(c.Machine.pending) > 0 {
			t.Fatalf("the group is %s after its clients fell silent", c.Machine.State())
		}
	})
}

func (c *crowd) pick(t *rapid.T) *client {
	return c.clients[rapid.IntRange(0, len(c.clients)-1).Draw(t, "client")]
}

func (c *crowd) joinOne(t *rapid.T)      { c.joinAs(t, c.pick(t)) }
func (c *crowd) syncOne(t *rapid.T)      { c.syncAs(t, c.pick(t)) }
func (c *crowd) heartbeatOne(t *rapid.T) { c.heartbeatAs(t, c.pick(t)) }

func (c *crowd) wait(t *rapid.T) {
	c.Advance(time.Duration(rapid.IntRange(1, 25).Draw(t, "seconds")) * time.Second)
}

// settle has the members go through a rebalance properly, so that stable groups are common.
func (c *crowd) settle(t *rapid.T) {
	for _, act := range []func(*rapid.T, *client){c.joinAs, c.syncAs} {
		for _, who := range c.clients {
			if c.Machine.members[who.id] != nil {
				act(t, who)
			}
		}
		c.Advance(initialDelay)
		c.check(t)
	}
}

func (c *crowd) joinAs(t *rapid.T, who *client) {
	req := &kmsg.JoinGroupRequest{
		Version: 9, MemberID: who.id, InstanceID: who.instance, ProtocolType: "consumer",
		SessionTimeoutMillis:   rapid.Int32Range(6000, int32(longestSession.Milliseconds())).Draw(t, "session"),
		RebalanceTimeoutMillis: rapid.Int32Range(0, int32(longestRebalance.Milliseconds())).Draw(t, "rebalance"),
	}
	if who.instance == nil {
		req.Version = rapid.SampledFrom([]int16{3, 9}).Draw(t, "version")
	}
	for _, name := range rapid.SampledFrom([]string{"ab", "ba", "a", "b"}).Draw(t, "protocols") {
		req.Protocols = append(req.Protocols, kmsg.JoinGroupRequestProtocol{Name: string(name), Metadata: []byte("m")})
	}
	reply := c.join("client", req)
	c.expect(func() bool {
		resp, answered := reply.Value()
		switch {
		case !answered:
		case resp.ErrorCode == 0:
			*who = client{resp.MemberID, who.instance, resp.Generation, nil}
			for _, m := range resp.Members {
				who.led = append(who.led, m.MemberID)
			}
		case resp.ErrorCode == kerr.MemberIDRequired.Code:
			who.id = resp.MemberID
		case resp.ErrorCode == kerr.UnknownMemberID.Code:
			who.id = ""
		}
		return answered
	})
}

func (c *crowd) syncAs(t *rapid.T, who *client) {
	c.plans++
	req := &kmsg.SyncGroupRequest{Version: 4, MemberID: who.id, InstanceID: who.instance, Generation: who.generation}
	for _, id := range who.led {
		req.GroupAssignment = append(req.GroupAssignment, kmsg.SyncGroupRequestGroupAssignment{
			MemberID: id, MemberAssignment: fmt.Append(nil, "plan ", c.plans),
		})
	}
	reply := c.sync(req)
	c.expect(func() bool {
		resp, answered := reply.Value()
		if answered && len(resp.MemberAssignment) > 0 {
			plan := string(resp.MemberAssignment)
			if earlier, seen := c.planOf[req.Generation]; seen && earlier != plan {
				t.Fatalf("generation %d has both %s and %s", req.Generation, earlier, plan)
			}
			c.planOf[req.Generation] = plan
		}
		return answered
	})
}

func (c *crowd) heartbeatAs(t *rapid.T, who *client) {
	written := len(c.Log)
	_ = c.heartbeat(who.id, who.instance, who.generation)
	if len(c.Log) != written {
		t.Fatal("a heartbeat wrote a record")
	}
	_, superseded := c.planOf[who.generation+1]
	if superseded && c.commit(who.id, who.instance, who.generation, false) == nil {
		t.Fatalf("a zombie of generation %d may commit", who.generation)
	}
}

func (c *crowd) leaveOne(t *rapid.T) {
	who := c.pick(t)
	c.leave(&kmsg.LeaveGroupRequest{
		Version: 5, Members: []kmsg.LeaveGroupRequestMember{{MemberID: who.id, InstanceID: who.instance}},
	})
}

func (c *crowd) expect(answered func() bool) {
	c.calls = append(c.calls, openCall{c.Now.Add(longestRebalance), answered})
}

func (c *crowd) reload(t *rapid.T) {
	before := c.Machine.Group
	if rapid.Bool().Draw(t, "compact") {
		c.Compact()
	}
	c.Settings.Broker.Groups.MaxClassicSize = rapid.IntRange(2, 6).Draw(t, "size")
	c.calls, c.generation = nil, 0
	c.Reload()
	settled := before.state == stable || before.state == empty && before.stored
	if !settled || before.Size() > c.Settings.Broker.Groups.MaxClassicSize {
		return
	}
	was, is := before.Export(), c.Machine.Export()
	if !slices.Equal(was.AppendTo(nil), is.AppendTo(nil)) || before.State() != c.Machine.State() {
		t.Fatalf("a %s group %+v was loaded as %+v", before.State(), was, is)
	}
}

func (c *crowd) check(t *rapid.T) {
	c.calls = slices.DeleteFunc(c.calls, func(call openCall) bool { return call.answered() })
	if len(c.calls) > 0 && !c.Now.Before(c.calls[0].due) {
		t.Fatalf("a request is still parked in a group that is %s", c.Machine.State())
	}
	g := c.Machine.Group
	if g.generation < c.generation {
		t.Fatalf("the generation went from %d to %d", c.generation, g.generation)
	}
	c.generation = g.generation
	if g.state != preparing && g.IsEmpty() != (g.leader == nil) {
		t.Fatalf("a group that is %s has the leader %v", g.State(), g.leader)
	}
	checkTallies(t, g)
}

func checkTallies(t *rapid.T, g *Group) {
	var fresh roster
	for _, m := range g.members {
		fresh.index(m)
		if m.join.waits() {
			fresh.joining++
		}
		if m.owesSync {
			fresh.owingSync++
		}
		if !m.join.waits() && !m.sync.waits() && !m.session.Pending() {
			t.Fatalf("nothing would ever remove %s", m.id)
		}
	}
	tallies := func(r *roster) string {
		return fmt.Sprint(r.bytes, r.joining, r.owingSync, len(r.statics), r.supporters)
	}
	if kept, counted := tallies(&g.roster), tallies(&fresh); kept != counted {
		t.Fatalf("the tallies are %v, and a count gives %v", kept, counted)
	}
}
