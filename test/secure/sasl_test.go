package secure_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/test/internal/broker"
	"github.com/klamm-io/klamm/test/internal/jvm"
)

// startWithPasswords starts a broker that knows alice by PLAIN, and as yet no user of SCRAM.
func startWithPasswords(t *testing.T, overrides ...string) *secured {
	t.Helper()
	return startSecured(t, "SASL_SSL", append([]string{
		"sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512", "delegation.token.secret.key=token-key",
		"listener.name.client.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required " +
			`user_alice="alice-secret";`,
	}, overrides...)...)
}

// byPassword is the properties file of a user. The options are those of the login module.
func (s *secured) byPassword(mechanism, user, password string, options ...string) string {
	return s.properties("sasl.mechanism="+mechanism, broker.PasswordLogin(mechanism, user, password, options...))
}

func (s *secured) kcatByPassword(line, mechanism, user, password string) broker.Command {
	return s.kcat(line, "sasl.mechanism="+mechanism, "sasl.username="+user, "sasl.password="+password)
}

// The columns of kafka-delegation-tokens begin with the id, the HMAC and the owner.
var tokenRow = regexp.MustCompile(`(?m)^([\w-]{22})\s+(\S{88})\s+User:alice\s`)

func TestUsersAndTokensFromKafkasToolsLogIn(t *testing.T) {
	s := startWithPasswords(t)
	tools := jvm.StartTools(t, s.Address)
	asAlice := " --command-config " + s.byPassword("PLAIN", "alice", "alice-secret")
	user := func(name, line string) string {
		t.Helper()
		return tools.Ask("configs", "--entity-type users --entity-name "+name+" "+line+asAlice)
	}
	const carol = "CN=carol,O=shop"
	user(carol, "--alter --add-config SCRAM-SHA-256=[iterations=8192,password=carol-256]")
	user(carol, "--alter --add-config SCRAM-SHA-512=[password=carol-512]")
	broker.Contains(t, user(carol, "--describe"), "SCRAM-SHA-256=iterations=8192", "SCRAM-SHA-512=iterations=4096")
	user("dave", "--alter --add-config SCRAM-SHA-256=[password=dave-256]")
	user("dave", "--alter --add-config SCRAM-SHA-512=[password=dave-512]")
	user("dave", "--alter --delete-config SCRAM-SHA-256")
	described := user("dave", "--describe")
	if strings.Contains(described, "256") || !strings.Contains(described, "SCRAM-SHA-512") {
		t.Errorf("after a deletion, dave is:\n%s", described)
	}

	token := func(line string) string { t.Helper(); return tools.Ask("delegation-tokens", line+asAlice) }
	create := func() (id, hmac string) {
		t.Helper()
		printed := token("--create --max-life-time-period -1 --renewer-principal User:dave")
		row := tokenRow.FindStringSubmatch(printed)
		if row == nil {
			t.Fatalf("no token in:\n%s", printed)
		}
		return row[1], row[2]
	}
	id, hmac := create()
	endedID, endedHMAC := create()
	asDave := " --command-config " + s.byPassword("SCRAM-SHA-512", "dave", "dave-512")
	renewed := tools.Ask("delegation-tokens", "--renew --renew-time-period 3600000 --hmac "+hmac+asDave)
	broker.Contains(t, renewed, "Completed renew")
	broker.Contains(t, token("--expire --expiry-time-period -1 --hmac "+endedHMAC), "Completed expire")
	broker.Contains(t, token("--describe --owner-principal User:alice"), "Total number of tokens : 1", id, hmac)

	const invalid, byToken = "invalid credentials with SASL mechanism SCRAM-SHA-256", `tokenauth="true"`
	checkVisits(t, []visit{
		{"PLAIN", s.byPassword("PLAIN", "alice", "alice-secret"), "ok"},
		{"SCRAM-SHA-256", s.byPassword("SCRAM-SHA-256", carol, "carol-256"), "ok"},
		{"SCRAM-SHA-512", s.byPassword("SCRAM-SHA-512", carol, "carol-512"), "ok"},
		{"a token by SCRAM-SHA-256", s.byPassword("SCRAM-SHA-256", id, hmac, byToken), "ok"},
		{"a token by SCRAM-SHA-512", s.byPassword("SCRAM-SHA-512", id, hmac, byToken), "ok"},
		{"a wrong PLAIN password", s.byPassword("PLAIN", "alice", "wrong"), "Invalid username or password"},
		{"a wrong SCRAM password", s.byPassword("SCRAM-SHA-256", carol, "carol-512"), invalid},
		{"a deleted credential", s.byPassword("SCRAM-SHA-256", "dave", "dave-256"), invalid},
		{"an expired token", s.byPassword("SCRAM-SHA-256", endedID, endedHMAC, byToken), invalid},
	})
}

func TestJavaLogsInAgainWhileItProduces(t *testing.T) {
	web := broker.FreeAddress(t)
	s := startWithPasswords(t, "connections.max.reauth.ms=2000", "klamm.first.users=SCRAM-SHA-512=[name=bob,password=bob-512]",
		"klamm.http.listener="+web, "klamm.http.metrics.open=true")
	none := func(metric string) bool {
		response, err := http.Get("http://" + web + "/metrics")
		broker.Must(t, err)
		page, err := io.ReadAll(response.Body)
		broker.Must(t, errors.Join(err, response.Body.Close()))
		broker.Contains(t, string(page), metric)
		return strings.Contains(string(page), metric+`{listener="CLIENT"} 0`)
	}
	reader, writer, err := os.Pipe()
	broker.Must(t, err)
	command := jvm.Kafka(t, "console-producer", "--topic steady --bootstrap-server "+s.Address,
		"--command-config", s.byPassword("SCRAM-SHA-512", "bob", "bob-512"))
	command.Input = reader
	producer := command.Start(t)
	broker.Must(t, reader.Close())
	var sent strings.Builder
	send := func() {
		_, err := fmt.Fprintln(io.MultiWriter(writer, &sent), sent.Len())
		broker.Must(t, err)
	}
	broker.Await(t, "a second login", func() bool { send(); return !none("successful_reauthentication_total") })
	send()
	broker.Must(t, writer.Close())
	if code := producer.Wait(); code != 0 || !none("failed_reauthentication_total") {
		t.Fatalf("the producer ended with %d, or a login failed:\n%s", code, producer.Stderr())
	}
	if got := s.kcatByPassword("-C -e -t steady", "PLAIN", "alice", "alice-secret").Run(t); got != sent.String() {
		t.Errorf("read %q, want %q", got, sent.String())
	}
}

// Debian's librdkafka is one of those that repeat their nonce. None of them can log in by a delegation token.
func TestLibrdkafkaLogsInByEachPassword(t *testing.T) {
	s := startWithPasswords(t,
		"klamm.first.users=SCRAM-SHA-256=[name=alice,password=alice-secret] "+
			"SCRAM-SHA-512=[name=alice,password=alice-secret]")
	for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"} {
		produce := s.kcatByPassword("-P -t "+mechanism, mechanism, "alice", "alice-secret")
		produce.Stdin = "by " + mechanism + "\n"
		produce.Run(t)
		broker.Contains(t, s.kcatByPassword("-C -c 1 -t "+mechanism, mechanism, "alice", "alice-secret").Run(t), produce.Stdin)

		refused := s.kcatByPassword("-C -t "+mechanism, mechanism, "alice", "wrong").Start(t)
		refused.AwaitOutput("SASL authentication error: Authentication failed")
	}
}
