package acl_test

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"

	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/auth/acl"
	"github.com/klamm-io/klamm/internal/meta"
)

const (
	topic, group      = kmsg.ACLResourceTypeTopic, kmsg.ACLResourceTypeGroup
	literal, prefixed = kmsg.ACLResourcePatternTypeLiteral, kmsg.ACLResourcePatternTypePrefixed
	allow, deny       = kmsg.ACLPermissionTypeAllow, kmsg.ACLPermissionTypeDeny
	write             = kmsg.ACLOperationWrite
)

var (
	alice      = &auth.Identity{Principal: auth.User("alice"), Address: netip.MustParseAddr("10.1.2.3")}
	operations = []kmsg.ACLOperation{
		write, kmsg.ACLOperationDescribe, kmsg.ACLOperationAlterConfigs, kmsg.ACLOperationDescribeConfigs,
	}
	// hosts says which of them include alice's address.
	hosts = map[string]bool{
		"*": true, "10.1.2.3": true, "10.0.0.0/8": true, "::ffff:10.1.2.3": true,
		"10.1.2.30": false, "10.1.3.0/24": false, "::/0": false, "localhost": false,
	}
	// gives says what else an operation allows.
	gives = map[kmsg.ACLOperation]kmsg.ACLOperation{
		write: kmsg.ACLOperationDescribe, kmsg.ACLOperationAlterConfigs: kmsg.ACLOperationDescribeConfigs,
	}
)

func imageOf(t interface{ Fatal(...any) }, acls ...meta.ACL) *meta.Image {
	builder := meta.NewBuilder(new(meta.Image))
	err := builder.Replay(meta.RaiseLevel(meta.LevelSecurity))
	for i := 0; err == nil && i < len(acls); i++ {
		err = builder.Replay(meta.AddACL(acls[i]))
	}
	if err != nil {
		t.Fatal(err)
	}
	return builder.Image()
}

func anyACL(t *rapid.T) meta.ACL {
	return meta.ACL{
		Resource:   rapid.SampledFrom([]kmsg.ACLResourceType{topic, topic, group}).Draw(t, "resource"),
		Pattern:    rapid.SampledFrom([]kmsg.ACLResourcePatternType{prefixed, literal}).Draw(t, "pattern"),
		Name:       rapid.StringMatching(`[ab]{1,3}|\*`).Draw(t, "name"),
		Principal:  rapid.SampledFrom([]string{"User:alice", "User:*", "User:alic", "User:alicea"}).Draw(t, "principal"),
		Host:       rapid.SampledFrom(slices.Sorted(maps.Keys(hosts))).Draw(t, "host"),
		Operation:  rapid.SampledFrom(append(operations, kmsg.ACLOperationAll)).Draw(t, "operation"),
		Permission: rapid.SampledFrom([]kmsg.ACLPermissionType{allow, allow, deny}).Draw(t, "permission"),
	}
}

// model reads every ACL.
func model(acls []meta.ACL, allowIfNoACL bool, action auth.Action) bool {
	covered, allowed := false, false
	for _, a := range acls {
		if a.Resource != action.Resource || a.Pattern == literal && a.Name != action.Name && a.Name != "*" ||
			a.Pattern == prefixed && !strings.HasPrefix(action.Name, a.Name) {
			continue
		}
		if covered = true; !hosts[a.Host] || a.Principal != "User:alice" && a.Principal != "User:*" {
			continue
		}
		named := a.Operation == action.Operation || a.Operation == kmsg.ACLOperationAll
		if a.Permission == deny && named {
			return false
		}
		allowed = allowed || a.Permission == allow && (named || gives[a.Operation] == action.Operation)
	}
	return allowed || allowIfNoACL && !covered
}

func TestDecidesAsReadingEveryACLDoes(t *testing.T) {
	// Every name that an ACL can have, and under each one that none has.
	names := []string{""}
	for i := 0; len(names[i]) < 3; i++ {
		names = append(names, names[i]+"a", names[i]+"b")
	}
	for _, name := range slices.Concat(names, []string{"*"}) {
		names = append(names, name+"z")
	}
	names = append(names[1:], "abab")
	rapid.Check(t, func(t *rapid.T) {
		acls, open := rapid.SliceOfN(rapid.Custom(anyACL), 0, 30).Draw(t, "acls"), rapid.Bool().Draw(t, "open")
		image := imageOf(t, acls...)
		authorizer := acl.New(func() *meta.Image { return image }, open)
		for _, operation := range operations {
			some := false
			for _, name := range names {
				action := auth.Action{Operation: operation, Resource: topic, Name: name}
				want := model(acls, open, action)
				if some = some || want; authorizer.Ask(t.Context(), alice, action) != want {
					t.Fatalf("%v: want %t", action, want)
				}
			}
			if authorizer.AllowsAny(t.Context(), alice, operation, topic) != some {
				t.Fatalf("%v on any topic: want %t", operation, some)
			}
		}
	})
}

func TestOnlySuperUsersPassUntilThereIsMetadata(t *testing.T) {
	var image *meta.Image
	root := &auth.Identity{Principal: auth.User("root")}
	guard := auth.NewGuard(acl.New(func() *meta.Image { return image }, true), []auth.Principal{root.Principal}, nil)
	pass, action := guard.Pass(alice), auth.Action{Operation: write, Resource: topic, Name: "a"}
	for _, image = range []*meta.Image{nil, new(meta.Image), imageOf(t)} {
		want := image != nil && image.Level > 0
		allowed, _ := pass.Try(auth.Request{}, action)
		if allowed != want || pass.AllowsAny(t.Context(), auth.Request{}, write, topic) != want ||
			!guard.Pass(root).Could(t.Context(), action) {
			t.Errorf("with metadata: %t, but allowed: %t", want, allowed)
		}
	}
}

// crowded has 10,000 ACLs, and returns writes to as many topics as asked, all of which alice may do.
func crowded(t testing.TB, topics int) (*auth.Pass, []auth.Action) {
	var acls []meta.ACL
	var actions []auth.Action
	for i := range 10_000 {
		name := fmt.Sprintf("team-%d.", i)
		acls = append(acls, meta.ACL{
			Resource: topic, Pattern: []kmsg.ACLResourcePatternType{literal, prefixed}[i%2], Name: name,
			Principal: "User:alice", Host: "10.0.0.0/8", Operation: write, Permission: allow,
		})
		actions = append(actions, auth.Action{Operation: write, Resource: topic, Name: name})
	}
	image := imageOf(t, acls...)
	return auth.NewGuard(acl.New(func() *meta.Image { return image }, false), nil, nil).Pass(alice), actions[10_000-topics:]
}

func TestDecidingAllocatesNothing(t *testing.T) {
	pass, actions := crowded(t, 10_000)
	i := 0
	// The average is rounded down, which leaves out the pass's memory and what the race detector drops from a pool.
	if allocations := testing.AllocsPerRun(10_000, func() {
		if allowed, _ := pass.Try(auth.Request{}, actions[i%len(actions)]); !allowed {
			t.Fatal("denied")
		}
		i++
	}); allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func BenchmarkTry(b *testing.B) {
	for _, topics := range []int{1, 500, 10_000} {
		b.Run(fmt.Sprint("topics=", topics), func(b *testing.B) {
			pass, actions := crowded(b, topics)
			for i := 0; b.Loop(); i++ {
				pass.Try(auth.Request{}, actions[i%topics])
			}
		})
	}
}
