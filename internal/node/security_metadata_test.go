package node_test

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/node/nodetest"
)

const (
	// storedLevelThree is a node at klamm.version 3, with each kind of its records in the snapshot and in the log.
	storedLevelThree   = "testdata/v3"
	standardAuthorizer = "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer"
)

// startSecured starts a node on which the first listener is open to all, and the second takes SCRAM.
func startSecured(t *testing.T, overrides ...string) (*nodetest.Node, client) {
	running := nodetest.Start(t, append([]string{
		"listeners=PLAINTEXT://127.0.0.1:0,SASL_PLAINTEXT://localhost:0", "sasl.enabled.mechanisms=SCRAM-SHA-256",
		standardAuthorizer, "super.users=User:ANONYMOUS", "delegation.token.secret.key=key",
		"connection.failed.authentication.delay.ms=0",
	}, overrides...)...)
	return running, connect(t, running)
}

func (c client) as(running *nodetest.Node, login kgo.Opt) client {
	raw, err := kgo.NewClient(kgo.SeedBrokers(running.Listeners()[1].Bound), login)
	must(c.t, err)
	c.t.Cleanup(raw.Close)
	return client{kadm.NewClient(raw), c.t, c.ctx, raw}
}

func tokenLogin(token kadm.DelegationToken) kgo.Opt {
	password := base64.StdEncoding.EncodeToString(token.HMAC)
	return kgo.SASL(scram.Auth{User: token.TokenID, Pass: password, IsToken: true}.AsSha256Mechanism())
}

func (c client) addUsers(names ...string) {
	c.t.Helper()
	for _, name := range names {
		altered, err := c.AlterUserSCRAMs(c.ctx, nil,
			[]kadm.UpsertSCRAM{{User: name, Mechanism: kadm.ScramSha256, Iterations: 4096, Password: name + "-secret"}})
		must(c.t, errors.Join(err, altered.Error()))
	}
}

func (c client) addACLs(acls *kadm.ACLBuilder) {
	c.t.Helper()
	created, err := c.CreateACLs(c.ctx, acls)
	must(c.t, err)
	for _, result := range created {
		must(c.t, result.Err)
	}
}

func reading(principal string, pattern kadm.ACLPattern, topics ...string) *kadm.ACLBuilder {
	return kadm.NewACLs().Allow(principal).AllowHosts("10.0.0.0/8").Operations(kadm.OpRead).
		ResourcePatternType(pattern).Topics(topics...)
}

func anyACLOn(pattern kadm.ACLPattern, topics ...string) *kadm.ACLBuilder {
	return kadm.NewACLs().Allow().AllowHosts().Operations(kadm.OpAny).ResourcePatternType(pattern).Topics(topics...)
}

func (c client) acls(filter *kadm.ACLBuilder) (acls []string) {
	c.t.Helper()
	described, err := c.DescribeACLs(c.ctx, filter)
	must(c.t, errors.Join(err, described[0].Err))
	for _, acl := range described[0].Described {
		acls = append(acls, fmt.Sprint(acl.Principal, " ", acl.Host, " ", acl.Operation, " ", acl.Pattern, " ", acl.Name))
	}
	return acls
}

// quotaOf reads an entity such as "user=a client-id", where a part without a name is the default.
func quotaOf(entity string, ops ...kadm.AlterClientQuotaOp) (entry kadm.AlterClientQuotaEntry) {
	for _, part := range strings.Fields(entity) {
		partType, name, named := strings.Cut(part, "=")
		if entry.Entity = append(entry.Entity, kadm.ClientQuotaEntityComponent{Type: partType}); named {
			entry.Entity[len(entry.Entity)-1].Name = &name
		}
	}
	entry.Ops = ops
	return entry
}

func rate(key string, value float64) kadm.AlterClientQuotaOp {
	return kadm.AlterClientQuotaOp{Key: key + "_rate", Value: value}
}

func (c client) alterQuotas(entries ...kadm.AlterClientQuotaEntry) error {
	altered, err := c.AlterClientQuotas(c.ctx, entries)
	for _, result := range altered {
		err = errors.Join(err, result.Err)
	}
	return err
}

func (c client) quotas(strict bool, filter ...kadm.DescribeClientQuotaComponent) (quotas []string) {
	c.t.Helper()
	described, err := c.DescribeClientQuotas(c.ctx, strict, filter)
	must(c.t, err)
	for _, quota := range described {
		for _, value := range quota.Values {
			quotas = append(quotas, fmt.Sprint(quota.Entity, " {", value.Key, "=", value.Value, "}"))
		}
	}
	return quotas
}

func (c client) fails(err error, want *kerr.Error) {
	c.t.Helper()
	if !errors.Is(err, want) {
		c.t.Errorf("got %v, want %s", err, want.Message)
	}
}

func (c client) request(request kmsg.Request) kmsg.Response {
	c.t.Helper()
	response, err := c.raw.SeedBrokers()[0].Request(c.ctx, request)
	must(c.t, err)
	return response
}

func TestACLsAreCreatedSelectedAndDeleted(t *testing.T) {
	_, c := startSecured(t)
	c.addACLs(reading("User:a", kadm.ACLPatternLiteral, "*", "orders", "orders", "other"))
	c.addACLs(reading("User:b", kadm.ACLPatternPrefixed, "or", "ot"))
	c.equal(c.acls(anyACLOn(kadm.ACLPatternMatch, "orders")), "User:a 10.0.0.0/8 READ LITERAL *",
		"User:a 10.0.0.0/8 READ LITERAL orders", "User:b 10.0.0.0/8 READ PREFIXED or")
	deleted, err := c.DeleteACLs(c.ctx, anyACLOn(kadm.ACLPatternMatch, "orders", "other"))
	if must(t, err); len(deleted[0].Deleted) != 3 || len(deleted[1].Deleted) != 3 || deleted[0].ErrMessage != "" {
		t.Errorf("deleted %+v", deleted)
	}
	c.equal(c.acls(anyACLOn(kadm.ACLPatternAny)))

	type creation = kmsg.CreateACLsRequestCreation
	request := kmsg.NewPtrCreateACLsRequest()
	for _, spoil := range []func(*creation){
		func(*creation) {},
		func(a *creation) { a.ResourceType = kmsg.ACLResourceTypeUnknown },
		func(a *creation) { a.ResourceType = kmsg.ACLResourceTypeCluster },
		func(a *creation) { a.ResourcePatternType = kmsg.ACLResourcePatternTypeUnknown },
		func(a *creation) { a.ResourceName = "" },
		func(a *creation) { a.ResourceName = "\xff" },
		func(a *creation) { a.Principal = "a" },
		func(a *creation) { a.Host = "" },
		func(a *creation) { a.Host = "10.0.0.0/33" },
		func(a *creation) { a.Operation = kmsg.ACLOperationUnknown },
		func(a *creation) { a.PermissionType = kmsg.ACLPermissionTypeUnknown },
	} {
		acl := creation{
			ResourceType: 2, ResourceName: "t", ResourcePatternType: 3, Principal: "User:a", Host: "*",
			Operation: 3, PermissionType: 3,
		}
		spoil(&acl)
		request.Creations = append(request.Creations, acl)
	}
	for i, result := range c.request(request).(*kmsg.CreateACLsResponse).Results {
		if good := i == 0; good != (result.ErrorMessage == nil) || !good && result.ErrorCode != kerr.InvalidRequest.Code {
			t.Errorf("ACL %d got code %d", i, result.ErrorCode)
		}
	}
	request.Creations[1].Operation = kmsg.ACLOperationAny
	c.fails(kerr.ErrorForCode(c.request(request).(*kmsg.CreateACLsResponse).Results[0].ErrorCode), kerr.UnknownServerError)
	c.equal(c.acls(anyACLOn(kadm.ACLPatternAny)), "User:a * READ LITERAL t")
}

func TestQuotasAreAlteredAndSelected(t *testing.T) {
	_, c := startSecured(t)
	fast := rate("producer_byte", 1e9)
	must(t, c.alterQuotas(quotaOf("user=a", fast, rate("consumer_byte", 5)), quotaOf("user=a client-id", fast),
		quotaOf("user", fast), quotaOf("ip=0:0:0:0:0:0:0:2", rate("connection_creation", 7))))
	must(t, c.alterQuotas(quotaOf("user=a", kadm.AlterClientQuotaOp{Key: fast.Key, Remove: true})))
	must(t, c.alterQuotas(quotaOf("ip=localhost", kadm.AlterClientQuotaOp{Key: "connection_creation_rate", Remove: true})))
	_, err := c.ValidateAlterClientQuotas(c.ctx, []kadm.AlterClientQuotaEntry{quotaOf("user=trial", fast)})
	must(t, err)
	for _, bad := range []kadm.AlterClientQuotaEntry{
		quotaOf("", fast), quotaOf("user=", fast), quotaOf("group=a", fast), quotaOf("ip user", fast), quotaOf("ip", fast),
		quotaOf("ip=1::2::3", rate("connection_creation", 1)), quotaOf("ip", rate("connection_creation", 3e9)),
		quotaOf("user=b", fast, fast), quotaOf("user=b", fast, rate("consumer_byte", 0)),
		quotaOf("user=b", rate("consumer_byte", 1.5)), quotaOf("user=b", rate("controller_mutation", math.NaN())),
	} {
		c.fails(c.alterQuotas(bad), kerr.InvalidRequest)
	}
	c.fails(c.alterQuotas(quotaOf("user=b", fast), quotaOf("user=b", fast)), kerr.InvalidRequest)

	const (
		others = "{user=<default>} {producer_byte_rate=1e+09}"
		user   = "{user=a} {consumer_byte_rate=5}"
		both   = "{user=a, client-id=<default>} {producer_byte_rate=1e+09}"
	)
	type part = kadm.DescribeClientQuotaComponent
	c.equal(c.quotas(false), others, user, both, "{ip=::2} {connection_creation_rate=7}")
	c.equal(c.quotas(true))
	c.equal(c.quotas(false, part{Type: "user", MatchName: new("a")}), user, both)
	c.equal(c.quotas(true, part{Type: "user", MatchType: kmsg.QuotasMatchTypeAny}), others, user)
	c.equal(c.quotas(false, part{Type: "client-id", MatchType: kmsg.QuotasMatchTypeDefault}), both)
	_, err = c.DescribeClientQuotas(c.ctx, false, []part{{Type: "user"}})
	c.fails(err, kerr.InvalidRequest)
}

func TestUsersAreAlteredAndDescribed(t *testing.T) {
	_, c := startSecured(t)
	c.addUsers("kept", "gone")
	upsert := func(user string, mechanism kadm.ScramMechanism, iterations int32) kadm.UpsertSCRAM {
		return kadm.UpsertSCRAM{
			User: user, Mechanism: mechanism, Iterations: iterations, Salt: []byte("s"), SaltedPassword: []byte("p"),
		}
	}
	altered, err := c.AlterUserSCRAMs(c.ctx, []kadm.DeleteSCRAM{{User: "gone", Mechanism: 1}, {User: "absent", Mechanism: 1}},
		[]kadm.UpsertSCRAM{
			upsert("kept", 2, 8192), upsert("twice", 1, 4096), upsert("twice", 2, 4096), upsert("weak", 1, 4095),
			upsert("", 1, 4096),
		})
	must(t, errors.Join(err, altered["gone"].Err, altered["kept"].Err))
	for user, want := range map[string]*kerr.Error{
		"absent": kerr.ResourceNotFound, "twice": kerr.DuplicateResource, "weak": kerr.UnacceptableCredential,
		"": kerr.UnacceptableCredential,
	} {
		c.fails(altered[user].Err, want)
	}
	odd := c.request(&kmsg.AlterUserSCRAMCredentialsRequest{
		Deletions: []kmsg.AlterUserSCRAMCredentialsRequestDeletion{{Name: "kept", Mechanism: 3}},
	}).(*kmsg.AlterUserSCRAMCredentialsResponse)
	c.fails(kerr.ErrorForCode(odd.Results[0].ErrorCode), kerr.UnsupportedSaslMechanism)
	all, err := c.DescribeUserSCRAMs(c.ctx)
	if must(t, err); len(all) != 1 || !slices.Equal(all["kept"].CredInfos, []kadm.CredInfo{
		{Mechanism: 1, Iterations: 4096}, {Mechanism: 2, Iterations: 8192},
	}) {
		t.Errorf("got %+v", all)
	}
	named, err := c.DescribeUserSCRAMs(c.ctx, "gone", "kept", "kept")
	must(t, err)
	c.fails(named["gone"].Err, kerr.ResourceNotFound)
	c.fails(named["kept"].Err, kerr.DuplicateResource)
}

func (c client) tokenOwners(of ...kadm.Principal) (owners []string) {
	c.t.Helper()
	tokens, err := c.DescribeDelegationTokens(c.ctx, of...)
	must(c.t, err)
	for _, token := range tokens {
		owners = append(owners, token.Owner.Name)
	}
	slices.Sort(owners)
	return owners
}

func TestTokensAreForThoseWhoHaveAPartInThem(t *testing.T) {
	running, c := startSecured(t)
	c.addUsers("a", "b", "c")
	a, b, stranger := c.as(running, scramLogin("a")), c.as(running, scramLogin("b")), c.as(running, scramLogin("c"))
	own, forB := kadm.CreateDelegationToken{}, kadm.CreateDelegationToken{Owner: &kadm.Principal{Type: "User", Name: "b"}}
	_, err := c.CreateDelegationToken(c.ctx, own)
	c.fails(err, kerr.DelegationTokenRequestNotAllowed)
	_, err = a.CreateDelegationToken(c.ctx, forB)
	c.fails(err, kerr.DelegationTokenAuthorizationFailed)
	_, err = a.CreateDelegationToken(c.ctx, kadm.CreateDelegationToken{Renewers: []kadm.Principal{{Type: "G", Name: "g"}}})
	c.fails(err, kerr.InvalidPrincipalType)
	grant := func(principal string, operation kmsg.ACLOperation) {
		c.request(&kmsg.CreateACLsRequest{Creations: []kmsg.CreateACLsRequestCreation{{
			ResourceType: kmsg.ACLResourceTypeUser, ResourceName: "User:b", ResourcePatternType: kadm.ACLPatternLiteral,
			Principal: principal, Host: "*", Operation: operation, PermissionType: kmsg.ACLPermissionTypeAllow,
		}}})
	}
	grant("User:a", kmsg.ACLOperationCreateTokens)
	token, err := a.CreateDelegationToken(c.ctx, forB)
	must(t, err)
	_, err = a.CreateDelegationToken(c.ctx, own)
	must(t, err)

	c.equal(a.tokenOwners(), "a", "b")
	c.equal(a.tokenOwners(*forB.Owner), "b")
	c.equal(b.tokenOwners(), "b")
	c.equal(stranger.tokenOwners())
	grant("User:c", kmsg.ACLOperationDescribeTokens)
	c.equal(stranger.tokenOwners(), "b")

	_, err = c.as(running, tokenLogin(token)).RenewDelegationToken(c.ctx, token.HMAC, time.Hour)
	c.fails(err, kerr.DelegationTokenRequestNotAllowed)
	_, err = stranger.RenewDelegationToken(c.ctx, token.HMAC, time.Hour)
	c.fails(err, kerr.DelegationTokenOwnerMismatch)
	expiry, err := b.RenewDelegationToken(c.ctx, token.HMAC, time.Hour)
	if must(t, err); !expiry.Before(token.ExpiryTimestamp) || !expiry.After(time.Now()) {
		t.Errorf("renewed for an hour, it expires at %v", expiry)
	}
	_, err = b.ExpireDelegationToken(c.ctx, token.HMAC, -time.Second)
	must(t, err)
	_, err = b.RenewDelegationToken(c.ctx, token.HMAC, time.Hour)
	c.fails(err, kerr.DelegationTokenNotFound)
}

func TestACLsNeedTheirAuthorizerAndTokensTheirSecret(t *testing.T) {
	running, c := startSecured(t, "authorizer.class.name=", "delegation.token.secret.key=")
	described, err := c.DescribeACLs(c.ctx, anyACLOn(kadm.ACLPatternAny))
	must(t, err)
	c.fails(described[0].Err, kerr.SecurityDisabled)
	created, err := c.CreateACLs(c.ctx, reading("User:a", kadm.ACLPatternLiteral, "t"))
	must(t, err)
	c.fails(created[0].Err, kerr.SecurityDisabled)
	c.addUsers("a")
	_, err = c.as(running, scramLogin("a")).DescribeDelegationTokens(c.ctx)
	c.fails(err, kerr.DelegationTokenAuthDisabled)
}

func TestAnUpgradedClusterTakesSecurityOnceItsLevelIsRaised(t *testing.T) {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS(storedLevelTwo)))
	_, c := startSecured(t, levelTwoSettings(dir, time.Hour)...)
	acl := reading("User:a", kadm.ACLPatternLiteral, "t")
	created, err := c.CreateACLs(c.ctx, acl)
	must(t, err)
	c.fails(created[0].Err, kerr.UnsupportedVersion)
	contains(t, created[0].ErrMessage, "ACLs need 3", "klamm cluster upgrade")
	c.fails(c.alterQuotas(quotaOf("user", rate("producer_byte", 1))), kerr.UnsupportedVersion)
	c.equal(c.acls(anyACLOn(kadm.ACLPatternAny)))
	c.request(&kmsg.UpdateFeaturesRequest{FeatureUpdates: []kmsg.UpdateFeaturesRequestFeatureUpdate{
		{Feature: "klamm.version", MaxVersionLevel: 3, UpgradeType: 1},
	}})
	c.addACLs(acl)
}

func TestEachBrokerShowsAtOnceWhatAnotherWasAskedToChange(t *testing.T) {
	c := startCluster(t, 3, standardAuthorizer, "super.users=User:ANONYMOUS")
	for _, id := range c.IDs() {
		c.ask(c.Address(id), &kmsg.CreateACLsRequest{Creations: []kmsg.CreateACLsRequestCreation{{
			ResourceType: 2, ResourceName: "t", ResourcePatternType: 3, Principal: "User:a", Host: "*",
			Operation: kmsg.ACLOperationDescribeTokens + 1, PermissionType: 3, // an operation that kmsg has no name for
		}}})
		filter := kmsg.DescribeACLsRequest{ResourceType: 1, ResourcePatternType: 1, Operation: 1, PermissionType: 1}
		described := c.ask(c.Address(id%3+1), &filter).(*kmsg.DescribeACLsResponse)
		deleted := c.ask(c.ControllerAddress(id), &kmsg.DeleteACLsRequest{Filters: []kmsg.DeleteACLsRequestFilter{
			{ResourceType: 1, ResourcePatternType: 1, Operation: 1, PermissionType: 1},
		}}).(*kmsg.DeleteACLsResponse)
		if len(described.Resources) != 1 || len(deleted.Results[0].MatchingACLs) != 1 {
			t.Errorf("through node %d: described %+v, and deleted %+v", id, described, deleted)
		}
	}
}

// Tokens must not expire, however old the files get.
func levelThreeSettings(dir string, more ...string) []string {
	return append(more, "log.dirs="+dir,
		"delegation.token.max.lifetime.ms=9000000000000", "delegation.token.expiry.time.ms=9000000000000")
}

func writeStoredLevelThree(t *testing.T) {
	dir := t.TempDir()
	const snapshots = "metadata.log.max.record.bytes.between.snapshots="
	for _, run := range [][2]string{{"early", snapshots + "1"}, {"late", snapshots + "1000000"}} {
		running, c := startSecured(t, levelThreeSettings(dir, run[1])...)
		for _, name := range []string{run[0], "gone"} {
			c.addUsers(name)
			c.addACLs(reading("User:"+name, kadm.ACLPatternPrefixed, name))
			must(t, c.alterQuotas(quotaOf("client-id user="+name, rate("controller_mutation", 1.5))))
		}
		owner := c.as(running, scramLogin(run[0]))
		_, err := owner.CreateDelegationToken(c.ctx,
			kadm.CreateDelegationToken{Renewers: []kadm.Principal{{Type: "User", Name: "early"}}})
		must(t, err)
		gone, err := owner.CreateDelegationToken(c.ctx, kadm.CreateDelegationToken{})
		must(t, err)
		_, tokenErr := owner.ExpireDelegationToken(c.ctx, gone.HMAC, -time.Second)
		_, aclErr := c.DeleteACLs(c.ctx, anyACLOn(kadm.ACLPatternAny, "gone"))
		_, userErr := c.AlterUserSCRAMs(c.ctx, []kadm.DeleteSCRAM{{User: "gone", Mechanism: kadm.ScramSha256}}, nil)
		removal := kadm.AlterClientQuotaOp{Key: "controller_mutation_rate", Remove: true}
		must(t, errors.Join(tokenErr, aclErr, userErr, c.alterQuotas(quotaOf("client-id user=gone", removal))))
		must(t, running.Close())
	}
	must(t, os.RemoveAll(storedLevelThree))
	must(t, os.CopyFS(storedLevelThree, os.DirFS(dir)))
}

func TestTheCommittedDirectoryOfLevelThreeOpensWhole(t *testing.T) {
	if *rewrite {
		writeStoredLevelThree(t)
	}
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS(storedLevelThree)))
	if (disk.Document{Kind: "directory", Version: 2}).Load(disk.OS{}, dir+"/klamm.meta", new(any)) == nil {
		t.Error("the last release would open the directory")
	}
	running, c := startSecured(t, levelThreeSettings(dir)...)
	c.equal(c.acls(anyACLOn(kadm.ACLPatternAny)),
		"User:early 10.0.0.0/8 READ PREFIXED early", "User:late 10.0.0.0/8 READ PREFIXED late")
	c.equal(c.quotas(false), "{user=early, client-id=<default>} {controller_mutation_rate=1.5}",
		"{user=late, client-id=<default>} {controller_mutation_rate=1.5}")
	c.equal(c.as(running, scramLogin("early")).tokenOwners(), "early", "late")
	tokens, err := c.as(running, scramLogin("late")).DescribeDelegationTokens(c.ctx)
	must(t, err)
	c.as(running, tokenLogin(tokens[0])).cluster()
	c.fails(c.as(running, scramLogin("gone")).raw.Ping(c.ctx), kerr.SaslAuthenticationFailed)
}
