package peer

import (
	"time"

	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/uuid"
)

// Run is one run of a broker, from its registration to its end.
type Run struct {
	ID    int32
	Epoch int64
}

// Registration is what a starting broker says of itself.
type Registration struct {
	ID           int32
	ClusterID    string
	Incarnation  uuid.UUID // random, and the same in every retry
	Rack         string
	Endpoints    []meta.Endpoint
	PeerListener string      // the inter-broker listener
	Directories  []uuid.UUID // a run that shares one with the last replaces it at once
	// PreviousEpoch is the epoch of the run that last stopped cleanly in all of the directories, or -1.
	PreviousEpoch int64
	Levels        meta.Levels
	Cordoned      bool
	// MinISR is the broker's static min.insync.replicas.
	MinISR int
}

// Registered is the epoch of a broker's new run, and an index by which the log holds it.
type Registered struct {
	Epoch int64
	Index uint64
}

// Heartbeat says that a run is alive. A broker also sends one as soon as it has caught up or wants to stop.
type Heartbeat struct {
	Run
	Applied     uint64 // the index of its image
	WantsToStop bool
	Stalled     bool // an event loop or a disk has been stuck for too long
	Cordoned    bool // all of its log directories are
}

// HeartbeatReply is a controller's answer to a heartbeat.
type HeartbeatReply struct {
	Voters []Voter // as far as this controller knows: where heartbeats should go
	Leader string  // the address of the quorum's leader, or empty
	// Active says that the active controller answered. The fields below mean something only then.
	Active  bool
	Index   uint64 // an image at or past it shows the state below
	Fenced  bool
	MayStop bool // it has handed over, the other brokers know, and it is fenced
	// Age is how long ago the controller last heard from most voters. It may have been replaced since.
	Age time.Duration `json:",omitzero" since:"4"`
}
