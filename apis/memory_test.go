package apis_test

import (
	"runtime"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/disk/memdisk"
)

func liveBytes() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // for what the pools held
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

// The budget stops counting a frame once it has been read. The test measures the heap, so it runs alone.
func TestNoRequestKeepsItsFrame(t *testing.T) {
	const frameBytes = 20 << 20
	files, gate := memdisk.New(), make(chan struct{})
	defer close(gate)
	c := startOn(t, files)
	events, before := c.create("events", 1, "flush.messages=1"), liveBytes()
	files.Intercept(func(op memdisk.Op) error {
		if op.Kind == memdisk.Sync && strings.Contains(op.Path, "events-0") && strings.HasSuffix(op.Path, ".log") {
			<-gate
		}
		return nil
	})
	sendPadded := func(request kmsg.Request) *client {
		other := c.another()
		other.write(resized(append(encode(request, 0), make([]byte, frameBytes)...)))
		return other
	}
	expectFreed := func(what string) {
		t.Helper()
		c.eventually("the frame of "+what+" to be freed", func() bool { return liveBytes()-before < frameBytes/2 })
	}

	fetch := events.fetch(0)
	sendPadded(fetch).receive(fetch)
	expectFreed("an answered fetch")

	produce, ownEnd := events.produce(0, values("a").Bytes()), events.listOffsets(4, 0, -1)
	produce.TransactionID, ownEnd.ReplicaID = new("tx"), -2
	sendPadded(produce)
	c.eventually("the append", func() bool {
		return ask[*kmsg.ListOffsetsResponse](c, ownEnd).Topics[0].Partitions[0].Offset == 1
	})
	expectFreed("a produce that waits for its sync")
}
