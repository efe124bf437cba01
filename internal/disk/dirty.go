package disk

import (
	"bytes"
	"math"
	"os"
	"strconv"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// DirtyLimit is how many bytes of unwritten pages Linux allows before it slows writers down: halfway between its
// two thresholds, which by default is 15% of a container's memory. Where the kernel does not say, there is no limit.
func DirtyLimit() int64 {
	if memory, err := memlimit.FromCgroup(); err == nil {
		return min(hostDirtyLimit(), int64(memory/100*15))
	}
	return hostDirtyLimit()
}

func hostDirtyLimit() int64 {
	stats, _ := os.ReadFile("/proc/vmstat")
	var pages int64
	for line := range bytes.Lines(stats) {
		name, value, _ := bytes.Cut(bytes.TrimSpace(line), []byte(" "))
		if string(name) == "nr_dirty_threshold" || string(name) == "nr_dirty_background_threshold" {
			threshold, _ := strconv.ParseInt(string(value), 10, 64)
			pages += threshold
		}
	}
	if pages == 0 {
		return math.MaxInt64
	}
	return pages / 2 * int64(os.Getpagesize())
}
