package consumer

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"

	"github.com/klamm-io/klamm/coord"
)

var modelTopics = []string{"a1", "a2", "b1"}

type clientKind int

const (
	modern clientKind = iota
	eager
	cooperative
)

// A client takes up partitions as soon as it hears of them, and lets go of them only when it gets round to it.
type client struct {
	kind       clientKind
	instanceID *string
	assignor   *string
	names      []string
	pattern    string

	id          string
	epoch       int32
	owned, told claims
	// What its next request must be: a full heartbeat or a classic join, a report of what it owns, a classic sync.
	full, report, sync bool
}

type world struct {
	harness
	clients  []*client
	unseen   map[string]bool // topics of whose change the group has not been told
	restarts int
}

func TestNoPartitionHasTwoOwnersAndGroupsSettle(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(t)
		anyone := func(t *rapid.T) *client { return w.clients[rapid.IntRange(0, len(w.clients)-1).Draw(t, "client")] }
		t.Repeat(map[string]func(*rapid.T){
			"request":     func(t *rapid.T) { w.request(t, anyone(t), false) },
			"lose reply":  func(t *rapid.T) { w.request(t, anyone(t), true) },
			"let go":      func(t *rapid.T) { anyone(t).letGo() },
			"round":       w.round,
			"resubscribe": func(t *rapid.T) { anyone(t).resubscribe(t) },
			"restart":     func(t *rapid.T) { w.restart(t, anyone(t)) },
			"wait":        w.wait,
			"topic":       w.changeTopic,
			"reload":      w.reload,
			"":            w.check,
		})
		w.settle(t)
	})
}

func newWorld(t *rapid.T) *world {
	interval := rapid.SampledFrom([]string{"0", "5000"}).Draw(t, "assignment interval")
	w := &world{unseen: map[string]bool{}, harness: newHarness(t, quiet(),
		"group.consumer.migration.policy=upgrade", "group.consumer.assignment.interval.ms="+interval)}
	w.AddTopic(modelTopics[0], 6)
	for i := range rapid.IntRange(2, 5).Draw(t, "clients") {
		c := new(client)
		if rapid.Bool().Draw(t, "static") {
			c.instanceID = new(fmt.Sprint("instance-", i))
		}
		w.clients = append(w.clients, c)
		w.start(t, c)
	}
	return w
}

func (w *world) start(t *rapid.T, c *client) {
	w.restarts++
	*c = client{
		kind:       rapid.SampledFrom([]clientKind{modern, modern, eager, cooperative}).Draw(t, "kind"),
		instanceID: c.instanceID,
		assignor:   rapid.SampledFrom([]*string{nil, new("range"), new("uniform")}).Draw(t, "assignor"),
		names:      modelTopics,
		full:       true,
	}
	if c.kind == modern || c.instanceID == nil {
		c.id = fmt.Sprint("member-", w.restarts)
	}
}

// restart ends a client, with or without a word, and starts another in its place.
func (w *world) restart(t *rapid.T, c *client) {
	switch {
	case rapid.Bool().Draw(t, "crash"):
	case c.kind != modern:
		w.leave(&kmsg.LeaveGroupRequest{MemberID: c.id})
	case c.instanceID == nil:
		w.beat(newHeartbeat(c.id, leaveEpoch))
	default:
		req := newHeartbeat(c.id, awayEpoch)
		req.InstanceID = c.instanceID
		w.beat(req)
	}
	w.start(t, c)
}

func (c *client) resubscribe(t *rapid.T) {
	c.names = append([]string{}, rapid.SliceOfN(rapid.SampledFrom(modelTopics), 0, 3).Draw(t, "names")...)
	if c.full = true; c.kind == modern {
		c.pattern = rapid.SampledFrom([]string{"", "a.", ".1"}).Draw(t, "pattern")
	}
}

func (c *client) subscribes(topic string) bool {
	return slices.Contains(c.names, topic) || regexp.MustCompile("^"+c.pattern+"$").MatchString(topic)
}

func (c *client) hear(assigned claims) {
	c.told, c.owned, c.report = assigned, c.owned.union(assigned), true
}

func (c *client) letGo() {
	if len(c.owned) > len(c.told) {
		c.owned, c.report, c.full = c.told, true, c.full || c.kind != modern
	}
}

func (c *client) loseAll() { c.epoch, c.owned, c.told, c.full = joinEpoch, nil, nil, true }

func (w *world) request(t *rapid.T, c *client, lost bool) {
	var err error
	if c.kind == modern {
		err = w.modernRequest(c, lost)
	} else {
		err = w.classicRequest(c, lost)
	}
	switch {
	case err == nil:
	case errors.Is(err, kerr.RebalanceInProgress), errors.Is(err, kerr.UnreleasedInstanceID):
		c.full = true
	case errors.Is(err, kerr.UnknownMemberID), errors.Is(err, kerr.FencedMemberEpoch):
		if c.loseAll(); c.kind != modern && c.instanceID != nil {
			c.id = ""
		}
	default:
		t.Fatalf("%s got %v", c.id, err)
	}
}

func (w *world) modernRequest(c *client, lost bool) error {
	req := newHeartbeat(c.id, c.epoch)
	req.InstanceID = c.instanceID
	if c.full {
		req.SubscribedTopicNames, req.SubscribedTopicRegex = c.names, &c.pattern
		req.RebalanceTimeoutMillis, req.ServerAssignor = 20_000, c.assignor
	}
	if c.full || c.report {
		req.Topics = ownedTopics(c.owned)
	}
	resp := w.beat(req)
	if c.full, c.report = lost, false; lost {
		return nil
	}
	if c.epoch = resp.MemberEpoch; resp.Assignment != nil {
		c.hear(assignedBy(resp))
	}
	return kerr.ErrorForCode(resp.ErrorCode)
}

func (w *world) classicRequest(c *client, lost bool) error {
	switch {
	case c.full:
		// As in Kafka, a removed member may join again under its id. What it still reads is no longer its own.
		if c.kind == eager || w.Machine.members[c.id] == nil {
			c.owned, c.told = nil, nil
		}
		resp := w.join(newJoin(c.id, c.instanceID, w.subscription(c.names, c.owned), "range"))
		if lost {
			return nil
		}
		// It names topics, so it cannot tell of one that has been deleted.
		c.owned, _ = c.owned.split(func(each claim) bool { return w.Image.TopicByID(each.topic) != nil })
		c.told, _ = c.told.split(c.owned.has)
		c.id, c.epoch, c.full, c.sync = resp.MemberID, resp.Generation, false, true
		return kerr.ErrorForCode(resp.ErrorCode)
	case c.sync:
		assigned, code := w.sync(c.id, c.epoch, "range")
		if c.full, c.sync = lost, false; !lost && code == 0 {
			c.hear(assigned)
		}
		return kerr.ErrorForCode(code)
	}
	return w.classicBeat(c.id, c.instanceID, c.epoch)
}

func (w *world) round(t *rapid.T) {
	for _, c := range w.clients {
		w.request(t, c, false)
		w.check(t)
	}
}

func (w *world) wait(t *rapid.T) {
	w.Advance(time.Duration(rapid.IntRange(1, 25).Draw(t, "seconds")) * time.Second)
}

func (w *world) changeTopic(t *rapid.T) {
	name, size := rapid.SampledFrom(modelTopics).Draw(t, "topic"), rapid.IntRange(0, 7).Draw(t, "size")
	if topic := w.Image.Topic(name); topic != nil && size <= len(topic.Partitions) {
		w.RemoveTopic(name)
	}
	if size > 0 {
		w.AddTopic(name, size)
	}
	if w.unseen[name] = true; rapid.Bool().Draw(t, "follow") {
		w.follow()
	}
}

func (w *world) follow() {
	w.Follow(slices.Collect(maps.Keys(w.unseen))...)
	clear(w.unseen)
}

// reload first compacts the log: wholly, or in part, as a load that runs beside the cleaner may see it.
func (w *world) reload(t *rapid.T) {
	if rapid.Bool().Draw(t, "compact") {
		w.Compact()
	}
	last, dropped := map[string]int64{}, rapid.Uint64().Draw(t, "dropped")
	for _, e := range w.Log {
		last[string(e.Key)] = e.Offset
	}
	w.Log = slices.DeleteFunc(w.Log, func(e coord.Entry) bool {
		return e.Offset < last[string(e.Key)] && dropped>>(e.Offset%64)&1 == 1
	})
	requireSame(t, replayAll(t, groupID, w.Log), w.Machine.Group)
	w.Reload()
	clear(w.unseen)
}

// check passes over clients that the group has removed: they do not know yet, and it is their commits that fail.
func (w *world) check(t *rapid.T) {
	owners := map[partition]string{}
	for _, c := range w.clients {
		isMember := w.Machine.members[c.id] != nil
		for _, each := range c.owned {
			if w.Image.TopicByID(each.topic) == nil {
				continue
			}
			if err := w.commit(c.id, c.epoch, 9, false, each.partition); (err == nil) != isMember {
				t.Fatalf("%s (a member: %t) commits %v at epoch %d: %v", c.id, isMember, each, c.epoch, err)
			}
			if other := owners[each.partition]; isMember && other != "" {
				t.Fatalf("both %s and %s own %v", other, c.id, each)
			} else if isMember {
				owners[each.partition] = c.id
			}
		}
	}
	for p, holders := range w.Machine.claims {
		if holders != 1 {
			t.Fatalf("%v has %d holders", p, holders)
		}
	}
}

// settle lets the clients run undisturbed until the sessions of those that crashed have ended.
func (w *world) settle(t *rapid.T) {
	w.follow()
	for range 30 {
		w.round(t)
		for _, c := range w.clients {
			c.letGo()
		}
		w.Advance(3 * time.Second)
	}
	before := len(w.Log)
	if w.round(t); len(w.Log) > before || w.Machine.State() != "Stable" || w.Machine.Size() != len(w.clients) {
		t.Fatalf("%s with %d members; wrote %d", w.Machine.State(), w.Machine.Size(), len(w.Log)-before)
	}
	for topic := range w.Image.Topics() {
		owned, wanted := 0, false
		for _, c := range w.clients {
			n := len(c.owned.assignment()[topic.ID])
			if n > 0 && !c.subscribes(topic.Name) {
				t.Fatalf("%s owns part of %s, which it does not want", c.id, topic.Name)
			}
			owned, wanted = owned+n, wanted || c.subscribes(topic.Name)
		}
		if yes, _ := w.Machine.Subscribes(topic.Name); yes != wanted || wanted && owned != len(topic.Partitions) {
			t.Fatalf("%d partitions of %s are owned; subscribed: %t, wanted: %t", owned, topic.Name, yes, wanted)
		}
	}
}
