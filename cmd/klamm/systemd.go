package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"

	"github.com/klamm-io/klamm/internal/node/local"
)

// How often readiness is looked at until systemd has been told of it, and afterwards for the status line.
const startingInterval, servingInterval = 50 * time.Millisecond, 2 * time.Second

// A notifier tells systemd how the node is doing. Outside a unit it does nothing.
type notifier struct {
	log    io.Writer
	last   string
	warned bool
}

func (n *notifier) send(status string, states ...string) {
	// A line break would begin another assignment.
	message := strings.Join(append(states, "STATUS="+strings.ReplaceAll(status, "\n", " ")), "\n")
	if message == n.last {
		return
	}
	n.last = message
	if _, err := daemon.SdNotify(false, message); err != nil && !n.warned {
		n.warned = true
		fmt.Fprintln(n.log, "klamm: cannot notify systemd through NOTIFY_SOCKET:", err)
	}
}

// starting takes what the start waits for, or nothing.
func (n *notifier) starting(awaited string) {
	if awaited == "" {
		n.send("Starting")
	} else {
		n.send("Waiting for " + awaited)
	}
}

// attend returns when the node is to stop, with its failure if that is why. READY waits for what /readyz does, so
// that a restart is over only once the next host may be stopped.
func (n *notifier) attend(ctx context.Context, running local.Started) error {
	defer n.send("Stopping", daemon.SdNotifyStopping)
	var again <-chan time.Time
	for interval := startingInterval; ; {
		if os.Getenv("NOTIFY_SOCKET") != "" {
			if hindrance := running.Ready(); hindrance != nil {
				n.send("Not ready: " + hindrance.Error())
			} else {
				n.send("Ready", daemon.SdNotifyReady)
				interval = servingInterval
			}
			again = time.After(interval)
		}
		select {
		case <-ctx.Done():
			return nil
		case err := <-running.Failed():
			return err
		case <-again:
		}
	}
}
