package chaos_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/internal/history"
	"github.com/klamm-io/klamm/test/internal/broker"
)

const nodes = 3

// cluster is three processes in combined roles. Clients reach them directly, and they reach each other through proxies.
type cluster struct {
	t       *testing.T
	members []*member
	wiring  *wiring
	history *history.History
}

type member struct {
	*broker.Node
	id              int
	http            string
	peers, controls *proxy
}

func (m *member) String() string { return fmt.Sprint("node ", m.id) }

func startCluster(t *testing.T) *cluster {
	c := &cluster{t: t, wiring: newWiring(), history: history.New()}
	var voters []string
	for id := 1; id <= nodes; id++ {
		m := &member{broker.New(t), id, broker.FreeAddress(t), c.wiring.newProxy(t, id), c.wiring.newProxy(t, id)}
		c.members, voters = append(c.members, m), append(voters, fmt.Sprint(id, "@", m.controls.address))
	}
	for _, m := range c.members {
		const listeners = "CLIENTS://%s,PEERS://%s,CONTROLLER://%s"
		m.Overrides = []string{
			fmt.Sprint("node.id=", m.id),
			"listeners=" + fmt.Sprintf(listeners, m.Address, m.peers.target, m.controls.target),
			"advertised.listeners=" + fmt.Sprintf(listeners, m.Address, m.peers.address, m.controls.address),
			"listener.security.protocol.map=CLIENTS:PLAINTEXT,PEERS:PLAINTEXT,CONTROLLER:PLAINTEXT",
			"inter.broker.listener.name=PEERS",
			"controller.listener.names=CONTROLLER",
			"controller.quorum.voters=" + strings.Join(voters, ","),
			"klamm.http.listener=" + m.http,
			"leader.imbalance.check.interval.seconds=10",
			"log.flush.offset.checkpoint.interval.ms=5000",
		}
		c.launch(m)
		t.Cleanup(m.unplug)
	}
	c.awaitReady(c.members...)
	return c
}

func (c *cluster) launch(m *member) {
	m.peers.open(c.t)
	m.controls.open(c.t)
	m.Launch()
}

func (m *member) unplug() {
	m.peers.close()
	m.controls.close()
}

// awaitReady also fails if a node has ended by itself.
func (c *cluster) awaitReady(members ...*member) {
	c.t.Helper()
	probe := &http.Client{Timeout: 5 * time.Second}
	for _, m := range members {
		broker.Await(c.t, m.String()+" to be ready", func() bool {
			if m.Exited() {
				c.t.Fatalf("%s has exited with %d", m, m.Wait())
			}
			response, err := probe.Get("http://" + m.http + "/readyz")
			return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
		})
	}
}

// client has the short timeouts of an application that cares about failover.
func (c *cluster) client(options ...kgo.Opt) *kgo.Client {
	var seeds []string
	for _, m := range c.members {
		seeds = append(seeds, m.Address)
	}
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(seeds...),
		kgo.MetadataMinAge(100*time.Millisecond), kgo.DialTimeout(time.Second), kgo.RequestTimeoutOverhead(time.Second),
		kgo.ProduceRequestTimeout(2*time.Second), kgo.FetchMaxWait(500*time.Millisecond),
		kgo.RetryBackoffFn(func(int) time.Duration { return 100 * time.Millisecond }))...)
	broker.Must(c.t, err)
	c.t.Cleanup(client.Close)
	return client
}
