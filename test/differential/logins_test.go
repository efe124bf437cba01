package differential_test

import (
	"context"
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"math"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

const (
	saslListener = "SASL_PLAINTEXT"
	saslSetting  = "listener.name.sasl_plaintext."
	scramModule  = ".sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;"
	// The numbers of SCRAM's mechanisms.
	scram256, scram512 int8 = 1, 2
	password                = "secret"
)

// secured also has the small limits and timeouts that some scripts need, which saves starting another Kafka.
var secured = newSetup(setup{name: "secured", nodes: 1, listeners: []string{saslListener}, settings: []string{
	"listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_PLAINTEXT:SASL_PLAINTEXT",
	"authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer", "super.users=User:ANONYMOUS",
	"sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512", "klamm.sasl.allow.plaintext.secrets=true",
	saslSetting + `plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required user_ann="secret" user_bob="secret";`,
	saslSetting + "plain.connections.max.reauth.ms=3600000", saslSetting + "scram-sha-256" + scramModule, saslSetting + "scram-sha-512" + scramModule,
	"connection.failed.authentication.delay.ms=0", "delegation.token.secret.key=key",
	"group.max.size=2", "group.consumer.max.size=2", "group.min.session.timeout.ms=50",
	"transaction.abort.timed.out.transaction.cleanup.interval.ms=50",
}})

func init() {
	single.script("no-security", noSecurityScript)
	secured.script("sasl-handshake", saslHandshakeScript)
	secured.script("sasl-plain", saslPlainScript)
	secured.script("sasl-scram", saslSCRAMScript)
	secured.script("scram-credentials", scramCredentialsScript)
	secured.script("delegation-tokens", delegationTokensScript)
	secured.random("scram-credentials", randomCredentialsScript)
}

func handshake(mechanism string) *kmsg.SASLHandshakeRequest {
	return &kmsg.SASLHandshakeRequest{Mechanism: mechanism}
}

func authenticate(token string) *kmsg.SASLAuthenticateRequest {
	return &kmsg.SASLAuthenticateRequest{SASLAuthBytes: []byte(token)}
}

// noteFate records whether a connection is still open, and what a request that needs a login gets.
func (c *client) noteFate(label string) {
	fate := "closed"
	if c.socket != nil {
		if states := peek[kmsg.DescribeTransactionsResponse](c, 0, describeTransactions(c.name("id"))).TransactionStates; len(states) > 0 {
			fate = kerr.TypedErrorForCode(states[0].ErrorCode).Message
		}
	}
	c.note(label+" and then", fate)
}

// logIn returns a new connection, on which it has tried a login by SCRAM.
func (c *client) logIn(label string, version int16, mechanism sasl.Mechanism) *client {
	user := c.dial(1, saslListener)
	user.send(label, 1, handshake(mechanism.Name()))
	exchange, token, err := mechanism.Authenticate(context.Background(), "")
	for done := false; err == nil && !done; {
		reply := ask[kmsg.SASLAuthenticateResponse](user.masking("SASLAuthBytes"), label, version, authenticate(string(token)))
		if reply.ErrorCode != 0 {
			break
		}
		done, token, err = exchange.Challenge(reply.SASLAuthBytes)
	}
	c.note(label+": the client is content", err == nil)
	return user
}

// newUser makes a user of this run, and logs it in.
func (c *client) newUser(name string) *client {
	c.send("new user", 0, upsert(credential(c.name(name), scram256)))
	return c.logIn("new user", 2, scram.Auth{User: c.name(name), Pass: password}.AsSha256Mechanism())
}

type upsertion = kmsg.AlterUserSCRAMCredentialsRequestUpsertion

func credential(user string, mechanism int8) upsertion {
	hash, salt := sha256.New, []byte("salt")
	if mechanism == scram512 {
		hash = sha512.New
	}
	salted, err := pbkdf2.Key(hash, password, salt, 4096, hash().Size())
	if err != nil {
		panic(err)
	}
	return upsertion{Name: user, Mechanism: mechanism, Iterations: 4096, Salt: salt, SaltedPassword: salted}
}

func upsert(credentials ...upsertion) *kmsg.AlterUserSCRAMCredentialsRequest {
	return &kmsg.AlterUserSCRAMCredentialsRequest{Upsertions: credentials}
}

func revoke(user string, mechanisms ...int8) *kmsg.AlterUserSCRAMCredentialsRequest {
	request := upsert()
	for _, mechanism := range mechanisms {
		request.Deletions = append(request.Deletions, kmsg.AlterUserSCRAMCredentialsRequestDeletion{Name: user, Mechanism: mechanism})
	}
	return request
}

// describeUsers without a name sends null.
func describeUsers(names ...string) *kmsg.DescribeUserSCRAMCredentialsRequest {
	request := &kmsg.DescribeUserSCRAMCredentialsRequest{}
	for _, name := range names {
		request.Users = append(request.Users, kmsg.DescribeUserSCRAMCredentialsRequestUser{Name: name})
	}
	return request
}

func noSecurityScript(c *client) {
	c.sendEach("no SASL", 0, 1, handshake("PLAIN"))
	c.sendEach("no SASL", 0, 2, authenticate("\x00ann\x00secret"))
	c.sendEach("no authorizer", 1, 3, createACLs(c.acl("t")))
	c.sendEach("no authorizer", 1, 3, describeACLs(c.anyACL()))
	c.sendEach("no authorizer", 1, 3, deleteACLs(c.anyACL()))
	sendTokenRequests(c, "no login", []byte("hmac"))
}

func saslHandshakeScript(c *client) {
	for version := range int16(2) {
		for _, mechanism := range []string{"", "plain", "GSSAPI"} {
			stranger := c.dial(1, saslListener)
			stranger.send("mechanism "+mechanism, version, handshake(mechanism))
			stranger.noteFate("mechanism " + mechanism)
		}
	}
	stranger := c.dial(1, saslListener)
	stranger.send("before the handshake", 2, authenticate("\x00ann\x00secret"))
	stranger.noteFate("token before the handshake")
	c.dial(1, saslListener).send("request before the handshake", 0, describeTransactions(c.name("id")))

	stranger = c.dial(1, saslListener)
	stranger.send("first handshake", 1, handshake("PLAIN"))
	stranger.send("second handshake", 1, handshake("PLAIN"))
	stranger.noteFate("second handshake")

	stranger = c.dial(1, saslListener)
	stranger.send("handshake", 1, handshake("PLAIN"))
	stranger.noteFate("request during the login")

	for _, token := range []string{"\x00ann\x00secret", "\x00ann\x00wrong"} {
		label, raw := fmt.Sprintf("raw token %q", token), c.dial(1, saslListener)
		raw.send(label, 0, handshake("PLAIN"))
		raw.write(append(binary.BigEndian.AppendUint32(nil, uint32(len(token))), token...))
		answer, _ := raw.readFrame()
		c.note(label, answer)
		raw.noteFate(label)
	}
}

func saslPlainScript(c *client) {
	logIn := func(user *client, label string, version int16, token string) *client {
		user.send(label, 1, handshake("PLAIN"))
		user.send(label, version, authenticate(token))
		user.noteFate(label)
		return user
	}
	const ann = "\x00ann\x00secret"
	for version := range int16(3) {
		for _, token := range []string{ann, "ann" + ann, "bob" + ann, "\x00ann\x00wrong", "\x00eve\x00secret", "\x00ann\x00", "\x00\x00secret", "ann", "", ann + "\x00"} {
			logIn(c.dial(1, saslListener), fmt.Sprintf("token %q", token), version, token)
		}
	}
	user := logIn(c.dial(1, saslListener), "first login", 2, ann)
	user.send("token without handshake", 2, authenticate(ann))
	logIn(user, "again", 2, ann)
	logIn(logIn(c.dial(1, saslListener), "first login", 2, ann), "again as another", 2, "\x00bob\x00secret")
	logIn(logIn(c.dial(1, saslListener), "first login", 2, ann), "again and wrong", 2, "\x00ann\x00wrong")
	for _, mechanism := range []string{"SCRAM-SHA-256", "GSSAPI"} {
		user = logIn(c.dial(1, saslListener), "first login", 2, ann)
		user.send("again by "+mechanism, 1, handshake(mechanism))
		user.send("again by "+mechanism, 2, authenticate("n,,n=ann,r=nonce"))
	}
}

func saslSCRAMScript(c *client) {
	ann, odd := c.name("ann"), c.name("a=b,c")
	c.send("users", 0, upsert(credential(ann, scram256), credential(odd, scram512)))
	for version := range int16(3) {
		for i, mechanism := range []sasl.Mechanism{
			scram.Auth{User: ann, Pass: password}.AsSha256Mechanism(), scram.Auth{User: odd, Pass: password}.AsSha512Mechanism(),
			scram.Auth{User: ann, Zid: ann, Pass: password}.AsSha256Mechanism(), scram.Auth{User: ann, Zid: "bob", Pass: password}.AsSha256Mechanism(),
			scram.Auth{User: ann, Pass: "wrong"}.AsSha256Mechanism(),
		} {
			c.logIn(fmt.Sprint("login ", i), version, mechanism).noteFate(fmt.Sprint("login ", i))
		}
	}
	for i, first := range []string{"", "n,,", "n,,n=" + ann, "y,,n=" + ann + ",r=nonce", "n,,n=" + ann + ",r=nonce,x=y", "n,,n=" + c.name("unknown") + ",r=nonce"} {
		label, stranger := fmt.Sprint("first message ", i), c.dial(1, saslListener).masking("SASLAuthBytes")
		stranger.send(label, 1, handshake("SCRAM-SHA-256"))
		if ask[kmsg.SASLAuthenticateResponse](stranger, label, 2, authenticate(first)).ErrorCode == 0 {
			stranger.peek(2, authenticate("c=biws,r=nonce,p=AAAA"))
		}
		stranger.noteFate(label)
	}
	user := c.logIn("no end", 2, scram.Auth{User: ann, Pass: password}.AsSha256Mechanism())
	user.send("again without an end", 1, handshake("SCRAM-SHA-256"))
	c.send("deleted", 0, revoke(ann, scram256))
	user.noteFate("deleted")
}

var credentialChanges = []struct {
	label  string
	change func(*upsertion)
}{
	{"ordinary", func(*upsertion) {}},
	{"other mechanism", func(u *upsertion) { u.Mechanism = 3 - u.Mechanism }},
	{"most iterations", func(u *upsertion) { u.Iterations = 16384 }},
	{"too many iterations", func(u *upsertion) { u.Iterations = 16385 }},
	{"too few iterations", func(u *upsertion) { u.Iterations = 4095 }},
	{"default iterations", func(u *upsertion) { u.Iterations = -1 }},
	{"mechanism 0", func(u *upsertion) { u.Mechanism = 0 }},
	{"mechanism 3 and no iterations", func(u *upsertion) { u.Mechanism, u.Iterations = 3, 0 }},
	{"no salt", func(u *upsertion) { u.Salt = nil }},
	{"no password", func(u *upsertion) { u.SaltedPassword = nil }},
	{"short password", func(u *upsertion) { u.SaltedPassword = u.SaltedPassword[:1] }},
	{"no name and mechanism 0", func(u *upsertion) { u.Name, u.Mechanism = "", 0 }},
}

func scramCredentialsScript(c *client) {
	ann, bob := c.name("ann"), c.name("bob")
	for _, changed := range credentialChanges {
		asked := credential(c.name(changed.label), scram256)
		changed.change(&asked)
		c.send(changed.label, 0, upsert(asked))
	}
	c.send("all", 0, describeUsers())
	c.send("empty list", 0, &kmsg.DescribeUserSCRAMCredentialsRequest{Users: []kmsg.DescribeUserSCRAMCredentialsRequestUser{}})
	c.send("nothing", 0, upsert())
	c.send("a user twice", 0, upsert(credential(ann, scram256), credential(ann, scram512), credential(bob, scram256)))
	c.send("delete and set", 0, with(revoke(bob, scram256), func(r *kmsg.AlterUserSCRAMCredentialsRequest) { r.Upsertions = []upsertion{credential(bob, scram512)} }))
	c.send("delete twice", 0, revoke(bob, scram256, scram256))
	c.send("delete what is absent twice", 0, revoke(ann, scram256, scram512))
	c.send("delete the other mechanism", 0, revoke(bob, scram512))
	c.send("delete mechanism 0", 0, revoke(bob, 0))
	c.send("delete no name", 0, revoke("", scram256))
	c.send("some", 0, describeUsers(ann, bob))
	c.send("no name", 0, describeUsers(""))
	c.send("twice", 0, describeUsers(ann, ann, bob, bob))
	user := c.newUser("user")
	user.send("no right", 0, describeUsers(ann))
	user.send("no right", 0, upsert(credential(ann, scram256)))
	user.send("no right", 0, revoke(bob, scram256))
}

func randomCredentialsScript(c *client) {
	users := []string{c.name("ann"), c.name("bob"), c.name("eve")}
	template := credential("", scram256)
	for i := range *steps / 5 {
		request := upsert()
		for range between(c, 1, 3) {
			asked := template
			if asked.Name = pick(c, users...); between(c, 0, 2) == 0 {
				request.Deletions = append(request.Deletions, revoke(asked.Name, pick(c, scram256, scram512)).Deletions...)
				continue
			}
			pick(c, credentialChanges[:pick(c, 3, len(credentialChanges)-1)]...).change(&asked)
			request.Upsertions = append(request.Upsertions, asked)
		}
		c.send(fmt.Sprint("step ", i), 0, request)
		c.send(fmt.Sprint("step ", i), 0, describeUsers(users[between(c, 0, 3):]...))
	}
}

func sendTokenRequests(c *client, label string, hmac []byte) {
	c.sendEach(label, 1, 3, &kmsg.CreateDelegationTokenRequest{})
	c.sendEach(label, 1, 2, &kmsg.RenewDelegationTokenRequest{HMAC: hmac})
	c.sendEach(label, 1, 2, &kmsg.ExpireDelegationTokenRequest{HMAC: hmac, ExpiryPeriodMillis: hourMillis})
	c.sendEach(label, 1, 3, &kmsg.DescribeDelegationTokenRequest{})
}

const hourMillis = 3_600_000

func delegationTokensScript(c *client) {
	owner, renewer, stranger := c.newUser("owner"), c.newUser("renewer"), c.newUser("stranger")
	create := func(user *client, label string, version int16, request kmsg.CreateDelegationTokenRequest) *kmsg.CreateDelegationTokenResponse {
		return ask[kmsg.CreateDelegationTokenResponse](user, label, version, &request)
	}
	renewers := func(kind string) []kmsg.CreateDelegationTokenRequestRenewer {
		return []kmsg.CreateDelegationTokenRequestRenewer{{PrincipalType: kind, PrincipalName: c.name("renewer")}}
	}
	for version := int16(1); version <= 3; version++ {
		altering := min(version, 2)
		create(owner, "a group renews", version, kmsg.CreateDelegationTokenRequest{Renewers: renewers("Group")})
		token := create(owner, "ordinary", version, kmsg.CreateDelegationTokenRequest{Renewers: renewers("User"), MaxLifetimeMillis: -1})
		for i, user := range []*client{owner, renewer, stranger} {
			label := fmt.Sprint("user ", i)
			user.send(label, version, &kmsg.DescribeDelegationTokenRequest{})
			user.send(label, altering, &kmsg.RenewDelegationTokenRequest{HMAC: token.HMAC, RenewTimeMillis: 2 * hourMillis})
			user.send(label, altering, &kmsg.ExpireDelegationTokenRequest{HMAC: token.HMAC, ExpiryPeriodMillis: 3 * hourMillis})
		}
		for _, named := range [][]kmsg.DescribeDelegationTokenRequestOwner{
			{}, {{PrincipalType: "User", PrincipalName: c.name("renewer")}}, {{PrincipalType: "User"}, {PrincipalType: "Group", PrincipalName: c.name("owner")}},
		} {
			owner.send(fmt.Sprint(len(named), " owners"), version, &kmsg.DescribeDelegationTokenRequest{Owners: named})
		}
		for _, period := range []int64{0, -1, math.MaxInt64} {
			owner.send(fmt.Sprint("for ", period), altering, &kmsg.RenewDelegationTokenRequest{HMAC: token.HMAC, RenewTimeMillis: period})
		}
		owner.send("for ever", altering, &kmsg.ExpireDelegationTokenRequest{HMAC: token.HMAC, ExpiryPeriodMillis: math.MaxInt64})
		for _, label := range []string{"now", "gone"} {
			owner.send(label, altering, &kmsg.ExpireDelegationTokenRequest{HMAC: token.HMAC, ExpiryPeriodMillis: -1})
		}
		owner.send("gone", altering, &kmsg.RenewDelegationTokenRequest{HMAC: token.HMAC})
		owner.send("no HMAC", altering, &kmsg.RenewDelegationTokenRequest{})
	}

	for _, lifetime := range []int64{0, 2 * hourMillis, math.MaxInt64} {
		create(stranger, fmt.Sprint("lifetime ", lifetime), 3, kmsg.CreateDelegationTokenRequest{MaxLifetimeMillis: lifetime})
	}
	expired := create(renewer, "lifetime 1", 3, kmsg.CreateDelegationTokenRequest{MaxLifetimeMillis: 1})
	c.await("the token to expire", func() bool {
		return peek[kmsg.RenewDelegationTokenResponse](renewer, 2, &kmsg.RenewDelegationTokenRequest{HMAC: expired.HMAC}).ErrorCode != 0
	})
	for _, user := range []*client{stranger, renewer} {
		user.send("expired", 2, &kmsg.RenewDelegationTokenRequest{HMAC: expired.HMAC})
		user.send("expired", 2, &kmsg.ExpireDelegationTokenRequest{HMAC: expired.HMAC, ExpiryPeriodMillis: hourMillis})
		user.send("expired", 2, &kmsg.ExpireDelegationTokenRequest{HMAC: expired.HMAC, ExpiryPeriodMillis: -1})
	}

	forOwner := func(kind *string) kmsg.CreateDelegationTokenRequest {
		return kmsg.CreateDelegationTokenRequest{OwnerPrincipalType: kind, OwnerPrincipalName: new(c.name("owner"))}
	}
	create(renewer, "for another without the right", 3, forOwner(new("User")))
	create(renewer, "for a group without the right", 3, forOwner(new("Group")))
	right := c.acl("")
	right.ResourceType, right.ResourceName, right.Operation = kmsg.ACLResourceTypeUser, "*", kmsg.ACLOperationCreateTokens
	right.Principal = "User:" + c.name("renewer")
	c.send("right", 3, createACLs(right))
	token := create(renewer, "for another", 3, forOwner(new("User")))
	renewer.send("for another", 3, &kmsg.DescribeDelegationTokenRequest{})
	renewer.send("for another", 2, &kmsg.RenewDelegationTokenRequest{HMAC: token.HMAC})
	create(renewer, "for a group", 3, forOwner(new("Group")))
	create(renewer, "for no type", 3, forOwner(nil))
	c.send("right", 3, deleteACLs(exactly(right)))

	byToken := scram.Auth{User: token.TokenID, Pass: base64.StdEncoding.EncodeToString(token.HMAC), IsToken: true}
	sendTokenRequests(c.logIn("by token", 2, byToken.AsSha512Mechanism()), "by token", token.HMAC)
	byToken.Pass = "wrong"
	c.logIn("by a wrong token", 2, byToken.AsSha256Mechanism())
	sendTokenRequests(c, "no login", token.HMAC)
}
