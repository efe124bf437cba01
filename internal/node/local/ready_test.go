package local

import (
	"context"
	"errors"
	"testing"
)

var errBehind = errors.New("behind")

type neverReady chan error

func (neverReady) Ready() error           { return errBehind }
func (n neverReady) Failed() <-chan error { return n }

func TestTheWaitForReadinessEndsWithTheNodeOrTheContext(t *testing.T) {
	node, failure := make(neverReady, 1), errors.New("every log directory is offline")
	node <- failure
	if err := AwaitReady(t.Context(), node); !errors.Is(err, failure) {
		t.Errorf("a node that has failed gives %v", err)
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if err := AwaitReady(cancelled, node); !errors.Is(err, errBehind) || !errors.Is(err, context.Canceled) {
		t.Errorf("a wait that is given up gives %v", err)
	}
}
