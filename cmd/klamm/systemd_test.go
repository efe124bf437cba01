package main

import (
	"errors"
	"net"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// A scriptedNode gives each of its answers once, and fails after the last.
type scriptedNode struct {
	answers []error
	failed  chan error
}

var errBroken = errors.New("broken")

func script(answers ...error) *scriptedNode { return &scriptedNode{answers, make(chan error, 1)} }

func (n *scriptedNode) Failed() <-chan error { return n.failed }

func (n *scriptedNode) Ready() error {
	answer := n.answers[0]
	if len(n.answers) > 1 {
		n.answers = n.answers[1:]
	} else if len(n.failed) == 0 {
		n.failed <- errBroken
	}
	return answer
}

func TestSystemdHearsReadyOnlyOnceTheNodeHasCaughtUp(t *testing.T) {
	t.Chdir(t.TempDir()) // a socket's path must be short
	socket, err := net.ListenPacket("unixgram", "notify")
	must(t, err)
	defer func() { must(t, socket.Close()) }()
	t.Setenv("NOTIFY_SOCKET", "notify")

	behind := errors.New("behind\nREADY=1")
	if err := (&notifier{log: t.Output()}).attend(t.Context(), script(behind, behind, nil)); !errors.Is(err, errBroken) {
		t.Errorf("the node's failure came back as %v", err)
	}
	must(t, socket.SetReadDeadline(time.Now().Add(time.Minute)))
	for _, want := range []string{"STATUS=Not ready: behind READY=1", "READY=1\nSTATUS=Ready", "STOPPING=1\nSTATUS=Stopping"} {
		message := make([]byte, 1024)
		size, _, err := socket.ReadFrom(message)
		if must(t, err); string(message[:size]) != want {
			t.Errorf("systemd heard %q, want %q", message[:size], want)
		}
	}
}

func TestAMissingNotifySocketIsNamedOnceAndStopsNothing(t *testing.T) {
	t.Setenv("NOTIFY_SOCKET", filepath.Join(t.TempDir(), "gone"))
	var log strings.Builder
	err := (&notifier{log: &log}).attend(t.Context(), script(errors.New("behind"), nil))
	if !errors.Is(err, errBroken) || strings.Count(log.String(), "NOTIFY_SOCKET") != 1 {
		t.Errorf("it ended with %v, and logged %q", err, &log)
	}
}
