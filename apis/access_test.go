package apis_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/node/nodetest"
)

// startWithACLs starts a node on which anyone may use whatever has no ACL.
func startWithACLs(t *testing.T) *client {
	return start(t, "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer",
		"allow.everyone.if.no.acl.found=true")
}

// deny takes one operation on a resource from everyone, and leaves them the others.
func (c *client) deny(operation kmsg.ACLOperation, on kmsg.ACLResourceType, name string) {
	c.Helper()
	denial := kmsg.CreateACLsRequestCreation{
		ResourceType: on, ResourceName: name, ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral,
		Principal: "User:*", Host: "*", Operation: operation, PermissionType: kmsg.ACLPermissionTypeDeny,
	}
	rest := denial
	rest.Operation, rest.PermissionType = kmsg.ACLOperationAll, kmsg.ACLPermissionTypeAllow
	request := &kmsg.CreateACLsRequest{Version: 3, Creations: []kmsg.CreateACLsRequestCreation{denial, rest}}
	wantCode(c, "denying", ask[*kmsg.CreateACLsResponse](c, request).Results[0].ErrorCode, nil)
}

func TestATransactionalProduceNeedsItsIDAndItsTopic(t *testing.T) {
	c := startWithACLs(t)
	open, closed, b := c.create("open", 1), c.create("closed", 1), values("a")
	c.deny(kmsg.ACLOperationWrite, kmsg.ACLResourceTypeTransactionalId, "theirs")
	c.deny(kmsg.ACLOperationWrite, kmsg.ACLResourceTypeTopic, closed.name)
	b.ProducerID, b.Transactional = 7, true
	foreignID, foreignTopic := open.produce(0, b.Bytes()), closed.produce(0, b.Bytes())
	foreignID.TransactionID, foreignTopic.TransactionID = new("theirs"), new("mine")
	c.produce(foreignID, kerr.TransactionalIDAuthorizationFailed)
	c.produce(foreignTopic, kerr.TopicAuthorizationFailed)
	equal(t, "the next offset", c.put(open, 0, values("b")), 0)
}

func TestProducesThatWaitForAnAuthorizerKeepTheirOrder(t *testing.T) {
	agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		input, _ := io.ReadAll(r.Body) // a part of it is denied or allowed just the same
		fmt.Fprintf(w, `{"result": %t}`, !strings.Contains(string(input), `"secret"`))
	}))
	defer agent.Close()
	c := start(t, "authorizer.class.name=org.openpolicyagent.kafka.OpaAuthorizer", "opa.authorizer.url="+agent.URL,
		"opa.authorizer.cache.expire.after.seconds=0")
	events, secret := c.create("events", 1), c.create("secret", 1)
	first, refused := events.produce(0, values("a").Bytes()), secret.produce(0, values("b").Bytes())
	last := events.produce(0, values("c").Bytes())
	c.send(first, refused, last)
	wantCode(t, "the first", c.produced(first).ErrorCode, nil)
	wantCode(t, "the second", c.produced(refused).ErrorCode, kerr.TopicAuthorizationFailed)
	wantCode(t, "the last", c.produced(last).ErrorCode, nil)
	equal(t, "content", c.content(events), "a c")
	wantCode(t, "fetch", c.fetch(secret.fetch(0))[0].ErrorCode, kerr.TopicAuthorizationFailed)
}

func TestTheAuditNamesARenewedTokenAndCountsAGuessAsADenial(t *testing.T) {
	path := filepath.Join(t.TempDir(), "audit")
	c := start(t, withLogins("klamm.audit.file="+path)...)
	c.logIn(asAlice)
	token := c.issueToken(time.Hour)
	for _, hmac := range [][]byte{token.HMAC, []byte("a guess")} {
		ask[kmsg.Response](c, &kmsg.RenewDelegationTokenRequest{Version: 2, HMAC: hmac})
	}
	want := regexp.MustCompile(`"changed".*"RenewDelegationToken".*"resource":"` + token.TokenID + `","detail":"done"}\n` +
		`.*"denied".*"RenewDelegationToken".*DELEGATION_TOKEN_NOT_FOUND"}\n$`)
	nodetest.Eventually(t, func() error {
		if lines, _ := os.ReadFile(path); !want.Match(lines) {
			return fmt.Errorf("the audit has %s", lines)
		}
		return nil
	})
}
