package node_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/node"
	"github.com/klamm-io/klamm/internal/node/local"
	"github.com/klamm-io/klamm/internal/node/nodetest"
)

func scramUser(name string) string {
	return "SCRAM-SHA-256=[name=" + name + ",password=" + name + "-secret]"
}

func scramLogin(name string) kgo.Opt {
	return kgo.SASL(scram.Auth{User: name, Pass: name + "-secret"}.AsSha256Mechanism())
}

// scramEverywhere makes all listeners demand SCRAM, and nodes log in as a user.
func scramEverywhere(user string) []string {
	settings := []string{
		"listener.security.protocol.map=PLAINTEXT:SASL_PLAINTEXT,CONTROLLER:SASL_PLAINTEXT",
		"inter.broker.listener.name=PLAINTEXT", "sasl.enabled.mechanisms=SCRAM-SHA-256",
		"sasl.mechanism.inter.broker.protocol=SCRAM-SHA-256", "sasl.mechanism.controller.protocol=SCRAM-SHA-256",
		"connection.failed.authentication.delay.ms=0",
	}
	for _, listener := range []string{"plaintext", "controller"} {
		settings = append(settings, fmt.Sprintf("listener.name.%s.scram-sha-256.sasl.jaas.config="+
			`org.apache.kafka.common.security.scram.ScramLoginModule required username=%q password="%[2]s-secret";`,
			listener, user))
	}
	return settings
}

func (c *cluster) logIn(address, user string) error {
	request := kmsg.NewPtrDescribeUserSCRAMCredentialsRequest()
	_, err := request.RequestWith(c.ctx, c.client(address, scramLogin(user)).SeedBrokers()[0])
	return err
}

func TestNodesThatLogInByScramFoundAClusterAndOutliveItsFirstUser(t *testing.T) {
	c := layOut(t, local.Options{
		Brokers: 3, Overrides: append(scramEverywhere("first"), "klamm.first.users="+scramUser("first")),
	})
	c.Restart(c.IDs()...)
	c.Stop(3)
	admin := kadm.NewClient(c.client(c.Address(1), scramLogin("first")))
	altered, err := admin.AlterUserSCRAMs(c.ctx, nil,
		[]kadm.UpsertSCRAM{{User: "second", Mechanism: kadm.ScramSha256, Iterations: 4096, Password: "second-secret"}})
	must(t, errors.Join(err, altered.Error()))

	// Node 3 has not heard of the user that the others now log in as, and then node 1 loses all that it had.
	c.Stop(1, 2)
	started := make(chan error)
	for _, id := range []int32{1, 2} {
		go func() { started <- c.StartWith(c.ctx, id, scramEverywhere("second")...) }()
	}
	must(t, errors.Join(<-started, <-started))
	admin = kadm.NewClient(c.client(c.Address(1), scramLogin("second")))
	altered, err = admin.AlterUserSCRAMs(c.ctx, []kadm.DeleteSCRAM{{User: "first", Mechanism: kadm.ScramSha256}}, nil)
	must(t, errors.Join(err, altered.Error()))
	must(t, c.StartWith(c.ctx, 3, scramEverywhere("second")...))
	nodetest.Eventually(t, c.Node(3).Ready)
	c.awaitLog("Remove klamm.first.users")
	c.Stop(1)
	c.wipe(1)
	must(t, c.StartWith(c.ctx, 1, scramEverywhere("second")...))
	nodetest.Eventually(t, c.Node(1).Ready)
	for _, id := range c.IDs() {
		for _, address := range []string{c.Address(id), c.ControllerAddress(id)} {
			must(t, c.logIn(address, "second"))
			if err := c.logIn(address, "first"); !errors.Is(err, kerr.SaslAuthenticationFailed) {
				t.Errorf("the deleted user's login at %s of node %d: %v", address, id, err)
			}
		}
	}
}

func TestABlankControllerThatHasMovedOnFromItsFirstUsersRefusesThem(t *testing.T) {
	c := layOut(t, local.Options{
		Brokers: 3, Overrides: append(scramEverywhere("second"), "klamm.first.users="+scramUser("first")),
	})
	defer c.startInVain(1)()
	if err := c.logIn(c.ControllerAddress(1), "first"); !errors.Is(err, kerr.SaslAuthenticationFailed) {
		t.Errorf("the login of a first user: %v", err)
	}
}

func TestFormatKeepsFirstUsersUntilTheClusterHasThem(t *testing.T) {
	c := layOut(t, local.Options{Brokers: 1, Overrides: append(scramEverywhere("a"), "klamm.first.users="+scramUser("b"))})
	users, err := meta.ParseCredentials("SCRAM-SHA-256=[name=a,password=a-secret,salt=AAAA]")
	must(t, err)
	options := node.FormatOptions{Settings: c.settings(1), Files: disk.OS{}, FirstUsers: users, FirstLevel: 2}
	options.Settings.ClusterID = "ours"
	_, err = node.Format(options)
	contains(t, fmt.Sprint(err), "first users need klamm.version 3")
	options.FirstLevel = 0
	_, err = node.Format(options)
	must(t, err)
	path := filepath.Join(c.Dir(1), "metadata", "first-users")
	stored, err := os.ReadFile(path)
	must(t, err)
	const frozen = "klamm first-users v1 crc32=7b8fc0e1\n" +
		`{"credentials":[{"User":"a","Mechanism":1,"Iterations":4096,"Salt":"AAAA",` +
		`"StoredKey":"hWXYKTRs22CB3AxWjH6bfrq5x5Mujimp1pULJC+En04=",` +
		`"ServerKey":"X7rkya2mEXMdaflVWbohH/SKGs/go6s9pPgzE7VaV1k="}]}` + "\n"
	if string(stored) != frozen {
		t.Errorf("the file is now %q", stored)
	}

	c.Restart(1)
	must(t, errors.Join(c.logIn(c.Address(1), "a"), c.logIn(c.Address(1), "b")))
	deletions := []kadm.DeleteSCRAM{{User: "a", Mechanism: kadm.ScramSha256}, {User: "b", Mechanism: kadm.ScramSha256}}
	altered, err := kadm.NewClient(c.client(c.Address(1), scramLogin("a"))).AlterUserSCRAMs(c.ctx, deletions, nil)
	must(t, errors.Join(err, altered.Error()))
	c.Stop(1)
	c.Restart(1)
	c.Stop(1)
	if again, err := node.Format(options); err != nil || again.KeptUsers {
		t.Errorf("formatting again: %+v, %v", again, err)
	}
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the file is still there: %v", err)
	}
	c.Restart(1)
	logins := []error{c.logIn(c.Address(1), "a"), c.logIn(c.Address(1), "b"), c.logIn(c.ControllerAddress(1), "b")}
	if slices.ContainsFunc(logins, func(err error) bool { return !errors.Is(err, kerr.SaslAuthenticationFailed) }) {
		t.Errorf("the logins of deleted users: %v", logins)
	}
}
