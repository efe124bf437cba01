//go:build linux

package chaos_test

import (
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// rewindCounter is a client's logger, which alone tells that it has given up on a later leader epoch.
type rewindCounter struct{ atomic.Int64 }

func (*rewindCounter) Level() kgo.LogLevel { return kgo.LogLevelInfo }

func (c *rewindCounter) Log(_ kgo.LogLevel, message string, _ ...any) {
	if strings.Contains(message, "leader epoch went backwards repeatedly") {
		c.Add(1)
	}
}

// franz-go goes back to an older leader epoch once no broker tells it of a newer one, and many clients know no epochs.
func TestClientsThatGoBackToADeposedLeaderAreNotToldThatTheyAreWrong(t *testing.T) {
	random, peerProtocol := chooseSeed(t)
	// The long session keeps the node serving until the clients are back.
	c := startCluster(t, voters, peerProtocol, "broker.session.timeout.ms=60000")
	var rewinds rewindCounter
	load := c.startLoad(kgo.WithLogger(&rewinds))
	load.unruly.Store(true)
	deposed, successors := strike{load, c.members[0], random}, c.members[1:]
	heal, letClientsIn := deposed.cutBothWays(deposed.others()...), deposed.cutBothWays(clientHost)
	const pastItsEnd = 200
	consumed := map[string]*atomic.Int64{}
	for _, p := range produced {
		consumed["the consumer's records of "+p.String()] = load.consumed[p.String()]
	}
	load.awaitProgress(consumed, pastItsEnd)
	for _, m := range successors {
		c.history.Note("%s is killed", m)
		m.Kill()
	}
	letClientsIn()
	load.awaitCount("producers that go back to an older epoch", &rewinds.Int64, 1)
	time.Sleep(3 * answerTimeout) // for their requests, and the consumer's
	for _, m := range successors {
		m.Launch()
	}
	heal()
	c.awaitHealth(c.client(kgo.RequestRetries(0)))
	load.awaitWrites()
	load.judge()
}
