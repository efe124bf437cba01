package classic

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coord"
)

// claims is who a client says it is in this command.
func (s *script) claims(name string) client {
	if s.clients[name] == nil {
		s.clients[name] = &client{generation: -1}
	}
	c := s.clients[name]
	instance := s.nullable("instance", orNull(c.instance))
	return client{s.text("id", c.id), instance, s.integer("generation", c.generation), c.led}
}

// form makes a stable group, led by the first name. Names that start with s are static members.
func (s *script) form(names []string) {
	for _, name := range names {
		if s.args["instance"] = "null"; name[0] == 's' {
			s.args["instance"] = name
		}
		s.sendJoin(name)
		if s.collect(); name[0] != 's' {
			s.sendJoin(name)
		}
	}
	delete(s.args, "instance")
	s.Advance(6 * time.Second)
	s.collect()
	for _, name := range names {
		s.sendSync(name)
	}
}

func (s *script) sendJoin(name string) {
	c := s.claims(name)
	req := &kmsg.JoinGroupRequest{
		Version: int16(s.integer("v", 9)), MemberID: c.id, InstanceID: c.instance,
		ProtocolType: s.text("type", "consumer"), Reason: s.nullable("reason", "null"),
		SessionTimeoutMillis:   int32(s.duration(s.text("session", "10s")).Milliseconds()),
		RebalanceTimeoutMillis: int32(s.duration(s.text("rebalance", "30s")).Milliseconds()),
	}
	for protocol := range strings.FieldsFuncSeq(s.text("protocols", "range"), func(r rune) bool { return r == ',' }) {
		metadata := []byte(s.text("metadata", name+"/"+protocol))
		if topics, given := s.args["topics"]; given {
			metadata = (&kmsg.ConsumerMemberMetadata{Version: 3, Topics: strings.Split(topics, ",")}).AppendTo(nil)
		}
		req.Protocols = append(req.Protocols, kmsg.JoinGroupRequestProtocol{Name: protocol, Metadata: metadata})
	}
	s.clients[name].instance = c.instance
	reply := s.join(name, req)
	s.waiting = append(s.waiting, func() bool {
		resp, answered := reply.Value()
		if answered {
			s.showJoin(name, overTheWire(s.t, resp, req.ResponseKind().(*kmsg.JoinGroupResponse)))
		}
		return answered
	})
}

// overTheWire leaves of a reply what its version carries.
func overTheWire[R kmsg.Response](t *testing.T, sent, received R) R {
	if err := received.ReadFrom(sent.AppendTo(nil)); err != nil {
		t.Fatal(err)
	}
	return received
}

func (s *script) showJoin(name string, resp *kmsg.JoinGroupResponse) {
	c := s.clients[name]
	c.id, c.led = resp.MemberID, nil
	if resp.ErrorCode == 0 {
		c.generation = resp.Generation
	}
	s.printf("%s: join %s id=%s generation=%d protocol=%s/%s leader=%s%s", name, codeName(resp.ErrorCode),
		resp.MemberID, resp.Generation, orNull(resp.ProtocolType), orNull(resp.Protocol), resp.LeaderID,
		map[bool]string{true: " skip-assignment"}[resp.SkipAssignment])
	for _, m := range resp.Members {
		c.led = append(c.led, m.MemberID)
		s.printf("  %s instance=%s metadata=%q", m.MemberID, orNull(m.InstanceID), m.ProtocolMetadata)
	}
}

// sendSync has a leader assign to every member but the one whose id starts with omit=.
func (s *script) sendSync(name string) {
	c := s.claims(name)
	req := &kmsg.SyncGroupRequest{
		Version: int16(s.integer("v", 5)), MemberID: c.id, InstanceID: c.instance, Generation: c.generation,
		ProtocolType: s.nullable("type", "consumer"), Protocol: s.nullable("protocol", "range"),
	}
	for i, id := range c.led {
		if !strings.HasPrefix(id, s.text("omit", "nobody")) {
			req.GroupAssignment = append(req.GroupAssignment, kmsg.SyncGroupRequestGroupAssignment{
				MemberID: id, MemberAssignment: fmt.Appendf(nil, "share %d of generation %d", i, c.generation),
			})
		}
	}
	reply := s.sync(req)
	s.waiting = append(s.waiting, func() bool {
		resp, answered := reply.Value()
		if answered {
			resp = overTheWire(s.t, resp, req.ResponseKind().(*kmsg.SyncGroupResponse))
			s.printf("%s: sync %s protocol=%s/%s %q", name, codeName(resp.ErrorCode), orNull(resp.ProtocolType),
				orNull(resp.Protocol), resp.MemberAssignment)
		}
		return answered
	})
}

func (s *script) sendHeartbeat(name string) {
	c := s.claims(name)
	s.printf("%s: %s", name, errorName(s.heartbeat(c.id, c.instance, c.generation)))
}

func (s *script) sendCommit(name string) {
	c := s.claims(name)
	s.printf("%s: %s", name, errorName(s.commit(c.id, c.instance, c.generation, s.args["transactional"] == "true")))
}

func (s *script) sendLeave(names []string) {
	req := &kmsg.LeaveGroupRequest{Version: int16(s.integer("v", 5))}
	for _, name := range names {
		c := s.claims(name)
		if req.Version < 3 {
			req.MemberID = c.id
		} else {
			req.Members = append(req.Members, kmsg.LeaveGroupRequestMember{
				MemberID: c.id, InstanceID: c.instance, Reason: s.nullable("reason", "null"),
			})
		}
	}
	resp := overTheWire(s.t, s.leave(req), req.ResponseKind().(*kmsg.LeaveGroupResponse))
	s.printf("leave %s", codeName(resp.ErrorCode))
	for _, m := range resp.Members {
		s.printf("  id=%s instance=%s %s", m.MemberID, orNull(m.InstanceID), codeName(m.ErrorCode))
	}
}

// reload is a failover, which ends the parked requests.
func (s *script) reload() {
	limit := &s.Settings.Broker.Groups.MaxClassicSize
	*limit, s.waiting = int(s.integer("max-size", int32(*limit))), nil
	s.Reload()
}

// roundTrip is an upgrade and a downgrade.
func (s *script) roundTrip() {
	v := s.Machine.Export()
	s.Do(s.Machine.Dissolve)
	s.Do(func(step *coord.Step) { s.Machine.Import(step, v, s.args["rebalance"] == "true") })
}

func (s *script) describe() {
	g, age := s.Machine.Describe(), ""
	if since := s.Machine.EmptySince(); !since.IsZero() {
		age = " empty-for=" + s.Now.Sub(since).String()
	}
	s.printf("%s protocol=%s/%s exists=%t%s", g.State, g.ProtocolType, g.Protocol, s.Machine.Exists(), age)
	for _, m := range g.Members {
		s.printf("  %s instance=%s client=%s%s metadata=%q assignment=%q", m.MemberID, orNull(m.InstanceID), m.ClientID,
			m.ClientHost, m.ProtocolMetadata, m.MemberAssignment)
	}
}

func (s *script) showSubscription(topic string) {
	yes, known := s.Machine.Subscribes(topic)
	s.printf("%s: subscribed=%t known=%t", topic, yes, known)
}

func (s *script) showRecord(value []byte) {
	if value == nil {
		s.printf("stored a tombstone")
		return
	}
	var v kmsg.GroupMetadataValue
	if err := v.ReadFrom(value); err != nil {
		s.t.Fatal(err)
	}
	s.showValue("stored", v)
}

func (s *script) showValue(label string, v kmsg.GroupMetadataValue) {
	var ids []string
	for _, m := range v.Members {
		ids = append(ids, m.MemberID)
	}
	s.printf("%s generation=%d protocol=%s/%s leader=%s members=%v", label, v.Generation, v.ProtocolType,
		orNull(v.Protocol), orNull(v.Leader), ids)
}
