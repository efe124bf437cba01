//go:build linux

package chaos_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

const keptLines = 20

// clientLog is the end of a client's log, which alone tells why a GroupTransactSession has aborted.
type clientLog struct {
	*load

	mu    sync.Mutex
	lines []string
	// strayHeartbeat is when a heartbeat last found its coordinator gone.
	strayHeartbeat time.Time
}

func (c *clientLog) Level() kgo.LogLevel {
	if c.strict.Load() {
		return kgo.LogLevelDebug
	}
	return kgo.LogLevelNone
}

func (c *clientLog) Log(level kgo.LogLevel, message string, pairs ...any) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if message == "heartbeat complete" {
		err, failed := pairs[len(pairs)-1].(error)
		if refusal, answered := errors.AsType[*kerr.Error](err); failed && (!answered || refusal.Retriable) {
			c.strayHeartbeat, level = time.Now(), kgo.LogLevelInfo
		}
	}
	if level <= kgo.LogLevelInfo {
		c.lines = append(c.lines[max(0, len(c.lines)-keptLines):], fmt.Sprintln(time.Now().Format("15:04:05.000"), message, pairs))
	}
}

// explainAbort returns nil for the one abort that a restart may cause. Before it commits, franz-go asks by a heartbeat
// whether it is still a member. In the consumer protocol it asks only once, so it aborts if the coordinator has just moved.
func (c *clientLog) explainAbort(g group, began time.Time) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if g.serverSide && c.strayHeartbeat.After(began) {
		c.t.Logf("%s has aborted a transaction, since its heartbeat met a coordinator that had just moved", g.name)
		return nil
	}
	return fmt.Errorf("the client has aborted a transaction that was to commit\n%s", strings.Join(c.lines, ""))
}
