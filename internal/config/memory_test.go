package config

import (
	"math"
	"testing"
)

func TestTheDefaultBudgetFitsTheMemoryLimit(t *testing.T) {
	for _, c := range []struct {
		input Input
		want  int64
	}{
		{Input{}, 256 << 20},
		{Input{MemoryLimit: math.MaxInt64}, 256 << 20},
		{Input{MemoryLimit: 96 << 20}, 32 << 20},
		{Input{MemoryLimit: 1}, 64 << 10},
		{Input{MemoryLimit: 96 << 20, Overrides: []string{"klamm.memory.budget.bytes=100000000"}}, 100_000_000},
	} {
		settings, err := Load(c.input)
		if err != nil {
			t.Fatal(err)
		}
		if got := settings.Broker.Network.MemoryBudget; got != c.want {
			t.Errorf("%+v gives a budget of %d, want %d", c.input, got, c.want)
		}
	}
}
