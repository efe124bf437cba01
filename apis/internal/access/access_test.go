package access_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/apis/internal/access"
	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/auth/acl"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/wire"
)

type trail []string

func (*trail) Wants(kind auth.EventKind) bool { return kind != auth.Allowed }

func (t *trail) Record(e auth.Event) {
	kinds := map[auth.EventKind]string{auth.Denied: "denied", auth.Changed: "changed"}
	*t = append(*t, fmt.Sprint(kinds[e.Kind], " ", e.Action, " ", e.Reason))
}

// callWithNoRights returns a call whose audit goes to a trail.
func callWithNoRights(t *testing.T) (access.Call, *trail) {
	audit := new(trail)
	guard := auth.NewGuard(acl.New(func() *meta.Image { return nil }, false), nil, audit)
	return access.Call{Context: t.Context(), Caller: wire.Caller{Pass: guard.Pass(new(auth.Identity))}}, audit
}

func TestDenialIsAuditedButFilteringIsNot(t *testing.T) {
	c, audit := callWithNoRights(t)
	access.ListGroups(c, new(kmsg.ListGroupsRequest), func(access.Call, *kmsg.ListGroupsRequest) *kmsg.ListGroupsResponse {
		return &kmsg.ListGroupsResponse{Groups: []kmsg.ListGroupsResponseGroup{{Group: "listed"}}}
	})
	access.Heartbeat(c, &kmsg.HeartbeatRequest{Group: "named"}, nil)
	if want := []string{"denied {READ GROUP named} "}; !slices.Equal(*audit, want) {
		t.Errorf("got %q, want %q", *audit, want)
	}
}

func TestChangeIsAuditedWithItsOutcomeAndWithoutValues(t *testing.T) {
	c, audit := callWithNoRights(t)
	request := &kmsg.AlterConfigsRequest{Resources: []kmsg.AlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: "1",
		Configs: []kmsg.AlterConfigsRequestResourceConfig{{Name: "ssl.key.password", Value: new("secret")}},
	}}}
	for _, request.ValidateOnly = range []bool{true, false} {
		access.AuditChanges(c, request, access.Refuse(request, kerr.InvalidConfig))
	}
	want := []string{`changed {ALTER_CONFIGS CLUSTER kafka-cluster} BROKER "1" [ssl.key.password]: INVALID_CONFIG`}
	if !slices.Equal(*audit, want) {
		t.Errorf("got %q, want %q", *audit, want)
	}
}

func TestChangeIsAuditedWithWhatWasAsked(t *testing.T) {
	const cluster = " CLUSTER kafka-cluster} "
	for want, request := range map[string]kmsg.Request{
		`{ALTER` + cluster + `filter ANY User:a from <any> ANY on ANY ANY "<any>"`: &kmsg.DeleteACLsRequest{
			Filters: []kmsg.DeleteACLsRequestFilter{
				{ResourceType: 1, ResourcePatternType: 1, Operation: 1, PermissionType: 1, Principal: new("User:a")},
			},
		},
		`{ALTER` + cluster + `user "a", delete SCRAM-SHA-512`: &kmsg.AlterUserSCRAMCredentialsRequest{
			Deletions: []kmsg.AlterUserSCRAMCredentialsRequestDeletion{{Name: "a", Mechanism: 2}},
		},
		`{ALTER_CONFIGS` + cluster + `user=<default> [producer_byte_rate=10485760]`: &kmsg.AlterClientQuotasRequest{
			Entries: []kmsg.AlterClientQuotasRequestEntry{{
				Entity: []kmsg.AlterClientQuotasRequestEntryEntity{{Type: "user"}},
				Ops:    []kmsg.AlterClientQuotasRequestEntryOp{{Key: "producer_byte_rate", Value: 10 << 20}},
			}},
		},
		`{DELETE GROUP g} offsets`: &kmsg.OffsetDeleteRequest{Group: "g"},
	} {
		c, audit := callWithNoRights(t)
		access.AuditChanges(c, request, access.Refuse(request, kerr.RequestTimedOut))
		if want := []string{"changed " + want + ": REQUEST_TIMED_OUT"}; !slices.Equal(*audit, want) {
			t.Errorf("got %q, want %q", *audit, want)
		}
	}
}

func TestMalformedDeletionThatNeedsNoRightIsNoChange(t *testing.T) {
	c, audit := callWithNoRights(t)
	request := &kmsg.DeleteTopicsRequest{Topics: []kmsg.DeleteTopicsRequestTopic{{Topic: new("a"), TopicID: [16]byte{1}}}}
	if access.AuditChanges(c, request, access.Refuse(request, kerr.InvalidRequest)); len(*audit) > 0 {
		t.Errorf("got %q", *audit)
	}
}
