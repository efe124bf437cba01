package main

import (
	"testing"

	"github.com/klamm-io/klamm/internal/promise"
)

func TestPromisedFlags(t *testing.T) { promise.Of(t, "operator").Keep(t, promise.Commands(command())) }
