package netio

import (
	"bytes"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/klamm-io/klamm/internal/config"
)

func TestFramesSplitAtAnyByte(t *testing.T) {
	onBothTransports(t, nil, func(r *rig) {
		c := r.dial("A").ping()
		conn := r.server.roster.all()[0]
		first := frame(noise(echoNow, 5))
		data := slices.Concat(first, frame(noise(echoOffloaded, 9)), frame(noise(echoLater, 3)), first)
		moved := int64(2 * len(frame([]byte("echo"))))
		for cut := 1; cut < len(data); cut++ {
			c.send(data[:cut])
			r.eventually("the first part is read", func(Stats) bool { return conn.moved() >= moved+int64(cut) })
			c.send(data[cut:])
			c.expect(data)
			moved += int64(2 * len(data))
		}
		r.awaitNoMemory()
	})
}

func TestPipelinedFramesOfAllSizesKeepTheirOrder(t *testing.T) {
	onBothTransports(t, func(n *config.Network) { n.MemoryBudget = 8 << 20 }, func(r *rig) {
		sizes := []int{1, 2, 100, 509, 5000, streamScratchBytes, scratchBytes - sizeBytes, scratchBytes, 300_000}
		for seed := range uint64(4) {
			random := rand.New(rand.NewPCG(seed, 0))
			var data []byte
			for range 150 {
				kind := []byte{echoNow, echoNow, echoNow, echoOffloaded, echoLater}[random.IntN(5)]
				data = append(data, frame(noise(kind, sizes[random.IntN(1+random.IntN(len(sizes)))]))...)
			}
			c := r.dial("A")
			c.pour(data)
			defer c.expect(data)
		}
	})
}

func TestManySmallFramesPassThePauseInOutput(t *testing.T) {
	onBothTransports(t, nil, func(r *rig) {
		c, data := r.dial("A"), bytes.Repeat(frame(noise(echoNow, 20)), 50_000)
		c.pour(data)
		c.expect(data)
		r.awaitNoMemory()
	})
}

func TestAFrameLargerThanTheBudgetIsServed(t *testing.T) {
	onBothTransports(t, func(n *config.Network) { n.MemoryBudget = 1 << 20 }, func(r *rig) {
		c, data := r.dial("A"), frame(noise(echoOffloaded, 1<<largestBufferBits+1))
		c.pour(data)
		c.expect(data)
		r.awaitNoMemory()
	})
}

func TestFileRangesReachAStalledReaderExactly(t *testing.T) {
	onBothTransports(t, nil, func(r *rig) {
		r.makeFile(3<<20 + 17)
		c, between := r.dial("A"), frame(noise(echoNow, 10))
		request, reply := frame([]byte{sendTheFile}), frame(slices.Concat([]byte("<"), r.content[1:], []byte(">")))
		c.send(slices.Concat(request, between, request))
		r.eventually("the range is charged", func(s Stats) bool { return s.MemoryUsed >= pinCharge })
		for range 4 {
			r.dial("A").ping()
		}
		c.expect(slices.Concat(reply, between, reply))
		r.awaitNoMemory()
	})
}

func TestAFileThatEndsShortOfItsRangeEndsTheConnection(t *testing.T) {
	onBothTransports(t, nil, func(r *rig) {
		r.makeFile(1 << 20)
		r.must(os.Truncate(r.file.Path(), 100_000))
		c := r.dial("A")
		c.send(frame([]byte{sendTheFile}))
		got, err := io.ReadAll(c)
		reply := frame(slices.Concat([]byte("<"), r.content[1:], []byte(">")))
		if r.must(err); !bytes.HasPrefix(reply, got) {
			r.Errorf("the %d bytes before the end are not the reply's first", len(got))
		}
	})
}

func TestAReplyOutlastsTheDeletionOfItsFile(t *testing.T) {
	onBothTransports(t, nil, func(r *rig) {
		r.makeFile(16 << 20) // more than the sockets hold
		c := r.dial("A")
		c.send(frame([]byte{sendTheFile}))
		r.eventually("the range is charged", func(s Stats) bool { return s.MemoryUsed >= pinCharge })
		r.file.Retire()
		r.must(os.Remove(r.file.Path()))
		successor, err := os.Create(r.file.Path()) // which would take a descriptor that has been freed
		r.must(err)
		c.expect(frame(slices.Concat([]byte("<"), r.content[1:], []byte(">"))))
		r.must(successor.Close())
	})
}

func TestAReaderThatLeavesUnpinsItsFile(t *testing.T) {
	onBothTransports(t, nil, func(r *rig) {
		r.makeFile(3 << 20)
		file, err := r.file.Pin()
		r.must(err)
		file.Release()
		c := r.dial("A")
		c.send(frame([]byte{sendTheFile}))
		r.eventually("the range is charged", func(s Stats) bool { return s.MemoryUsed >= pinCharge })
		r.file.Retire()
		r.must(c.Close())
		r.eventually("the file is closed", func(Stats) bool { _, err := file.Size(); return err != nil })
	})
}

func TestOffloadedWorkKeepsItsFrameAndHoldsNobodyUp(t *testing.T) {
	onBothTransports(t, nil, func(r *rig) {
		c, leaver, data := r.dial("A"), r.dial("A"), frame(noise(echoGated, 1000))
		c.send(data)
		leaver.send(data)
		r.must(leaver.Close())
		for range 4 {
			other, filler := r.dial("A"), frame(noise(echoNow, 2000))
			other.send(filler)
			other.expect(filler)
		}
		close(r.gate)
		c.expect(data)
		r.awaitConnections(5)
		r.awaitNoMemory()
	})
}

func TestABadFrameClosesOnlyItsConnection(t *testing.T) {
	onBothTransports(t, func(n *config.Network) { n.MaxRequestBytes = 1000 }, func(r *rig) {
		bystander, good := r.dial("A").ping(), frame(noise(echoNow, 1000))
		for _, bad := range [][]byte{
			frame(nil), frame([]byte{fail}), frame([]byte{crash}), frame(noise(echoNow, 1001)),
			{0, 0, 4, 0}, {0xff, 0xff, 0xff, 0xff}, []byte("GET / HTTP/1.1\r\n"),
		} {
			c := r.dial("A")
			c.send(slices.Concat(good, bad))
			c.expect(good)
			c.expectClosed()
			bystander.ping()
		}
		r.awaitConnections(1)
	})
}
