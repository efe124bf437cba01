package meta_test

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"

	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/meta/record"
)

func securityRecords() []*record.Record {
	acl := meta.ACL{Resource: 2, Pattern: 4, Name: "t", Principal: "User:a", Host: "10.0.0.0/8", Operation: 3, Permission: 3}
	entity := meta.QuotaEntity{User: meta.Named("a"), ClientID: meta.QuotaName{Kind: meta.Default}}
	return []*record.Record{
		meta.AddACL(acl),
		meta.RemoveACL(acl),
		meta.SetCredential(meta.Credential{
			User: "a", Mechanism: meta.ScramSHA512, Iterations: 4096,
			Salt: []byte("salt"), StoredKey: []byte("stored"), ServerKey: []byte("server"),
		}),
		meta.RemoveCredential("a", meta.ScramSHA256),
		meta.SetQuota(meta.Quota{Entity: entity, Values: meta.QuotaValues{1, 2, 3.5, 4}}),
		meta.SetQuota(meta.Quota{Entity: meta.QuotaEntity{IP: meta.Named("::1")}, Values: meta.QuotaValues{4: 5}}),
		meta.SetToken(meta.Token{
			ID: "id", Owner: auth.User("a"), Requester: auth.User("b"), Renewers: []auth.Principal{auth.User("c")},
			IssuedMs: 1, ExpiresMs: 2, MaxMs: 3,
		}),
		meta.RemoveToken("id"),
	}
}

const level3 = "" +
	"0801122292011f080210041a01742206557365723a612a0a31302e302e302e302f383003380312229a011f080210041a01742206557365" +
	"723a612a0a31302e302e302e302f38300338031221a2011e0a01611002188020220473616c742a0673746f726564320673657276657212" +
	"08aa01050a01611001128f01b2018b010a030a016112021001221d0a12636f6e73756d65725f627974655f726174651100000000000000" +
	"4022230a18636f6e74726f6c6c65725f6d75746174696f6e5f72617465110000000000001040221d0a1270726f64756365725f62797465" +
	"5f7261746511000000000000f03f221d0a12726571756573745f70657263656e74616765110000000000000c40122fb2012c1a050a033a" +
	"3a3122230a18636f6e6e656374696f6e5f6372656174696f6e5f72617465110000000000001440122eba012b0a02696412090a04557365" +
	"721201611a090a045573657212016222090a04557365721201632801300238031207c201040a026964"

func TestSecurityRecordsAreFrozenAndNeedLevel3(t *testing.T) {
	if got := hex.EncodeToString(encode(t, securityRecords()...)); got != level3 {
		t.Errorf("the records now encode as %s", got)
	}
	for _, r := range securityRecords() {
		for level, accepted := range map[int16]bool{2: false, 3: true} {
			if err := meta.NewBuilder(&meta.Image{}).Replay(meta.RaiseLevel(level), r); (err == nil) != accepted {
				t.Errorf("%v at level %d: %v", r, level, err)
			}
		}
	}
}

func TestTheTextOfSecurityRecordsHasNoSecrets(t *testing.T) {
	want := []string{
		`acl resource_type=2 pattern_type=4 name="t" principal="User:a" host="10.0.0.0/8" operation=3 permission=3`,
		`remove_acl resource_type=2 pattern_type=4 name="t" principal="User:a" host="10.0.0.0/8" operation=3 permission=3`,
		`credential user="a" mechanism=2 iterations=4096`,
		`remove_credential user="a" mechanism=1`,
		`quota user={name="a"} client_id={default=true} values=["consumer_byte_rate":"2" "controller_mutation_rate":"4" ` +
			`"producer_byte_rate":"1" "request_percentage":"3.5"]`,
		`quota ip={name="::1"} values=["connection_creation_rate":"5"]`,
		`token id="id" owner={type="User" name="a"} requester={type="User" name="b"} renewers=[{type="User" name="c"}] ` +
			`issued_ms=1 expires_ms=2 max_ms=3`,
		`remove_token id="id"`,
	}
	if got, err := meta.Text(encode(t, securityRecords()...)); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v and\n%s", err, strings.Join(got, "\n"))
	}
}

var (
	aclName = rapid.SampledFrom([]string{"*", "a", "ab", "b"})
	anyACL  = rapid.Custom(func(t *rapid.T) meta.ACL {
		return meta.ACL{
			Resource: rapid.SampledFrom([]kmsg.ACLResourceType{2, 7}).Draw(t, "resource"),
			Pattern:  rapid.SampledFrom([]kmsg.ACLResourcePatternType{3, 4}).Draw(t, "pattern"),
			Name:     aclName.Draw(t, "name"), Principal: aclName.Draw(t, "principal"), Host: "*",
			Operation: rapid.SampledFrom([]kmsg.ACLOperation{2, 3}).Draw(t, "operation"), Permission: 3,
		}
	})
)

// A model holds what an image should, as text by key.
type model map[string]string

func (m model) put(key, value any, keep bool, set, remove *record.Record) *record.Record {
	if delete(m, fmt.Sprintf("%#v", key)); !keep {
		return remove
	}
	m[fmt.Sprintf("%#v", key)] = fmt.Sprint(value)
	return set
}

func (m model) drawChange(t *rapid.T) *record.Record {
	name, number := aclName.Draw(t, "name"), rapid.IntRange(0, 2).Draw(t, "number")
	switch rapid.IntRange(0, 3).Draw(t, "kind") {
	case 0:
		acl := anyACL.Draw(t, "acl")
		return m.put(acl, acl, number > 0, meta.AddACL(acl), meta.RemoveACL(acl))
	case 1:
		c := meta.Credential{User: name, Mechanism: meta.Mechanism(rapid.IntRange(1, 2).Draw(t, "mechanism"))}
		c.Salt = make([]byte, number)
		return m.put([]any{name, c.Mechanism}, c, number > 0, meta.SetCredential(c), meta.RemoveCredential(name, c.Mechanism))
	case 2:
		part := rapid.SampledFrom([]meta.QuotaName{{}, {Kind: meta.Default}, meta.Named(name)})
		q := meta.Quota{Entity: meta.QuotaEntity{User: part.Draw(t, "user"), ClientID: part.Draw(t, "client")}}
		q.Values[number] = float64(number)
		return m.put(q.Entity, q, number > 0, meta.SetQuota(q), meta.SetQuota(q))
	}
	token := meta.Token{ID: name, Owner: auth.User(name), Renewers: slices.Repeat([]auth.Principal{auth.User("r")}, number)}
	return m.put(name, token, number > 0, meta.SetToken(token), meta.RemoveToken(name))
}

func contents(image *meta.Image) (items []string) {
	for _, list := range []any{
		slices.Collect(image.ACLs()), slices.Collect(image.Credentials()),
		slices.Collect(image.Quotas()), slices.Collect(image.Tokens()),
	} {
		for _, item := range reflect.ValueOf(list).Seq2() {
			items = append(items, fmt.Sprint(item))
		}
	}
	slices.Sort(items)
	return items
}

func summary(m *meta.Image) string {
	return fmt.Sprint(contents(m), m.ACLsVersion(), m.QuotasVersion(), m.HasQuotas(),
		m.ACLUsage(), m.CredentialUsage(), m.QuotaUsage(), m.TokenUsage())
}

func TestSecuritySurvivesSnapshotsAndLeavesEarlierImagesAlone(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		image, want := replay(t, &meta.Image{}, encode(t, meta.RaiseLevel(3))).Image, model{}
		for range rapid.IntRange(1, 40).Draw(t, "length") {
			before := summary(image)
			next := replay(t, image, encode(t, want.drawChange(t))).Image
			if summary(image) != before {
				t.Fatal("replay changed an earlier image")
			}
			if slices.Equal(slices.Collect(image.ACLs()), slices.Collect(next.ACLs())) !=
				(image.ACLsVersion() == next.ACLsVersion()) ||
				slices.Equal(slices.Collect(image.Quotas()), slices.Collect(next.Quotas())) !=
					(image.QuotasVersion() == next.QuotasVersion()) {
				t.Fatalf("the versions do not follow the change from\n%s\nto\n%s", before, summary(next))
			}
			image = next
		}
		if got := contents(image); !slices.Equal(got, slices.Sorted(maps.Values(want))) {
			t.Fatalf("got %v, want %v", got, want)
		}
		restored := replay(t, &meta.Image{}, snapshot(t, image)).Image
		if summary(restored) != summary(image) || !bytes.Equal(snapshot(t, restored), snapshot(t, image)) {
			t.Fatalf("%s\nis restored as\n%s", summary(image), summary(restored))
		}
	})
}

func selects(f meta.ACLFilter, acl meta.ACL) bool {
	const anything, match, prefixed = 1, 2, 4
	named := f.Name == nil || *f.Name == acl.Name
	if f.Name != nil && f.Pattern == match && acl.Pattern == prefixed {
		named = strings.HasPrefix(*f.Name, acl.Name)
	} else if f.Pattern == match {
		named = named || acl.Name == "*"
	}
	return named && (f.Resource == anything || f.Resource == acl.Resource) &&
		(f.Pattern <= match || f.Pattern == acl.Pattern) && (f.Principal == nil || *f.Principal == acl.Principal) &&
		(f.Operation == anything || f.Operation == acl.Operation) && f.Permission != kmsg.ACLPermissionTypeDeny
}

func TestFiltersFindWhatAScanWould(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		records := []*record.Record{meta.RaiseLevel(3)}
		for _, acl := range rapid.SliceOfN(anyACL, 20, 60).Draw(t, "acls") {
			records = append(records, meta.AddACL(acl))
		}
		image := replay(t, &meta.Image{}, encode(t, records...)).Image
		for range 10 {
			f := meta.ACLFilter{
				Resource: rapid.SampledFrom([]kmsg.ACLResourceType{1, 2, 7}).Draw(t, "resource"),
				Pattern:  kmsg.ACLResourcePatternType(rapid.IntRange(1, 4).Draw(t, "pattern")),
				Name:     rapid.Ptr(aclName, true).Draw(t, "name"), Principal: rapid.Ptr(aclName, true).Draw(t, "principal"),
				Operation:  kmsg.ACLOperation(rapid.IntRange(1, 3).Draw(t, "operation")),
				Permission: kmsg.ACLPermissionType(rapid.IntRange(1, 3).Draw(t, "permission")),
			}
			want := slices.DeleteFunc(slices.Collect(image.ACLs()), func(acl meta.ACL) bool { return !selects(f, acl) })
			if got, _ := image.FindACLs(f); !slices.Equal(got, want) {
				t.Fatalf("got %v, want %v", got, want)
			}
		}
	})
}

// The salt and the password are those of the example in RFC 7677.
const (
	exampleSalt  = "W22ZaJ0SNY7soEsUEjb6gQ=="
	exampleUsers = `SCRAM-SHA-256=[name=user,password=pencil,salt=` + exampleSalt + `] ` +
		`SCRAM-SHA-256=[name="user",salt="` + exampleSalt + `",saltedpassword="xKSVEDI6tPlSysH6mUQZOeeOp01r6B3fcJbodRPcYV0="]` +
		"\n" + `SCRAM-SHA-512=[name=b,password="x,y] =z",iterations=8192]`
)

func TestCredentialsAreReadAsKafkaStorageTakesThem(t *testing.T) {
	users, err := meta.ParseCredentials(exampleUsers)
	if err != nil || len(users) != 3 || !reflect.DeepEqual(users[0], users[1]) {
		t.Fatalf("got %v, %v", users, err)
	}
	if got := base64.StdEncoding.EncodeToString(users[0].StoredKey); got != "WG5d8oPm3OtcPnkdi4Uo7BkeZkBFzpcXkuLmtbsT4qY=" {
		t.Errorf("the stored key is %s", got)
	}
	salted, err := meta.ScramSHA512.Salt("x,y] =z", users[2].Salt, 8192)
	if err != nil || len(users[2].Salt) < 16 || !reflect.DeepEqual(users[2], users[2].WithKeys(salted)) {
		t.Errorf("the quoted password gives %v (%v)", users[2], err)
	}
	long := "SCRAM-SHA-256=[password=hunter2,name=" + strings.Repeat("a", 1<<15) + "]"
	for text, want := range map[string]string{
		long:                                                      "the limit is 32767",
		"SCRAM-SHA-1=[name=a,password=hunter2]":                   "want SCRAM-SHA-256",
		"SCRAM-SHA-256=[name=a,password=hunter2":                  "want SCRAM-SHA-256",
		"SCRAM-SHA-256=[name=a,password=x,hunter2]":               "quote a value",
		"SCRAM-SHA-256=[password=hunter2]":                        "name is empty",
		"SCRAM-SHA-256=[name=a,saltedpassword=hunter2]":           "both salt and",
		"SCRAM-SHA-256=[name=a,salt=AA==,saltedpassword=hunter2]": "not base64",
		"SCRAM-SHA-256=[name=a,password=hunter2,iterations=1]":    "4096 to 16384",
	} {
		_, err := meta.ParseCredentials(text)
		if got := fmt.Sprint(err); !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func FuzzParseCredentials(f *testing.F) {
	f.Add(exampleUsers)
	f.Fuzz(func(t *testing.T, text string) {
		users, _ := meta.ParseCredentials(text)
		for _, user := range users {
			if err := user.Check(); err != nil || len(user.StoredKey) != user.Mechanism.Hash().Size() {
				t.Fatalf("got %v: %v", user, err)
			}
			encode(t, meta.SetCredential(user))
		}
	})
}
