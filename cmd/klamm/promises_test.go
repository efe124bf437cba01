package main

import (
	"slices"
	"testing"

	"github.com/klamm-io/klamm/internal/promise"
)

func TestPromisedCommandsAndFlags(t *testing.T) {
	promise.Of(t, "commands").Keep(t, promise.Commands(rootCommand()))
}

// Only names are listed, so that the types behind them stay free. The tests of each command hold its shape.
func TestPromisedFieldsOfJSON(t *testing.T) {
	printed := promise.Read(t, "cmd/klamm", "internal/cli", "internal/health", "internal/balance", "internal/inspect", "internal/survey",
		"internal/mirror/command.go", "internal/config/check.go")
	promise.Of(t, "json").Keep(t, printed.Find(`json:"(\w+)`, "$1"))
}

// A ServeMux cannot list its patterns.
func TestPromisedRoutes(t *testing.T) {
	web, console := promise.Read(t, "internal/web"), promise.Read(t, "internal/web/console/console.go")
	promise.Of(t, "routes").Keep(t, slices.Concat(
		web.Find(`\.Handle\w*\("([A-Z]+ /[^"]*)"`, "$1"),
		console.Find(`"([A-Z]+) "\+Root\+"([^"]+)"`, "$1 /console/$2"),
		console.Find(`"([a-z/{$}-]+)": \w+,`, "GET /console/$1"),
	))
}
