package raft

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"syscall"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/uuid"
)

// Format prepares a blank directory in one atomic step. Of the options it uses Files, Dir and those that name the node.
// The founders, by node id, address and directory id, must include this node:
//   - With this node alone, the quorum is founded at once.
//   - With several, it is founded once all are up and blank. A node formatted like that again joins and replaces itself.
//   - With none, the node joins as a learner, or goes by the static voters if it is opened with them.
func Format(options Options, founders []Member) error {
	options = options.withDefaults()
	if exists, err := Exists(options.Files, options.Dir); err != nil {
		return err
	} else if exists {
		return fmt.Errorf("%s holds a metadata log: %w", options.Dir, fs.ErrExist)
	}
	if err := removeTemporaries(options); err != nil {
		return err
	}
	log, _, err := format(options, founders)
	if err != nil {
		return err
	}
	return log.file.Close()
}

func format(o Options, founders []Member) (*logFile, *logContent, error) {
	listed, err := checkFounders(o, founders)
	if err != nil {
		return nil, nil, err
	}
	self := identity{ClusterID: o.ClusterID, Member: Member{
		NodeID: o.NodeID, DirectoryID: cmp.Or(listed.DirectoryID, o.DirectoryID, uuid.New()),
		RaftID: randomID(), Address: cmp.Or(listed.Address, o.Address),
	}}
	content := &logContent{header: logHeader{identity: self, Founders: founders}, state: &pb.HardState{}}
	if len(founders) == 1 {
		if content, err = foundingLog([]identity{self}, content.state); err != nil {
			return nil, nil, err
		}
	}
	if err := makeDurableDir(o.Files, o.Dir); err != nil {
		return nil, nil, err
	}
	log, err := replaceLog(o.Files, logPath(o.Dir), content)
	return log, content, err
}

// checkFounders returns this node's entry.
func checkFounders(o Options, founders []Member) (Member, error) {
	self, listed := findNode(founders, o.NodeID)
	switch {
	case len(founders) > maxMembers:
		return self, fmt.Errorf("%d initial controllers are over the limit of %d", len(founders), maxMembers)
	case len(founders) > 0 && !listed:
		return self, fmt.Errorf("the initial controllers do not include this node, %d", o.NodeID)
	case !self.DirectoryID.IsZero() && !o.DirectoryID.IsZero() && self.DirectoryID != o.DirectoryID:
		return self, wrongDirectory(self, o.DirectoryID)
	}
	for i, founder := range founders {
		if _, twice := findNode(founders[:i], founder.NodeID); twice {
			return self, fmt.Errorf("node %d is listed twice among the initial controllers", founder.NodeID)
		}
		if founder.Address == "" && len(founders) > 1 {
			return self, fmt.Errorf("initial controller %d has no address", founder.NodeID)
		}
	}
	return self, nil
}

func wrongDirectory(listed Member, actual uuid.UUID) error {
	return fmt.Errorf("node %d is listed with directory %s, but has %s", listed.NodeID, listed.DirectoryID, actual)
}

func randomID() uint64 { return 1 + rand.Uint64N(math.MaxInt64) }

// founders are those with which this node would found a quorum.
func (d *driver) founders() []Member {
	if formatted := d.store.log.header.Founders; len(formatted) > 0 {
		return formatted
	}
	if _, listed := findNode(d.Voters, d.NodeID); !listed || d.Mode == JoinOnly {
		return nil
	}
	return d.Voters
}

func (d *driver) surveyFounders() ([]identity, error) {
	own := d.introduction()
	found := []identity{d.identity}
	for _, listed := range d.founders() {
		if listed.NodeID == d.NodeID {
			continue
		}
		switch r := d.search.replies[listed.Address]; {
		case r.envelope == nil:
			return nil, fmt.Errorf("founding needs every voter, node %d too: %w",
				listed.NodeID, cmp.Or(r.err, fmt.Errorf("%s has not answered yet", listed.Address)))
		case r.From.NodeID != listed.NodeID:
			return nil, fmt.Errorf("%s is listed as node %d, but is node %d",
				listed.Address, listed.NodeID, r.From.NodeID)
		case !listed.DirectoryID.IsZero() && r.From.DirectoryID != listed.DirectoryID:
			return nil, wrongDirectory(listed, r.From.DirectoryID)
		case !slices.Equal(r.Founders, own.Founders):
			return nil, fmt.Errorf("node %d lists the voters %v, and this node %v",
				listed.NodeID, r.Founders, own.Founders)
		default:
			found = append(found, r.From)
		}
	}
	if _, err := agreedClusterID(found); err != nil {
		return nil, err
	}
	if own.Founders[0] != d.NodeID || d.writer.done != nil {
		return nil, fmt.Errorf("node %d is about to found the quorum", own.Founders[0])
	}
	return found, nil
}

// found writes on the driver's goroutine, which has no heartbeats to keep yet.
func (d *driver) found(founders []identity) error {
	content, err := foundingLog(founders, d.store.state)
	if err != nil {
		return err
	}
	if err := d.store.replace(content); err != nil {
		return fmt.Errorf("found the quorum: %w", err)
	}
	d.Logger.Info("Founded the metadata quorum", "cluster", content.header.ClusterID, "voters", len(founders))
	if err := d.store.load(content, nil); err != nil {
		return err
	}
	if err := d.reload(); err != nil {
		return err
	}
	if err := d.drain(); err != nil {
		return err
	}
	return d.campaign()
}

// agreedClusterID returns the id that some of the founders were given, or an empty one.
func agreedClusterID(founders []identity) (string, error) {
	var first identity
	for _, founder := range founders {
		if first.ClusterID == "" {
			first = founder
		} else if founder.ClusterID != "" && founder.ClusterID != first.ClusterID {
			return "", fmt.Errorf("node %d has the cluster id %s, and node %d has %s",
				first.NodeID, first.ClusterID, founder.NodeID, founder.ClusterID)
		}
	}
	return first.ClusterID, nil
}

// foundingLog returns the first founder's log. Its first entry, already committed, makes voters of them all.
func foundingLog(founders []identity, state *pb.HardState) (*logContent, error) {
	clusterID, err := agreedClusterID(founders)
	if err != nil {
		return nil, err
	}
	self := identity{Member: founders[0].Member, ClusterID: cmp.Or(clusterID, uuid.New().String()), Quorum: randomID()}
	first := roster{Founding: len(founders) > 1}
	for _, founder := range founders {
		first.Seats = append(first.Seats, seat{Member: founder.Member, Voter: true})
	}
	slices.SortFunc(first.Seats, func(a, b seat) int { return cmp.Compare(a.NodeID, b.NodeID) })
	change, err := roster{}.changeTo(first)
	const one = uint64(1)
	return &logContent{
		header:  logHeader{identity: self},
		state:   &pb.HardState{Term: new(max(one, state.GetTerm())), Vote: new(state.GetVote()), Commit: new(one)},
		entries: []*pb.Entry{{Term: new(one), Index: new(one), Type: pb.EntryConfChangeV2.Enum(), Data: change}},
	}, err
}

// makeDurableDir syncs every directory above dir, since any of them may be new. One that cannot be opened or does not
// support syncing was not made by this program, and neither were those above it.
func makeDurableDir(files disk.FS, dir string) error {
	err := files.MkdirAll(dir)
	for dir = filepath.Clean(dir); err == nil && dir != filepath.Dir(dir); {
		dir = filepath.Dir(dir)
		if err = files.SyncDir(dir); errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EINVAL) {
			return nil
		}
	}
	return err
}
