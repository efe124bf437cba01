package netio

import (
	"io"
	"net"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/klamm-io/klamm/internal/config"
)

// crowd is a rig in a synctest bubble, whose clients come over pipes. Its clock moves only while all of them wait.
type crowd struct {
	*rig
	// large is a frame of which the ordinary share has room for 16.
	large   []byte
	clients sync.WaitGroup
}

func inCrowd(t *testing.T, test func(*crowd)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		c := &crowd{rig: newRig(t, func(n *config.Network) { n.MemoryBudget = 8 << 20 }), large: frame(noise(echoNow, 200_000))}
		t.Cleanup(c.clients.Wait)
		c.startServer()
		test(c)
	})
}

func (c *crowd) connect() client {
	near, far := net.Pipe()
	c.server.admit("A", far, false)
	c.must(near.SetDeadline(time.Now().Add(time.Hour)))
	return client{near, c.rig}
}

// roundTrip returns how long a large frame takes to come back.
func (c *crowd) roundTrip(from client) time.Duration {
	began := time.Now()
	from.send(c.large)
	from.expect(c.large)
	return time.Since(began)
}

// gather starts 48 clients, which behave so until they are closed, and then come back until the test ends.
func (c *crowd) gather(behave func(net.Conn)) {
	var connecting sync.RWMutex
	c.Cleanup(func() { connecting.Lock(); defer connecting.Unlock() }) // none connects to a server that is closing
	for range 48 {
		c.clients.Go(func() {
			for {
				connecting.RLock()
				if c.Context().Err() != nil {
					connecting.RUnlock()
					return
				}
				conn := c.connect()
				connecting.RUnlock()
				behave(conn)
			}
		})
	}
	synctest.Wait()
}

func (c *crowd) stall(conn net.Conn) {
	_, _ = conn.Write(c.large[:len(c.large)/2])
	_, _ = io.Copy(io.Discard, conn)
}

// crawl sends frame after frame, just quickly enough not to be closed.
func (c *crowd) crawl(conn net.Conn) {
	c.clients.Go(func() { _, _ = io.Copy(io.Discard, conn) })
	for rest := c.large; ; time.Sleep(stallTime / 2) {
		n, err := conn.Write(rest[:min(len(rest), stallBytes)])
		if err != nil {
			return
		}
		if rest = rest[n:]; len(rest) == 0 {
			rest = c.large
		}
	}
}

func TestSlowClientsDoNotDelayAProvenOne(t *testing.T) {
	for name, behave := range map[string]func(*crowd, net.Conn){"stalled": (*crowd).stall, "crawling": (*crowd).crawl} {
		t.Run(name, func(t *testing.T) {
			inCrowd(t, func(c *crowd) {
				proven := c.connect()
				c.roundTrip(proven)
				c.gather(func(conn net.Conn) { behave(c, conn) })
				for range 20 {
					if synctest.Wait(); !c.server.budget.waiting.Load() {
						c.Fatal("the slow clients have not filled their share")
					}
					if delay := c.roundTrip(proven); delay > 0 {
						c.Fatalf("the proven client has waited %v", delay)
					}
					time.Sleep(time.Second + time.Millisecond)
				}
				c.roundTrip(c.connect()) // a stranger has to wait, but gets its turn
			})
		})
	}
}

func TestProvenClientsAlsoUseTheOrdinaryShare(t *testing.T) {
	inCrowd(t, func(c *crowd) {
		var conns []client
		for range 30 {
			conns = append(conns, c.connect())
			c.roundTrip(conns[len(conns)-1])
		}
		for _, conn := range conns {
			conn.pour(c.large[:len(c.large)/2])
			synctest.Wait()
		}
		for _, conn := range conns[:5] { // so that those in the queue move up
			c.must(conn.Close())
			synctest.Wait()
		}
		if b := &c.server.budget; b.ordinary.reserved.Load() != b.ordinary.limit || b.express.reserved.Load() != b.express.limit {
			c.Errorf("some wait while only %d and %d bytes are reserved", b.ordinary.reserved.Load(), b.express.reserved.Load())
		}
	})
}

func TestAQuietSessionIsNotClosedForTheSakeOfAFullShare(t *testing.T) {
	inCrowd(t, func(c *crowd) {
		quiet := c.connect().ask(keep)
		c.gather(c.stall)
		time.Sleep(3 * stallTime)
		quiet.ping()
	})
}
