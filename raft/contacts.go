package raft

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"time"
)

const (
	// aliveWindow is how long after its last message a node still counts as running.
	aliveWindow = 2 * time.Second
	maxContacts = 4 * maxMembers
)

var errInUse = errors.New("each node needs a node.id and a directory of its own")

func inUse(holder Member) error {
	return fmt.Errorf("node %d is already running at %s: %w", holder.NodeID, holder.Address, errInUse)
}

// A contact is what this node has heard from another itself. While it is fresh, its address overrides the roster's.
type contact struct {
	Member
	heard, caughtUp time.Time
}

func (d *driver) restoreIdentity() {
	d.identity = d.store.log.header.identity
	d.identity.ClusterID, d.identity.Address = cmp.Or(d.identity.ClusterID, d.ClusterID), d.Address
	if founder, ok := findNode(d.store.log.header.Founders, d.NodeID); ok {
		d.identity.Address = cmp.Or(d.Address, founder.Address)
	}
}

func (d *driver) self() Member { return d.identity.Member }

func (d *driver) member(raftID uint64) (Member, bool) {
	if raftID == d.identity.RaftID {
		return d.self(), true
	}
	s, seated := d.store.roster.seat(raftID)
	if c, ok := d.contacts[raftID]; ok && (!seated || d.heardWithin(raftID, aliveWindow)) {
		return c.Member, true
	}
	return s.Member, seated
}

func (d *driver) heardWithin(raftID uint64, span time.Duration) bool {
	return raftID == d.identity.RaftID || time.Since(d.contacts[raftID].heard) < span
}

func (d *driver) forgetStrangers() {
	maps.DeleteFunc(d.contacts, func(id uint64, c contact) bool {
		_, member := d.store.roster.seat(id)
		return !member && time.Since(c.heard) > aliveWindow
	})
}

// meet notes that a node is alive, unless it is one with which this node must have nothing to do.
func (d *driver) meet(other identity) error {
	self := d.identity
	known, _ := d.member(other.RaftID)
	switch {
	case other.ClusterID != self.ClusterID && other.ClusterID != "" && self.ClusterID != "":
		return fmt.Errorf("node %d at %s belongs to cluster %s, and node %d to cluster %s",
			other.NodeID, other.Address, other.ClusterID, self.NodeID, self.ClusterID)
	case other.Quorum != self.Quorum && !other.blank() && !self.blank():
		return fmt.Errorf("node %d at %s and node %d belong to quorums that were founded or recovered apart",
			other.NodeID, other.Address, self.NodeID)
	case other.Address != known.Address && d.heardWithin(other.RaftID, aliveWindow): // a copy of the directory
		return inUse(known)
	}
	if c, ok := d.contacts[other.RaftID]; other.RaftID != self.RaftID && (ok || len(d.contacts) < maxContacts) {
		d.contacts[other.RaftID] = contact{Member: other.Member, heard: time.Now(), caughtUp: c.caughtUp}
	}
	return nil
}
