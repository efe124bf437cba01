package auth

// EventKind is why an event is worth recording.
type EventKind uint8

// The kinds. The last two are recorded only on request.
const (
	Denied EventKind = iota
	LoginFailed
	Changed // an admin request was allowed
	Allowed
	Fetched
)

// Event is one entry of the audit trail. It holds no secret and no payload.
type Event struct {
	Kind     EventKind
	Who      *Identity // of a failed login, the principal is the one that was claimed, if any
	API      string
	ClientID string
	Action   Action
	Reason   string // why a login failed, or what a change came to
	// Partition, First and End are the offsets of a Fetched event; End is exclusive.
	Partition  int32
	First, End int64
}

// Auditor keeps the audit trail. Its methods never block, and any goroutine may call them.
type Auditor interface {
	// Wants allocates nothing, so that the hot path can skip making an event.
	Wants(EventKind) bool
	// Record keeps the event's strings, which must not lie in a frame.
	Record(Event)
}
