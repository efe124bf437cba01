package balance

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// growth follows the size of a partition's largest replica.
type growth struct {
	bytes   int64
	at      time.Time
	written int64
	during  time.Duration
}

type growths map[ID]growth

func (g growths) observe(at time.Time, brokers map[int32][]kmsg.DescribeLogDirsResponseDir) {
	largest := map[ID]int64{}
	for _, dirs := range brokers {
		for id, bytes := range logSizes(dirs) {
			largest[id] = max(largest[id], bytes)
		}
	}
	for id, bytes := range largest {
		log, seen := g[id]
		if seen && bytes >= log.bytes {
			log.written, log.during = log.written+bytes-log.bytes, log.during+at.Sub(log.at)
		}
		log.bytes, log.at = bytes, at
		g[id] = log
	}
}

func (g growth) rate() int64 {
	if g.during == 0 {
		return 0
	}
	return int64(float64(g.written) / g.during.Seconds())
}
