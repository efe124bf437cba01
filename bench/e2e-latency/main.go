// Command e2e-latency measures the time from producer to consumer, like kafka-e2e-latency.
package main

import (
	"os"

	"github.com/klamm-io/klamm/bench/internal/perf"
)

func main() { os.Exit(perf.Main(perf.EndToEndCommand())) }
