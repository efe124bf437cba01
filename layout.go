package klamm

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/klamm-io/klamm/internal/node/local"
)

// maxBrokers leaves room for the controller.
const maxBrokers = local.MaxNodes - 1

// placing is the settings that differ from node to node, or that name other nodes.
var placing = []string{
	"node.id", "broker.id", "process.roles", "listeners", "advertised.listeners", "klamm.http.listener",
	"controller.listener.names", "controller.quorum.voters", "controller.quorum.bootstrap.servers",
	"log.dir", "log.dirs", "metadata.log.dir",
}

// layout checks the options, and turns them into those of a local cluster.
func (o Options) layout() (local.Options, error) {
	layout := local.Options{
		Brokers: cmp.Or(o.Brokers, 1), Dir: o.Dir, NoHTTP: true, Strict: true,
		Log: &serialWriter{to: cmp.Or(o.Log, io.Discard)},
	}
	if layout.Brokers < 1 || layout.Brokers > maxBrokers {
		return layout, fmt.Errorf("a cluster has 1 to %d brokers, not %d", maxBrokers, o.Brokers)
	}
	if layout.Brokers > 1 {
		layout.Controllers = 1
	}
	layout.Overrides = append(local.Defaults(layout.Brokers),
		"group.initial.rebalance.delay.ms=0", "group.streams.initial.rebalance.delay.ms=0")
	for _, key := range slices.Sorted(maps.Keys(o.Settings)) {
		if slices.Contains(placing, strings.ToLower(strings.TrimSpace(key))) {
			return layout, fmt.Errorf("setting %q is chosen for each node, and cannot be given", key)
		}
		if strings.Contains(key, "=") {
			return layout, fmt.Errorf("setting %q: a key holds no value", key)
		}
		layout.Overrides = append(layout.Overrides, key+"="+o.Settings[key])
	}
	return layout, nil
}

// serialWriter lets nodes share a writer that is not safe for that, such as a bytes.Buffer.
type serialWriter struct {
	mu sync.Mutex
	to io.Writer
}

func (w *serialWriter) Write(line []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.to.Write(line)
}
