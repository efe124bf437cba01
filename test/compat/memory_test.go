package compat_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"net"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/test/internal/broker"
	"github.com/klamm-io/klamm/test/internal/ledger"
)

func peakMemoryMiB(t *testing.T, process *broker.Process) (mib int) {
	t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", process.ID()))
	broker.Must(t, err)
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	_, err = fmt.Sscan(peak, &mib)
	broker.Must(t, err)
	return mib >> 10
}

func TestStalledClientsHoldBoundedMemoryWhileOthersAreServed(t *testing.T) {
	t.Parallel()
	const frameBytes, limitMiB = 16 << 20, 300
	metadata := kmsg.NewPtrMetadataRequest()
	metadata.Version = 4
	// Left alone, either kind would take about a gigabyte.
	for name, stalled := range map[string]struct {
		clients, budget int
		sent            []byte
	}{
		"half a frame": {128, 128 << 20, append(binary.BigEndian.AppendUint32(nil, frameBytes), make([]byte, frameBytes/2)...)},
		"never reads":  {16, 512 << 10, bytes.Repeat(kmsg.NewRequestFormatter().AppendRequest(nil, metadata, 1), 2000)},
	} {
		t.Run(name, func(t *testing.T) {
			// The kernel's buffers are kept small, so that replies pile up in the broker.
			node := broker.Start(t, fmt.Sprint("klamm.memory.budget.bytes=", stalled.budget), "socket.send.buffer.bytes=8192")
			broker.Klamm(t, node.Address, "topic", "create", "wide", "-p", "1000").Run(t)
			broker.Klamm(t, node.Address, "topic", "create", "ledger").Run(t)
			var writers sync.WaitGroup
			defer writers.Wait()
			for range stalled.clients {
				conn, err := net.Dial("tcp", node.Address)
				broker.Must(t, err)
				defer conn.Close()                                     //nolint:errcheck // it only ends the write
				writers.Go(func() { _, _ = conn.Write(stalled.sent) }) // the broker may stop reading, or hang up
			}
			node.AwaitOutput("klamm.memory.budget.bytes")
			records := ledger.New(t, node.Address, "ledger", 1, kgo.ProducerBatchMaxBytes(4<<10))
			records.Write(100)
			records.Verify()
			if peak := peakMemoryMiB(t, node.Process); peak > limitMiB {
				t.Errorf("the node grew to %d MiB", peak)
			}
		})
	}
}
