package classic

import (
	"cmp"
	"errors"
	"log/slog"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coord"
	"github.com/klamm-io/klamm/coord/coordtest"
	"github.com/klamm-io/klamm/internal/wire"
)

// machine is a coordinator of one group.
type machine struct{ *Group }

func (machine) EndTransaction(int64, bool)          {}
func (machine) Follow(*coord.Step, map[string]bool) {}

type harness struct{ *coordtest.Driver[machine] }

var quiet = slog.New(slog.DiscardHandler)

func newHarness(t coordtest.T, logger *slog.Logger, settings ...string) harness {
	return harness{coordtest.New(t, func() machine { return machine{New("g", logger)} }, settings...)}
}

// join and sync overwrite the request's bytes afterwards, as the next frame would.
func (h harness) join(client string, req *kmsg.JoinGroupRequest) *coord.Reply[*kmsg.JoinGroupResponse] {
	reply := coord.NewReply[*kmsg.JoinGroupResponse]()
	h.Do(func(s *coord.Step) { h.Machine.Join(s, wire.Caller{ClientID: client, Host: "/host"}, req, reply) })
	for _, offered := range req.Protocols {
		clear(offered.Metadata)
	}
	return reply
}

func (h harness) sync(req *kmsg.SyncGroupRequest) *coord.Reply[*kmsg.SyncGroupResponse] {
	reply := coord.NewReply[*kmsg.SyncGroupResponse]()
	h.Do(func(s *coord.Step) { h.Machine.Sync(s, req, reply) })
	for _, a := range req.GroupAssignment {
		clear(a.MemberAssignment)
	}
	return reply
}

func (h harness) heartbeat(id string, instance *string, generation int32) (err error) {
	req := &kmsg.HeartbeatRequest{MemberID: id, InstanceID: instance, Generation: generation}
	h.Do(func(s *coord.Step) { err = h.Machine.Heartbeat(s, req) })
	return err
}

func (h harness) commit(id string, instance *string, generation int32, transactional bool) (err error) {
	h.Do(func(s *coord.Step) { _, err = h.Machine.CheckCommit(s, id, instance, generation, 9, transactional) })
	return err
}

func (h harness) leave(req *kmsg.LeaveGroupRequest) (resp *kmsg.LeaveGroupResponse) {
	h.Do(func(s *coord.Step) { resp = h.Machine.Leave(s, req) })
	return resp
}

// firstJoin is of a version that needs no member id.
func firstJoin(metadata []byte) *kmsg.JoinGroupRequest {
	return &kmsg.JoinGroupRequest{
		Version: 3, SessionTimeoutMillis: 10_000, RebalanceTimeoutMillis: 30_000, ProtocolType: "consumer",
		Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: metadata}},
	}
}

func codeName(code int16) string { return errorName(kerr.ErrorForCode(code)) }

func errorName(err error) string {
	if code, ok := errors.AsType[*kerr.Error](err); ok {
		return code.Message
	}
	return cmp.Or(err, errors.New("ok")).Error()
}
