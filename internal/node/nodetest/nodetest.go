// Package nodetest starts real nodes for tests, on free loopback ports.
package nodetest

import (
	"cmp"
	"os"
	"testing"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/node"
	"github.com/klamm-io/klamm/internal/web/profiles"
)

// Node is a node that stops with its test.
type Node struct {
	*node.Node
	// Address is the first listener's host and port.
	Address string
}

// Start starts a node in a temporary directory. Overrides are "key=value".
func Start(t testing.TB, overrides ...string) *Node {
	t.Helper()
	return StartOn(t, disk.OS{}, append([]string{"log.dirs=" + t.TempDir()}, overrides...)...)
}

// StartOn starts a node on a file system of the test's own.
func StartOn(t testing.TB, files disk.FS, overrides ...string) *Node {
	t.Helper()
	started, err := Try(t, files, overrides...)
	if err != nil {
		t.Fatalf("starting a node: %v", err)
	}
	return started
}

// loops is the setting of the event loops, which make's LOOPS overrides.
func loops(usual string) string {
	return "klamm.event.loops=" + cmp.Or(os.Getenv("KLAMM_TEST_LOOPS"), usual)
}

// Try is StartOn for a start that may fail. It runs several event loops, whatever the number of cores.
func Try(t testing.TB, files disk.FS, overrides ...string) (*Node, error) {
	t.Helper()
	defaults := []string{"listeners=PLAINTEXT://127.0.0.1:0", "klamm.http.listener=", loops("3"), "log.dirs=/data"}
	settings, err := config.Load(config.Input{Overrides: append(defaults, overrides...)})
	if err != nil {
		return nil, err
	}
	started, err := node.Start(t.Context(), node.Options{Settings: settings, Files: files, Log: t.Output(), Profiles: profiles.Serve})
	if err != nil {
		return nil, err
	}
	t.Cleanup(func() {
		if err := started.Close(); err != nil {
			t.Logf("stopping the node: %v", err)
		}
	})
	return &Node{Node: started, Address: started.Listeners()[0].Bound}, nil
}
