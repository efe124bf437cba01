package cli_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/internal/node/nodetest"
)

// A securedShell's node takes SCRAM logins and enforces ACLs. Its first user, root, may do everything.
type securedShell struct {
	shell
	asRoot string
}

func newSecuredShell(t *testing.T, settings ...string) securedShell {
	t.Parallel()
	return startSecuredShell(t, settings...)
}

func startSecuredShell(t *testing.T, settings ...string) securedShell {
	node := nodetest.Start(t, append([]string{
		"listeners=SASL_PLAINTEXT://127.0.0.1:0,PLAINTEXT://127.0.0.1:0",
		"sasl.enabled.mechanisms=SCRAM-SHA-256,SCRAM-SHA-512", "connection.failed.authentication.delay.ms=1",
		"authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer", "super.users=User:root",
		"klamm.first.users=SCRAM-SHA-256=[name=root,password=secret]", "offsets.topic.num.partitions=1",
	}, settings...)...)
	s := securedShell{shell: shell{t, node.Address}}
	s.asRoot = s.as("root", "secret", 256)
	return s
}

// as returns the flag that logs a command in.
func (s securedShell) as(user, password string, bits int) string {
	return s.loggingIn(fmt.Sprintf("username=%q password=%q", user, password), bits)
}

func (s securedShell) loggingIn(options string, bits int) string {
	path := filepath.Join(s.TempDir(), "client.properties")
	text := fmt.Sprintf("security.protocol=SASL_PLAINTEXT\nsasl.mechanism=SCRAM-SHA-%d\nsasl.jaas.config="+
		"org.apache.kafka.common.security.scram.ScramLoginModule required %s;", bits, options)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		s.Fatal(err)
	}
	return " --command-config " + path
}

func (s securedShell) newUser(name string) (flag string) {
	s.run("user set "+name+s.asRoot, "secret")
	return s.as(name, "secret", 512)
}

// shows runs a command as root, and compares the lines below its heading, with one space between cells.
func (s securedShell) shows(line string, want ...string) {
	s.Helper()
	_, rows, _ := strings.Cut(s.run(line+s.asRoot, ""), "\n")
	if got := regexp.MustCompile(` +`).ReplaceAllString(strings.TrimSpace(rows), " "); got != strings.Join(want, "\n") {
		s.Errorf("%s printed\n%s\nwant\n%s", line, got, strings.Join(want, "\n"))
	}
}

func TestAUserLogsInByItsLatestPasswordUntilItIsDeleted(t *testing.T) {
	s := newSecuredShell(t)
	s.run("user set ann"+s.asRoot, "old")
	if got := s.run("user set ann --iterations 5000"+s.asRoot, "\uFEFF new one\r\n"); got != "NAME  STATUS\nann   set\n" {
		t.Errorf("set printed %q", got)
	}
	for _, bits := range []int{256, 512} {
		s.run("topic list"+s.as("ann", " new one", bits), "")
		s.fails("topic list"+s.as("ann", "old", bits), "", "refused the login")
	}
	s.run("user set ann --iterations 5000"+s.asRoot, "\xff\xfep\x00w\x00") // UTF-16, as PowerShell writes it
	s.run("topic list"+s.as("ann", "pw", 512), "")
	s.run(`user set "\x1b[2J"`+s.asRoot, "secret")
	s.shows("user list", `"\x1b[2J" SCRAM-SHA-256 4096`, `"\x1b[2J" SCRAM-SHA-512 4096`,
		"ann SCRAM-SHA-256 5000", "ann SCRAM-SHA-512 5000", "root SCRAM-SHA-256 4096")

	s.shows(`user delete ann gone "\x1b[2J" --if-exists`, `"\x1b[2J" deleted`, "ann deleted", "gone absent")
	s.fails("user delete ann"+s.asRoot, "", `user "ann" does not exist`)
	s.prints("user list --json"+s.asRoot, `[{"name":"root","iterations":{"SCRAM-SHA-256":4096}}]`+"\n")
	s.shows("user delete root", "root deleted")
}

func TestShorthandsGiveJustWhatClientsNeed(t *testing.T) {
	s := newSecuredShell(t)
	shop, billing := s.newUser("shop"), s.newUser("billing")
	s.run("topic create eu.orders"+s.asRoot, "")
	s.shows("acl add --principal User:shop --producer --topic eu. --transactional-id shop- --prefixed",
		"User:shop topic prefixed eu. allow create *", "User:shop topic prefixed eu. allow describe *",
		"User:shop topic prefixed eu. allow write *",
		"User:shop transactional-id prefixed shop- allow describe *", "User:shop transactional-id prefixed shop- allow write *")
	s.shows("acl add --principal User:billing --consumer -t eu.orders -g billing --host 127.0.0.0/8",
		"User:billing group literal billing allow read 127.0.0.0/8",
		"User:billing topic literal eu.orders allow describe 127.0.0.0/8",
		"User:billing topic literal eu.orders allow read 127.0.0.0/8")
	s.run("produce eu.orders"+shop, "one\n")
	s.prints("consume eu.orders --group billing --until-end"+billing, "one\n")
	s.fails("produce eu.orders"+billing, "two\n", "AUTHORIZATION_FAILED")

	s.run("acl add --principal User:* --operation write --topic * --deny"+s.asRoot, "")
	s.fails("produce eu.orders"+shop, "two\n", "AUTHORIZATION_FAILED")

	for line, right := range map[string]string{
		"acl list": "Describe", "acl add --principal User:shop --cluster -o all": "Alter", "acl remove --cluster": "Alter",
		"user list": "Describe", "user set root": "Alter", "user delete root": "Alter",
		"quota list": "DescribeConfigs", "quota set --user shop --produce none": "AlterConfigs",
	} {
		s.fails(line+shop, "mine", "needs "+right+" on the cluster")
	}
}

func TestRemovalTakesOnlyWhatItsFlagsNameAndShowsIt(t *testing.T) {
	s := newSecuredShell(t)
	for _, flags := range []string{
		"--principal User:ann --principal User:bob -t logs -o read", "--principal User:ann -t logs -o write --deny",
		"--principal User:ann -t logs -o alter --prefixed", "--principal User:* -t * -o describe",
		`--principal User:ann --cluster -g "a\tb" -o DescribeConfigs --host ::1`,
	} {
		s.run("acl add "+flags+s.asRoot, "")
	}
	const (
		everyone, denial = "User:* topic literal * allow describe *", "User:ann topic literal logs deny write *"
		ann, bob         = "User:ann topic literal logs allow read *", "User:bob topic literal logs allow read *"
		prefix           = "User:ann topic prefixed logs allow alter *"
	)
	s.shows("acl list -t logs2", everyone, prefix)
	s.shows("acl list --principal User:bob", everyone, bob)

	s.shows("acl remove -t logs --dry-run", ann, bob, "This was a dry run; nothing was changed.")
	s.shows("acl remove -t logs", ann, bob)
	s.fails("acl remove -t logs"+s.asRoot, "", "no ACL fits")
	s.shows("acl remove --principal User:ann --host 10.0.0.1 --if-exists")
	s.shows("acl remove --principal User:ann -o read --if-exists")
	s.shows("acl remove --principal User:ann --prefixed", prefix)
	s.shows("acl remove --principal User:ann", "User:ann cluster literal kafka-cluster allow describe-configs ::1",
		`User:ann group literal "a\tb" allow describe-configs ::1`)
	s.shows("acl remove --principal User:* -t *", everyone)
	s.shows("acl list", denial)
	s.prints("acl remove -t logs --deny --json"+s.asRoot, `[{"principal":"User:ann","host":"*","permission":"deny",`+
		`"operation":"write","resource":"topic","pattern":"literal","name":"logs"}]`+"\n")
	s.prints("acl list --json"+s.asRoot, "[]\n")
}

func TestQuotasAreSetListedAndDeletedByEntity(t *testing.T) {
	s := newSecuredShell(t)
	s.shows("quota set --user shop --produce 10MiB --fetch 1500kB/s", "shop - - 10MiB/s 1500kB/s - - -")
	s.shows("quota set --user shop --fetch none --mutations 0.5", "shop - - 10MiB/s - - 0.5/s -")
	s.run("quota set --user shop --default-client-id --request-time 150%"+s.asRoot, "")
	s.run("quota set --client-id <default> --produce 1001"+s.asRoot, "")
	s.run("quota set --ip 10.0.0.1 --connections 20"+s.asRoot, "")
	s.shows("quota list", `- "<default>" - 1001B/s - - - -`, "- - 10.0.0.1 - - - - 20/s",
		"shop - - 10MiB/s - - 0.5/s -", "shop <default> - - - 150% - -")

	s.shows("quota delete --user shop", "shop - - 10MiB/s - - 0.5/s -")
	s.fails("quota delete --user shop"+s.asRoot, "", "no quota is set")
	s.shows("quota delete --default-client-id --if-exists")
	s.fails("quota set --ip 1::2::3 --connections 1"+s.asRoot, "", "neither an IP address")
	s.prints("quota list --json"+s.asRoot,
		`[{"entity":{"client-id":"<default>"},"quotas":{"producer_byte_rate":1001}},`+
			`{"entity":{"ip":"10.0.0.1"},"quotas":{"connection_creation_rate":20}},`+
			`{"entity":{"client-id":null,"user":"shop"},"quotas":{"request_percentage":150}}]`+"\n")
}

func TestSecurityMistakesNameTheRemedy(t *testing.T) {
	s := newShell(t)
	const add = "acl add --principal User:ann "
	for line, remedy := range map[string]string{
		"user set ann secret":                        "on standard input",
		"user set ann --iterations 1":                "4096 to 16384",
		"acl list":                                   "authorizer.class.name",
		"acl add -t logs -o read":                    "--principal",
		"acl add --principal ann -t logs -o read":    "User:NAME",
		add + "-o read":                              "--topic",
		add + "-t logs":                              "--operation",
		add + "-t logs -o any":                       "use all, read, write",
		add + "-g billing -o write":                  "write means nothing for a group",
		add + "-t logs -g billing --producer":        "--producer goes with",
		add + "-g billing --consumer":                "need a --topic",
		add + "-t logs --producer --deny":            "--deny takes --operation",
		add + "-t logs* -o read":                     "--prefixed",
		add + "-g * -o read --prefixed":              "use * alone",
		add + "-t logs -o read --host gateway":       "an IP address",
		"acl remove":                                 "say whose",
		"acl remove --host * -o read --deny":         "say whose",
		`acl remove -t ""`:                           "empty name",
		`acl remove -t logs --principal ""`:          "empty name",
		`acl remove -t logs -o ""`:                   "--operation is",
		"quota set --produce 1MiB":                   "say whose",
		"quota set --user ann --ip ::1 --fetch 1":    "say whose",
		`quota delete --user "" --client-id a`:       "--default-user",
		"quota delete --user ann --default-user":     "none of the others",
		"quota set --user ann":                       "give a quota",
		"quota set --user User:ann --fetch 1":        "without its type",
		"quota set --user ann --connections 1":       "--ip",
		"quota set --default-user --produce 10Mb":    "such as 500kB",
		"quota set --default-ip --connections 0.5/s": "a whole number",
	} {
		s.fails(line, "secret", remedy)
	}
	for _, input := range []string{"", "\n", "ann\nsecret\n", "p\x00w\x00", strings.Repeat("x", 1<<20)} {
		s.fails("user set ann", input, "one line of 1 to 4096 bytes")
	}
}
