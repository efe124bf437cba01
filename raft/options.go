package raft

import (
	"cmp"
	"context"
	"log/slog"
	"slices"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/uuid"
)

const defaultSnapshotBytes = 20 << 20

// Machine is the state that the log describes. Its methods are called from one goroutine, possibly before Open has
// returned, and hold up heartbeats while they run. They may call Propose and Status. An error from one stops the node.
type Machine interface {
	// Restore replaces the state with a snapshot taken at index, which may be past the last entry it had applied.
	// It is called at the start, and on a follower that has fallen behind the leader's log.
	Restore(index uint64, snapshot []byte) error
	// Apply takes the committed entries in order, and must not change their bytes. Indexes have gaps.
	Apply(index uint64, entry []byte) error
	// Snapshot captures the state after the last Apply. The function encodes it, on another goroutine.
	Snapshot() func() ([]byte, error)
	// Lead says that this node leads in a new term, and that everything from earlier terms has been applied.
	// Until Follow, Apply is given only this term's proposals.
	Lead(term uint64)
	// Follow ends the term that Lead began, also when the node stops. The first few, or all, of the proposals not yet
	// applied may still commit. Any that has not been applied by the next Lead, on whichever node, never will be.
	Follow()
}

// Transport carries messages of up to MaxMessageBytes to other nodes, and may keep their bytes.
type Transport interface {
	// Send delivers to Receive. It never waits, and may lose, repeat or reorder messages.
	Send(address string, message []byte)
	// Ask delivers to Answer, and returns once ctx ends at the latest. If nothing listens at the address, the error
	// wraps syscall.ECONNREFUSED, which shortens a failover.
	Ask(ctx context.Context, address string, message []byte) ([]byte, error)
}

// Mode says what a node does with a blank directory.
type Mode int

const (
	// FoundAlone founds a quorum with this node as its only voter.
	FoundAlone Mode = iota
	// FoundTogether founds a quorum once all of Options.Voters are up and blank, or joins the one they have.
	FoundTogether
	// JoinOnly joins, as a learner, the quorum that Options.Bootstrap or Options.Voters lead to.
	JoinOnly
)

// Options configure a Node.
type Options struct {
	Files disk.FS
	// Dir holds the store. The caller keeps other processes out of it.
	Dir    string
	NodeID int32
	// DirectoryID is stored when Dir is formatted, and ignored afterwards. Zero means a random one.
	DirectoryID uuid.UUID
	// ClusterID may be empty: then the node takes the id of the quorum it joins, and founders make one up.
	ClusterID string
	// Address is where others reach this node. Its entry in Voters, if it has one, takes precedence.
	Address string

	Mode Mode
	// Voters are the static voters, by node id and address. Once there is a quorum they are addresses to try, and a
	// node that is listed becomes a voter when it has joined and caught up.
	Voters []Member
	// Bootstrap holds more addresses at which to look for the quorum.
	Bootstrap []string
	// Transport may be nil for a node that is alone.
	Transport Transport

	// SnapshotBytes is how much log is applied between snapshots; zero means 20 MiB.
	SnapshotBytes int64
	Machine       Machine
	Logger        *slog.Logger
}

func (o Options) withDefaults() Options {
	o.SnapshotBytes = cmp.Or(o.SnapshotBytes, defaultSnapshotBytes)
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	if listed, ok := findNode(o.Voters, o.NodeID); ok {
		o.Address = listed.Address
	}
	return o
}

func findNode(members []Member, nodeID int32) (Member, bool) {
	if i := slices.IndexFunc(members, func(m Member) bool { return m.NodeID == nodeID }); i >= 0 {
		return members[i], true
	}
	return Member{}, false
}
