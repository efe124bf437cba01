package classic

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coord"
)

const noDelay = "group.initial.rebalance.delay.ms=0"

func wantJoin(t testing.TB, reply *coord.Reply[*kmsg.JoinGroupResponse], want error) *kmsg.JoinGroupResponse {
	t.Helper()
	resp, answered := reply.Value()
	if !answered {
		t.Fatalf("the join is parked, want %s", errorName(want))
	}
	if got := codeName(resp.ErrorCode); got != errorName(want) {
		t.Fatalf("the join got %s, want %s", got, errorName(want))
	}
	return resp
}

// syncAlone has a leader assign some bytes to itself.
func (h harness) syncAlone(joined *kmsg.JoinGroupResponse, size int) string {
	resp, _ := h.sync(&kmsg.SyncGroupRequest{
		MemberID: joined.MemberID, Generation: joined.Generation,
		GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{
			{MemberID: joined.MemberID, MemberAssignment: make([]byte, size)},
		},
	}).Value()
	return codeName(resp.ErrorCode)
}

func TestAJoinIsStoredAtEachLimitAndRefusedPastIt(t *testing.T) {
	long := func(n int) string { return strings.Repeat("x", n) }
	for name, stretch := range map[string]func(req *kmsg.JoinGroupRequest, over int){
		"instance id":   func(r *kmsg.JoinGroupRequest, over int) { r.InstanceID = new(long(maxInstanceBytes + over)) },
		"protocol type": func(r *kmsg.JoinGroupRequest, over int) { r.ProtocolType = long(maxStringBytes + over) },
		"protocol name": func(r *kmsg.JoinGroupRequest, over int) { r.Protocols[0].Name = long(maxStringBytes + over) },
		"protocols": func(r *kmsg.JoinGroupRequest, over int) {
			r.Protocols = make([]kmsg.JoinGroupRequestProtocol, maxProtocols+over)
		},
	} {
		t.Run(name, func(t *testing.T) {
			h, req := newHarness(t, quiet, noDelay), firstJoin(nil)
			stretch(req, 1)
			wantJoin(t, h.join("client", req), kerr.InvalidRequest)
			stretch(req, 0)
			joined := wantJoin(t, h.join(long(maxStringBytes), req), nil)
			h.syncAlone(joined, 1)
			h.Reload()
			if err := h.heartbeat(joined.MemberID, req.InstanceID, joined.Generation); err != nil {
				t.Fatalf("the member was not loaded: %v", err)
			}
		})
	}
}

func TestTheLargestGroupFitsItsRecord(t *testing.T) {
	h := newHarness(t, quiet, noDelay)
	joined := wantJoin(t, h.join("a", firstJoin(make([]byte, maxProfileBytes-200))), nil)
	wantJoin(t, h.join("b", firstJoin(make([]byte, 200))), kerr.GroupMaxSizeReached)
	if got := h.syncAlone(joined, maxAssignmentBytes); got != "ok" || len(h.Log[0].Value) >= 32<<20 {
		t.Fatalf("the sync got %s, and wrote %d bytes", got, len(h.Log[0].Value))
	}
}

func TestTooLargeAnAssignmentIsRefusedAndTheGroupRebalances(t *testing.T) {
	h := newHarness(t, quiet, noDelay)
	got := h.syncAlone(wantJoin(t, h.join("a", firstJoin(nil)), nil), maxAssignmentBytes+1)
	if got != kerr.UnknownServerError.Message || len(h.Log) > 0 || h.Machine.state != preparing {
		t.Fatalf("the sync got %s, wrote %d records and left the group %s", got, len(h.Log), h.Machine.State())
	}
}

func TestUnusedIDsAreBoundedUntilTheyExpire(t *testing.T) {
	h, req := newHarness(t, quiet), firstJoin(nil)
	req.Version = versionRequiringID
	for range maxPending {
		wantJoin(t, h.join("client", req), kerr.MemberIDRequired)
	}
	wantJoin(t, h.join("client", req), kerr.CoordinatorLoadInProgress)
	h.Advance(10 * time.Second)
	wantJoin(t, h.join("client", req), kerr.MemberIDRequired)
}

// A pass over the members in each request would take this test minutes.
func TestTheMostMembersRebalanceAndOneMoreIsRefused(t *testing.T) {
	h := newHarness(t, quiet)
	first := h.join("client", firstJoin(nil))
	for range maxMembers - 1 {
		h.join("client", firstJoin(nil))
	}
	h.Advance(6 * time.Second)
	leader := wantJoin(t, first, nil)
	h.syncAlone(leader, 1)
	wantJoin(t, h.join("client", firstJoin(nil)), kerr.GroupMaxSizeReached)
	for _, m := range leader.Members {
		req := firstJoin([]byte("new"))
		req.MemberID = m.MemberID
		h.join("client", req)
	}
	if g := h.Machine; g.state != completing || g.generation != 2 || g.Size() != maxMembers {
		t.Fatalf("the group is %s in generation %d with %d members", g.State(), g.generation, g.Size())
	}
}

func TestAClientsTextIsCutInTheLog(t *testing.T) {
	var log strings.Builder
	h, req := newHarness(t, slog.New(slog.NewTextHandler(&log, nil))), firstJoin(nil)
	req.Reason = new(strings.Repeat("é", 1<<16))
	h.join(*req.Reason, req)
	want := fmt.Sprintf("client_reason=%s\n", strings.Repeat("é", maxLoggedBytes/2))
	if line := log.String(); !strings.HasSuffix(line, want) || len(line) > 1000 || !utf8.ValidString(line) {
		t.Fatalf("logged %.1000s", line)
	}
}

func BenchmarkHeartbeat(b *testing.B) {
	for _, size := range []int{10, 10_000} {
		b.Run(fmt.Sprint(size, " members"), func(b *testing.B) {
			h := newHarness(b, quiet)
			first := h.join("client", firstJoin(nil))
			for range size - 1 {
				h.join("client", firstJoin(nil))
			}
			h.Advance(6 * time.Second)
			members := wantJoin(b, first, nil).Members
			for i := 0; b.Loop(); i++ {
				if err := h.heartbeat(members[i%size].MemberID, nil, 1); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
