package outside_test

import (
	"errors"
	"fmt"
	"net"
	"strconv"
	"syscall"
	"testing"

	"github.com/klamm-io/klamm/test/internal/broker"
	"github.com/twmb/franz-go/pkg/kadm"
)

const (
	// Every new group would otherwise wait three seconds for more members.
	noRebalanceDelay = "group.initial.rebalance.delay.ms=0"
	// The suites log in without TLS.
	plaintextSecrets = "klamm.sasl.allow.plaintext.secrets=true"
	scramModule      = "org.apache.kafka.common.security.scram.ScramLoginModule required;"
)

// requireFree keeps a suite with fixed ports from another program, such as a broker whose topics it would delete.
func requireFree(t *testing.T, ports ...int) {
	t.Helper()
	for _, port := range ports {
		broker.Must(t, checkFree(port))
	}
}

// checkFree tries both addresses that localhost may stand for. A machine need not have the second.
func checkFree(port int) error {
	for _, host := range []string{"127.0.0.1", "::1"} {
		listener, err := net.Listen("tcp", net.JoinHostPort(host, strconv.Itoa(port)))
		if errors.Is(err, syscall.EADDRINUSE) {
			return fmt.Errorf("the suite connects to localhost:%d, which another program has taken: stop that first", port)
		}
		if err == nil {
			if err := listener.Close(); err != nil {
				return err
			}
		}
	}
	return nil
}

// addSCRAMUser returns once the node knows the password.
func addSCRAMUser(t *testing.T, node *broker.Node, user string, mechanism kadm.ScramMechanism, password string) {
	admin := broker.Admin(t, node.Address)
	altered, err := admin.AlterUserSCRAMs(broker.Context(t), nil,
		[]kadm.UpsertSCRAM{{User: user, Mechanism: mechanism, Iterations: 4096, Password: password}})
	broker.Must(t, errors.Join(err, altered.Error()))
	broker.Await(t, "the password of "+user, func() bool {
		described, err := admin.DescribeUserSCRAMs(broker.Context(t), user)
		broker.Must(t, err)
		for _, credential := range described[user].CredInfos {
			if credential.Mechanism == mechanism {
				return true
			}
		}
		return false
	})
}
