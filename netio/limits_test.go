package netio

import (
	"bytes"
	"testing"
	"time"

	"github.com/klamm-io/klamm/internal/config"
)

const smallBudget = 1 << 20

func withSmallBudget(network *config.Network) { network.MemoryBudget = smallBudget }

func TestHalfFramesStayWithinTheBudgetAndGiveWay(t *testing.T) {
	onBothTransports(t, withSmallBudget, func(r *rig) {
		data := frame(noise(echoNow, 200_000)) // reserves a quarter of the budget
		const stalled = 40                     // closing them all in turn would take a minute
		for range stalled {
			r.dial("A").send(data[:earnestBytes])
		}
		r.eventually("all but two wait", func(Stats) bool {
			r.server.budget.mu.Lock()
			defer r.server.budget.mu.Unlock()
			return r.server.budget.waitersLocked() == stalled-2
		})
		if used := r.server.Stats().MemoryUsed; used > smallBudget {
			r.Errorf("%d bytes are used", used)
		}
		c := r.dial("B").ping() // small frames go on
		c.pour(data)
		c.expect(data)
		r.eventually("a stalled one is closed", func(s Stats) bool { return s.Connections["A"] < stalled })
		if left := r.server.Stats().Connections["A"]; left < stalled/2 {
			r.Errorf("the healthy client waited until only %d stalled ones were left", left)
		}
	})
}

func TestAFrameThatIsOnlyAnnouncedTakesLittleMemory(t *testing.T) {
	onBothTransports(t, withSmallBudget, func(r *rig) {
		var clients []client
		var frames [][]byte
		for i, size := range []int{20_000, 100_000, 200_000, 200_000, 200_000} {
			clients, frames = append(clients, r.dial("A")), append(frames, frame(noise(echoNow, size)))
			clients[i].send(frames[i][:100])
		}
		r.eventually("each holds its earnest", func(s Stats) bool { return s.MemoryUsed == int64(len(clients))*earnestBytes })
		for i, c := range clients {
			c.pour(frames[i][100:])
			c.expect(frames[i])
		}
		r.awaitNoMemory()
	})
}

func TestASessionCannotGrowFarPastTheBudget(t *testing.T) {
	onBothTransports(t, withSmallBudget, func(r *rig) {
		first, second, data := r.dial("A"), r.dial("A"), frame(noise(swell, 100))
		defer close(r.gate)
		second.send(data[:50])
		r.eventually("one has begun", func(s Stats) bool { return s.MemoryUsed > 0 })
		first.send(data)
		r.eventually("the other is charged", func(s Stats) bool { return s.MemoryUsed > 2*largeHoldingBytes })
		second.send(data[50:])
		second.expectClosed()
	})
}

func TestHugeHalfFramesDoNotHoldUpOrdinaryOnes(t *testing.T) {
	roomy := func(n *config.Network) { n.MemoryBudget, n.MaxRequestBytes = 64<<20, 100<<20 }
	onBothTransports(t, roomy, func(r *rig) {
		for range 10 {
			r.dial("A").send(append([]byte{0, 0xf0, 0, 0}, make([]byte, earnestBytes)...))
		}
		r.eventually("some wait", func(Stats) bool { return r.server.budget.waiting.Load() })
		c, data := r.dial("B"), frame(noise(echoNow, 1<<20))
		c.pour(data)
		c.expect(data)
	})
}

func TestSmallHalfFramesStayNearTheBudgetAndAreServed(t *testing.T) {
	onBothTransports(t, withSmallBudget, func(r *rig) {
		data, budget := frame(noise(echoNow, 100_000)), &r.server.budget // eight use it up
		var clients []client
		for range 50 {
			clients = append(clients, r.dial("A").ping())
		}
		for _, c := range clients {
			c.send(data[:earnestBytes])
		}
		r.eventually("most wait", func(s Stats) bool {
			if s.MemoryUsed > 2*smallBudget {
				r.Fatalf("%d bytes are used", s.MemoryUsed)
			}
			budget.mu.Lock()
			defer budget.mu.Unlock()
			return budget.waitersLocked() > 30
		})
		for _, c := range clients {
			c.pour(data[earnestBytes:])
		}
		for _, c := range clients {
			c.expect(data)
		}
		r.awaitNoMemory()
	})
}

func TestAClientThatNeverReadsHoldsLittle(t *testing.T) {
	onBothTransports(t, withSmallBudget, func(r *rig) {
		c, data := r.dial("A"), bytes.Repeat(frame(noise(echoNow, 1000)), 16<<10)
		c.pour(data)
		r.eventually("replies are held", func(s Stats) bool { return s.MemoryUsed > 0 })
		other := r.dial("B")
		for range 300 {
			other.ping()
			if used := r.server.Stats().MemoryUsed; used > smallBudget/2 {
				r.Fatalf("%d bytes are used", used)
			}
		}
		c.expect(data)
		r.awaitNoMemory()
	})
}

func TestAClientThatNeverReadsIsEvictedWhenMemoryIsShort(t *testing.T) {
	onBothTransports(t, withSmallBudget, func(r *rig) {
		hoarder, data := r.dial("A"), frame(noise(echoNow, 2*smallBudget))
		hoarder.send(data)
		hoarder.expect(data[:sizeBytes])
		r.eventually("its reply is charged", func(s Stats) bool { return s.MemoryUsed > smallBudget })
		r.dial("B").ping()
		r.awaitConnections(1)
		r.awaitNoMemory()
	})
}

func TestConnectionLimitsChangeLive(t *testing.T) {
	onBothTransports(t, func(n *config.Network) { n.MaxConnections = 2 }, func(r *rig) {
		reconfigure := func() { r.server.Reconfigure(new(r.settings)) }
		first := r.dial("A").ping()
		r.dial("B").ping()
		r.dial("A").expectClosed()

		r.settings.Network.MaxConnections, r.settings.Listeners = 100, []config.Listener{{Name: "A", MaxConnections: 1}}
		reconfigure()
		r.dial("A").expectClosed()
		r.dial("B").ping()

		r.settings.Network.MaxConnectionsPerIP = 2
		reconfigure()
		r.dial("B").expectClosed()
		first.ping()

		r.settings.Network.MaxConnectionsByIP = map[string]int{"127.0.0.1": 4}
		reconfigure()
		r.dial("B").ping()
		r.dial("B").expectClosed()

		r.must(first.Close())
		r.awaitConnections(3)
		r.dial("A").ping()
		if refused := r.server.Stats().Refused; refused != 4 {
			r.Errorf("%d were refused, want 4", refused)
		}
	})
}

func TestOnlyIdleConnectionsTimeOut(t *testing.T) {
	onBothTransports(t, func(n *config.Network) { n.IdleTimeout = 2 * time.Second }, func(r *rig) {
		busy, idle, halfway := r.dial("B").ping(), r.dial("A").ping(), r.dial("A").ping()
		halfway.send([]byte{0, 0})
		r.eventually("two are closed", func(s Stats) bool { busy.ping(); return s.Connections["A"] == 0 })
		idle.expectClosed()
		busy.ping()
	})
}
