package peer

import (
	"time"

	"github.com/klamm-io/klamm/internal/uuid"
)

// Voter names a controller in the quorum.
type Voter struct {
	ID        int32
	Directory uuid.UUID
	Address   string // host:port of its controller listener
}

// Quorum is the state of the metadata log, as its leader sees it.
type Quorum struct {
	Leader    int32
	Term      uint64
	Committed uint64     // an index that images reach, and that covers every change made before the call
	Voters    []Follower // by id
	Observers []Follower // controllers that do not vote, then brokers that are not controllers, which have no Address
}

// Follower is how far one node has followed the metadata log.
type Follower struct {
	Voter
	Index        uint64    // of the last entry that it is known to have
	LastContact  time.Time // zero if never
	LastCaughtUp time.Time // zero if unknown
}

// FeatureUpdate asks for a feature to have a level.
type FeatureUpdate struct {
	Name  string
	Level int16
}
