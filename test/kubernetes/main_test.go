// Package kubernetes installs the Helm chart into a real control plane, and runs its pods as processes. Stand-ins take
// the place of the kubelet, the volume provisioner, cert-manager, DNS and a Gateway.
package kubernetes

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"testing"

	"github.com/klamm-io/klamm/test/internal/broker"
)

const chart = "../../deploy/helm/klamm"

// TestMain runs the suite again in namespaces of its own, whose only ways out are loopback and a bridge for pods.
func TestMain(m *testing.M) {
	const marker = "KLAMM_TEST_ISOLATED"
	if os.Getenv(marker) != "" {
		os.Exit(m.Run())
	}
	setup := fmt.Sprintf(`ip link set lo up && ip link add pods type bridge && ip address add %[1]s/24 dev pods &&
		ip link set pods address %[2]s up && resolver=$(mktemp) && printf '%[3]s' >"$resolver" &&
		mount --bind "$resolver" /etc/resolv.conf && rm "$resolver"`, bridge, hardwareAddress(bridge), resolverFile)
	args := broker.Isolated("-mn", setup, os.Args...).Args
	path, err := exec.LookPath(args[0])
	if err == nil {
		err = syscall.Exec(path, args, slices.Concat(os.Environ(), []string{marker + "=1"}))
	}
	fmt.Fprintln(os.Stderr, "entering namespaces:", err)
	os.Exit(1)
}
