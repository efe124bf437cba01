// Command producer-perf measures how fast a cluster takes records, like kafka-producer-perf-test.
package main

import (
	"os"

	"github.com/klamm-io/klamm/bench/internal/perf"
)

func main() { os.Exit(perf.Main(perf.ProducerCommand())) }
