package streams

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// FuzzJoin covers topologies, tasks and offsets as clients send them. A group must load whatever it has taken.
func FuzzJoin(f *testing.F) {
	join := joinWith("a", joining()...)
	join.Version = 1
	f.Add(join.AppendTo(nil))
	f.Fuzz(func(t *testing.T, data []byte) {
		request := &kmsg.StreamsGroupHeartbeatRequest{Version: join.Version}
		if request.ReadFrom(data) != nil {
			return
		}
		h := newHarness(t)
		for name, partitions := range map[string]int{"wide": 1, "joined": 2, "free": 1, "fixed": 1, "store": 2} {
			h.AddTopic(name, partitions)
		}
		_, _ = h.try(request)
		members := len(h.Machine.members)
		h.Reload()
		h.equal(len(h.Machine.members), members)
	})
}
