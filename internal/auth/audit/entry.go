package audit

import (
	"time"

	"github.com/klamm-io/klamm/internal/auth"
)

const (
	maxNameBytes   = 1 << 10
	maxDetailBytes = 4 << 10
	// entryOverhead is about what an entry takes besides the text that users choose.
	entryOverhead = 288
)

// entry is an event of a bounded size, which the sinks share and nobody changes.
type entry struct {
	auth.Event
	who      auth.Identity
	at       time.Time
	sequence uint64
	node     int32
}

func newEntry(event auth.Event, node int32, sequence uint64) *entry {
	e := &entry{Event: event, who: *event.Who, at: time.Now(), sequence: sequence, node: node}
	e.Who = &e.who
	for _, name := range [...]*string{&e.who.Principal.Name, &e.ClientID, &e.Action.Name} {
		*name = clip(*name, maxNameBytes)
	}
	e.Reason = clip(e.Reason, maxDetailBytes)
	return e
}

// clip takes out the middle, since the end of a detail says what came of a change.
func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	const gap = "..."
	return text[:limit/2-len(gap)] + gap + text[len(text)-limit/2:]
}

func (e *entry) size() int64 {
	return int64(entryOverhead + len(e.who.Principal.Name) + len(e.ClientID) + len(e.Action.Name) + len(e.Reason))
}

func kindNames() []string {
	return []string{
		auth.Denied: "denied", auth.LoginFailed: "login_failed", auth.Changed: "changed",
		auth.Allowed: "allowed", auth.Fetched: "fetched",
	}
}
