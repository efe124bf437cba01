package quota

import (
	"fmt"
	"io"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/meta"
)

const produced = meta.ProducerByteRate

var anyone = meta.QuotaName{Kind: meta.Default}

// cluster is a View whose quotas a test sets.
type cluster struct {
	*Ledger
	t        *testing.T
	builder  *meta.Builder
	image    atomic.Pointer[meta.Image]
	settings *config.Settings
}

func (c *cluster) Image() *meta.Image         { return c.image.Load() }
func (c *cluster) Settings() *config.Settings { return c.settings }

func inBubble(t *testing.T, overrides []string, test func(*cluster)) {
	synctest.Test(t, func(t *testing.T) {
		settings, err := config.Load(config.Input{Overrides: overrides})
		c := &cluster{t: t, builder: meta.NewBuilder(&meta.Image{Level: meta.LevelSecurity}), settings: settings}
		c.must(err)
		c.image.Store(&meta.Image{})
		c.Ledger = NewLedger(c)
		test(c)
	})
}

func (c *cluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c *cluster) set(entity meta.QuotaEntity, kind meta.QuotaKey, rate float64) {
	quota := meta.Quota{Entity: entity, Values: c.Image().Quota(entity)}
	quota.Values[kind] = rate
	c.must(c.builder.Replay(meta.SetQuota(quota)))
	c.image.Store(c.builder.Image())
}

func (c *cluster) connect(user, clientID string) *Meter {
	m := new(Meter)
	c.Follow(m, user, []byte(clientID))
	return m
}

// send returns the silence that a request earns.
func send(m *Meter, bytes int) time.Duration {
	m.ChargeBytes(produced, bytes, time.Now())
	return m.Silence(time.Now())
}

func (c *cluster) equal(what string, got, want any) {
	c.t.Helper()
	if got != want {
		c.t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func TestTheMostSpecificQuotaApplies(t *testing.T) {
	ann, app := meta.Named("ann"), meta.Named("app")
	order := []meta.QuotaEntity{
		{User: ann, ClientID: app}, {User: ann, ClientID: anyone}, {User: ann},
		{User: anyone, ClientID: app}, {User: anyone, ClientID: anyone}, {User: anyone}, {ClientID: app}, {ClientID: anyone},
	}
	inBubble(t, nil, func(c *cluster) {
		for i, entity := range order {
			c.set(entity, produced, float64(1000*(i+1)))
		}
		c.set(order[0], meta.ConsumerByteRate, 5)
		for i, entity := range order {
			c.equal(fmt.Sprint("three seconds' worth under ", entity), send(c.connect("ann", "app"), 3000*(i+1)), 2*time.Second)
			c.set(entity, produced, 0)
		}
		c.equal("with none", send(c.connect("ann", "app"), 1<<30), time.Duration(0))
	})
}

func TestWhoSharesABucket(t *testing.T) {
	for _, test := range []struct {
		entity                 meta.QuotaEntity
		otherUser, otherClient bool
	}{
		{meta.QuotaEntity{User: anyone}, false, true},
		{meta.QuotaEntity{ClientID: anyone}, true, false},
		{meta.QuotaEntity{User: anyone, ClientID: anyone}, false, false},
	} {
		inBubble(t, nil, func(c *cluster) {
			c.set(test.entity, produced, 1000)
			send(c.connect("ann", "app"), 1000)
			c.equal("the same names", send(c.connect("ann", "app"), 1) > 0, true)
			c.equal("another user", send(c.connect("bob", "app"), 1) > 0, test.otherUser)
			c.equal("another client id", send(c.connect("ann", "tool"), 1) > 0, test.otherClient)
		})
	}
}

func TestClientsTogetherGetTheRateEvenIfTheyReconnect(t *testing.T) {
	const rate, minute = 10 << 20, time.Minute
	rapid.Check(t, func(drawn *rapid.T) {
		clients, size := rapid.IntRange(1, 16).Draw(drawn, "clients"), rapid.IntRange(256<<10, 1<<20).Draw(drawn, "size")
		reconnects := rapid.Bool().Draw(drawn, "reconnects")
		var total atomic.Int64
		inBubble(t, nil, func(c *cluster) {
			c.set(meta.QuotaEntity{User: meta.Named("ann")}, produced, rate)
			var all sync.WaitGroup
			for range clients {
				all.Go(func() {
					for m, began := c.connect("ann", ""), time.Now(); ; total.Add(int64(size)) {
						if reconnects {
							m = c.connect("ann", "")
						}
						m.Join(produced, time.Now())
						if time.Sleep(m.Silence(time.Now())); time.Since(began) >= minute {
							return
						}
						send(m, size)
					}
				})
			}
			all.Wait()
		})
		if share := float64(total.Load()) / (rate * minute.Seconds()); share < 1 || share > 1.05 {
			drawn.Fatalf("they got %.3f of the quota", share)
		}
	})
}

func TestAChangedQuotaEndsASilenceAndAnotherOneDoesNot(t *testing.T) {
	inBubble(t, nil, func(c *cluster) {
		ann := meta.QuotaEntity{User: meta.Named("ann")}
		c.set(ann, produced, 1e-9)
		m := c.connect("ann", "")
		c.equal("the longest silence", send(m, 1<<30), maxDebt-time.Second)
		next := func() time.Duration {
			c.Follow(m, "ann", nil)
			m.Join(produced, time.Now())
			return m.Silence(time.Now())
		}
		c.set(meta.QuotaEntity{User: meta.Named("bob")}, produced, 1)
		c.equal("after another's change", next(), maxDebt-time.Second)
		c.set(ann, produced, 1000)
		c.equal("after its own", next(), time.Duration(0))
	})
}

func TestStrictMutationsAreRefusedOnlyInDebt(t *testing.T) {
	inBubble(t, nil, func(c *cluster) {
		c.set(meta.QuotaEntity{User: anyone}, meta.ControllerMutationRate, 2)
		m := c.connect("ann", "")
		charge := func(partitions int, strict bool) string { return fmt.Sprint(m.ChargeMutations(partitions, strict)) }
		c.equal("eleven windows are saved up", charge(30, true), "4s true")
		c.equal("strict", charge(2, true), "4s false")
		c.equal("lenient", charge(2, false), "5s true")
		time.Sleep(5 * time.Second)
		c.equal("paid", charge(1, true), "500ms true")
	})
}

func TestRequestTimeIsAPercentageOfOneCore(t *testing.T) {
	inBubble(t, nil, func(c *cluster) {
		c.set(meta.QuotaEntity{ClientID: anyone}, meta.RequestPercentage, 10)
		m := c.connect("ann", "")
		m.ChargeTime(300*time.Millisecond, time.Now())
		c.equal("throttle time", m.ThrottleMillis(time.Now()), int32(2000))
	})
}

func TestBucketsAreLimitedAndForgotten(t *testing.T) {
	inBubble(t, nil, func(c *cluster) {
		c.set(meta.QuotaEntity{ClientID: anyone}, produced, 1000)
		first := c.connect("ann", "first")
		for i := range maxBuckets + 10 {
			c.connect("ann", fmt.Sprint(i))
		}
		c.equal("buckets", len(c.buckets), maxBuckets+1)
		time.Sleep(sweepInterval)
		send(c.connect("ann", "first"), 1000)
		c.equal("buckets after a while", len(c.buckets), 1)
		c.equal("an old connection shares the new bucket", send(first, 1000), time.Second)
	})
}

// arrivals is a listener whose connections come from given addresses.
type arrivals struct {
	net.Listener
	waiting chan net.Conn
}

type addressed struct {
	net.Conn
	remote net.Addr
}

func (a addressed) RemoteAddr() net.Addr { return a.remote }

func (a arrivals) Accept() (net.Conn, error) {
	select {
	case socket := <-a.waiting:
		return socket, nil
	default:
		return nil, net.ErrClosed
	}
}

// arrive returns how many connections are accepted, and the far ends of all.
func (c *cluster) arrive(count int, from string) (accepted int, clients []net.Conn) {
	listener := arrivals{waiting: make(chan net.Conn, count)}
	for range count {
		near, far := net.Pipe()
		listener.waiting <- addressed{near, net.TCPAddrFromAddrPort(netip.MustParseAddrPort(from))}
		clients = append(clients, far)
	}
	for paced := c.Pace("PLAINTEXT", listener); ; accepted++ {
		if _, err := paced.Accept(); err != nil {
			return accepted, clients
		}
	}
}

func TestAnAddressOverItsRateIsClosed(t *testing.T) {
	inBubble(t, nil, func(c *cluster) {
		c.set(meta.QuotaEntity{IP: anyone}, meta.ConnectionCreationRate, 5)
		c.set(meta.QuotaEntity{IP: meta.Named("10.0.0.2")}, meta.ConnectionCreationRate, 10)
		accepted, clients := c.arrive(100, "10.0.0.1:1")
		c.equal("by default", accepted, 6)
		c.equal("overruns", c.Overruns(meta.ConnectionCreationRate), int64(94))
		_, err := clients[6].Read(make([]byte, 1))
		c.equal("the surplus", err, io.EOF)
		accepted, _ = c.arrive(100, "[::ffff:10.0.0.2]:1")
		c.equal("with its own", accepted, 11)
		time.Sleep(maxHold)
	})
}

func TestAListenerOverItsRateAcceptsSlowly(t *testing.T) {
	for _, key := range []string{"max.connection.creation.rate", "listener.name.plaintext.max.connection.creation.rate"} {
		inBubble(t, []string{key + "=10"}, func(c *cluster) {
			began := time.Now()
			accepted, _ := c.arrive(50, "10.0.0.1:1")
			c.equal(key, fmt.Sprint(accepted, time.Since(began)), "50 4s")
		})
	}
}
