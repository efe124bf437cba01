package cli_test

import (
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"pgregory.net/rapid"

	"github.com/klamm-io/klamm/internal/cli"
	"github.com/klamm-io/klamm/internal/cli/client"
	"github.com/klamm-io/klamm/internal/node/nodetest"
)

// typed runs a command line as the program does, with nothing added.
func typed(t *testing.T, words ...string) (out, errs string, code int) {
	root := &cobra.Command{Use: "klamm", SilenceErrors: true, SilenceUsage: true}
	root.AddCommand(cli.Commands()...)
	var stdout, stderr strings.Builder
	root.SetArgs(words)
	root.SetIn(strings.NewReader(""))
	root.SetOut(&stdout)
	root.SetErr(&stderr)
	code = cli.Execute(t.Context(), root)
	return stdout.String(), stderr.String(), code
}

func expect(t *testing.T, line string, wantCode int, want string) {
	t.Helper()
	if out, errs, code := typed(t, strings.Fields(line)...); code != wantCode || !strings.Contains(out+errs, want) {
		t.Errorf("%s: exit %d, want %d and %q; it printed\n%s%s", line, code, wantCode, want, out, errs)
	}
}

func unset(t *testing.T, variable string) {
	t.Setenv(variable, "") // so that it is put back
	must(0, os.Unsetenv(variable))
}

func ownHome(t *testing.T) (profiles string) {
	t.Setenv("HOME", t.TempDir())
	for _, name := range []string{"XDG_CONFIG_HOME", "KLAMM_PROFILE", "KLAMM_DETAILED_EXIT_CODES"} {
		unset(t, name)
	}
	return filepath.Join(must(os.UserConfigDir()), "klamm", "profiles")
}

func TestAProfileAppliesUnlessTheCommandNamesItsOwnCluster(t *testing.T) {
	dir, secured, open := ownHome(t), startSecuredShell(t), nodetest.Start(t).Address
	expect(t, "profile set prod", 1, "needs brokers")
	expect(t, "profile set ../prod -b "+open, 1, "cannot name a profile")
	expect(t, "profile set prod ssl.key.password=secret ssl.truststore.location=ca.pem -b "+secured.address+secured.asRoot, 0, "Saved")
	expect(t, "profile describe prod --json", 0, `"sasl.jaas.config":"[hidden]"`)
	expect(t, "profile describe prod", 0, must(filepath.Abs("ca.pem")))
	if out, _, _ := typed(t, "profile", "describe", "prod"); strings.Contains(out, "secret") {
		t.Errorf("a password is shown:\n%s", out)
	}
	if mode := must(os.Stat(filepath.Join(dir, "prod.properties"))).Mode(); mode != 0o600 {
		t.Errorf("the profile has the mode %v", mode)
	}
	expect(t, "profile set prod --delete ssl.key.password --delete ssl.truststore.location", 0, "Saved")
	expect(t, "profile set dev -b "+open, 0, "Saved")

	expect(t, "topic create in-prod --profile prod", 0, "created")
	expect(t, "profile use prod", 0, secured.address)
	expect(t, "profile list", 0, "SASL_PLAINTEXT  yes")
	expect(t, "topic list", 0, "in-prod")
	expect(t, "topic create in-dev -b "+open, 0, "created") // with prod's login this would fail
	expect(t, "topic list --profile prod"+secured.as("root", "wrong", 256), 1, "refused the login")
	t.Setenv("KLAMM_PROFILE", "dev")
	expect(t, "topic list", 0, "in-dev")
	t.Setenv("KLAMM_PROFILE", "gone")
	expect(t, "topic list", 1, `profile "gone" does not exist`)
	t.Setenv("KLAMM_PROFILE", " ")
	expect(t, "topic list", 1, "KLAMM_PROFILE is empty")
	expect(t, "topic list --profile dev", 0, "in-dev")
	unset(t, "KLAMM_PROFILE")
	expect(t, "topic list"+secured.asRoot, 1, "add --profile prod or -b")
	expect(t, "topic list --command-config "+filepath.Join(dir, "dev.properties"), 0, "in-dev")
	shell{t, open}.run("produce in-dev", "a\n")
	expect(t, "topic trim in-dev --before end --profile dev", 1, "the cluster at "+open)

	saved := "\uFEFF# by hand\r\n Bootstrap.Servers = \"" + open + "\" \r\n"
	for text, want := range map[string]string{saved: "in-dev", "bootstrap.server=" + open: "has no bootstrap.servers"} {
		if err := os.WriteFile(filepath.Join(dir, "prod.properties"), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		expect(t, "topic list", map[bool]int{false: 1}[text == saved], want)
	}
	expect(t, "profile delete prod", 0, "deleted")
	expect(t, "profile set prod -b "+open, 0, "Saved")
	expect(t, "profile list --json", 0, `"current":false}]`)
}

func TestAProfileKeepsAnyValue(t *testing.T) {
	path := filepath.Join(ownHome(t), "p.properties")
	rapid.Check(t, func(r *rapid.T) {
		value := rapid.StringOf(rapid.RuneFrom([]rune("a \\\n\r\t=:#!${}\"ué😀"))).Draw(r, "value")
		typed(t, "profile", "set", "p", "-b", "host:1", "a.password="+value)
		if got := must(client.LoadProperties(path, nil)); got["a.password"] != strings.TrimSpace(value) || len(got) != 2 {
			r.Fatalf("read back %q", got)
		}
	})
}

func TestExitCodesTellCausesApartOnlyIfAsked(t *testing.T) {
	ownHome(t)
	s := startSecuredShell(t)
	silent := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { _ = silent.Close() })
	at, asAnn := " -b "+s.address, s.newUser("ann")
	for _, c := range []struct {
		line string
		code int
		says string
	}{
		{"topic lst", 2, "did you mean list?"},
		{"topic list --loud", 2, "unknown flag"},
		{"topic describe", 2, "name a topic"},
		{"topic list --timeout 20ms -b " + silent.Addr().String(), 4, "no broker answers"},
		{"topic create orders" + at + asAnn, 5, "klamm acl add"},
		{"quota list" + at + asAnn, 5, "DescribeConfigs"},
		{"topic list" + at + s.as("ann", "wrong", 256), 5, "refused the login"},
		{"topic delete orders" + at + s.asRoot, 6, "klamm topic list"},
		{"group describe billing" + at + s.asRoot, 6, "klamm group list"},
		{"txn describe billing" + at + s.asRoot, 6, "klamm txn list"},
		{"topic create orders -r 2" + at + s.asRoot, 1, "INVALID_REPLICATION_FACTOR"},
	} {
		t.Setenv("KLAMM_DETAILED_EXIT_CODES", "")
		expect(t, c.line, 1, c.says)
		t.Setenv("KLAMM_DETAILED_EXIT_CODES", "1")
		expect(t, c.line, c.code, c.says)
	}
}

func TestCompletionOffersTheClustersNames(t *testing.T) {
	ownHome(t)
	s := shell{t, nodetest.Start(t, "offsets.topic.num.partitions=1").Address}
	s.run("topic create orders offers clicks", "")
	s.run("group seek billing --to end --topic orders", "")
	s.run("group seek b$(date) --to end --topic orders", "")
	s.run("group seek --to end --topic orders -- -bother", "")
	s.run("group seek =ls --to end --topic orders", "")
	if out, _, _ := typed(t, "__complete", "group", "describe", "-b", s.address, ""); out != "billing\n:4\n" {
		t.Errorf("offered %q", out)
	}
	expect(t, "profile set dev -b "+s.address, 0, "Saved")
	for line, want := range map[string][]string{
		"topic describe o": {"offers", "orders"}, "topic delete offers o": {"orders"}, "topic describe orders o": nil,
		"topic create o": nil, "consume orders --group b": {"billing"}, "group describe b": {"billing"},
		"acl add --topic c": {"clicks"}, "cluster can-stop 1": {"1"}, "produce orders -z s": {"snappy"},
		"topic list --profile d": {"dev"},
	} {
		out, _, _ := typed(t, slices.Insert(strings.Fields("__complete "+line), 2, "--profile=dev")...)
		if got := strings.Fields(out); !slices.Equal(got, append(want, ":4")) {
			t.Errorf("%s: offered %q, want %q", line, got, want)
		}
	}
}

func TestABrokerSettingThatDoesNotExistIsWarnedOf(t *testing.T) {
	at := nodetest.Start(t).Address
	for pair, want := range map[string]string{
		"log.retention.byts=1": "did you mean log.retention.bytes?", "retention.ms=1": "set log.retention.ms",
		"log.retention.ms=9000": "", "num.io.threads=9": "", "klamm.balance.enable=false": "",
	} {
		_, errs, code := typed(t, "cluster", "config", "-b", at, pair)
		if code != 0 || !strings.Contains(errs, want) || want == "" && errs != "" {
			t.Errorf("%s: exit %d and %q, want 0 and %q", pair, code, errs, want)
		}
	}
}

func TestProducingToAMirroredTopicNamesTheCause(t *testing.T) {
	source, s := shell{t, nodetest.Start(t).Address}, shell{t, nodetest.Start(t).Address}
	source.run("topic create orders", "")
	s.run("mirror start old --source "+source.address, "")
	s.run("mirror status old --wait 1m", "")
	s.fails("produce orders", "text\n", "klamm mirror status")
}
