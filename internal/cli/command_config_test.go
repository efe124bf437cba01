package cli_test

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/klamm-io/klamm/internal/auth/certs/certstest"
	"github.com/klamm-io/klamm/internal/cli/client"
)

func TestCommandsLogInByTheirCommandConfig(t *testing.T) {
	const module = "sasl.jaas.config=org.apache.kafka.common.security."
	authority := certstest.NewAuthority(t)
	stores := func(format string, own *certstest.Identity) (lines []string) {
		for key, value := range authority.Settings(format, own) {
			lines = append(lines, key+"="+value)
		}
		return lines
	}
	s := newShell(t, append(stores(certstest.PEM, authority.Issue("broker")),
		"listeners=SASL_SSL://127.0.0.1:0,PLAINTEXT://127.0.0.1:0", "sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256",
		"listener.name.sasl_ssl.plain."+module+`plain.PlainLoginModule required user_ann="a;b c";`,
		"klamm.first.users=SCRAM-SHA-256=[name=bob,password=secret]", "delegation.token.secret.key=signs")...)
	file := func(format, mechanism, user, password, more string) string {
		path := filepath.Join(t.TempDir(), "client.properties")
		lines := slices.Concat(stores(format, nil), []string{
			"bootstrap.servers=" + s.address, "security.protocol=SASL_SSL", "sasl.mechanism=" + mechanism,
			fmt.Sprintf("%sscram.ScramLoginModule required username=%q password=%q %s;", module, user, password, more),
		})
		if err := os.WriteFile(path, []byte(strings.Join(lines, "\r\n")), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	ann := file(certstest.JKS, "PLAIN", "ann", "a;b c", "")
	bob := file(certstest.PKCS12, "SCRAM-SHA-256", "bob", "secret", "")
	token := createToken(t, bob)
	delegate := file(certstest.PEM, "SCRAM-SHA-256", token.TokenID,
		base64.StdEncoding.EncodeToString(token.HMAC), "tokenauth=true")

	s.run("topic create orders --command-config "+ann, "")
	s.run("produce orders --command-config "+bob, "one\n")
	s.prints("consume orders --until-end --command-config "+delegate, "one\n")
	s.fails("topic list --command-config "+file(certstest.PEM, "PLAIN", "ann", "guess", ""), "", "refused the login")
	s.fails("topic list --command-config "+ann+".missing", "", "--command-config")
	s.fails("topic list --timeout 1s", "", "TLS")
}

func createToken(t *testing.T, commandConfig string) (token kadm.DelegationToken) {
	t.Helper()
	properties, err := client.LoadProperties(commandConfig, nil)
	if err != nil {
		t.Fatal(err)
	}
	cluster, err := client.Connect(t.Context(),
		client.Config{Properties: properties, Timeout: time.Minute, Warnings: t.Output()})
	if err != nil {
		t.Fatal(err)
	}
	defer cluster.Close()
	if token, err = cluster.Admin.CreateDelegationToken(t.Context(), kadm.CreateDelegationToken{}); err != nil {
		t.Fatal(err)
	}
	return token
}
