// Command consumer-perf measures how fast a cluster serves records, like kafka-consumer-perf-test.
package main

import (
	"os"

	"github.com/klamm-io/klamm/bench/internal/perf"
)

func main() { os.Exit(perf.Main(perf.ConsumerCommand())) }
