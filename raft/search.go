package raft

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"
)

const (
	knockTimeout = time.Second
	// duplicatePatience outlasts aliveWindow, in which a node's own last run still seems to hold its id.
	duplicatePatience = 3 * aliveWindow
	// quietSearch is how long a search may take before its reason is worth a warning.
	quietSearch = 3 * time.Second
)

// A search is the state of a node that hears from no leader, and knocks at every address it knows.
type search struct {
	since    time.Time
	knocking map[string]bool
	replies  map[string]reply // the last from each address
	hint     string           // where another node says that the leader is
}

type reply struct {
	*envelope
	err            error
	duplicateSince time.Time
}

func (d *driver) introduction() *envelope {
	_, static := findNode(d.Voters, d.NodeID)
	letter := &envelope{From: d.identity, Listed: static || len(d.founders()) > 0}
	for _, founder := range d.founders() {
		letter.Founders = append(letter.Founders, founder.NodeID)
	}
	slices.Sort(letter.Founders)
	return letter
}

func (d *driver) addresses() []string {
	addresses := append(slices.Clone(d.Bootstrap), d.search.hint)
	for _, m := range slices.Concat(d.Voters, d.store.log.header.Founders) {
		addresses = append(addresses, m.Address)
	}
	for _, id := range append(d.store.roster.voters(), d.leader) {
		m, _ := d.member(id)
		addresses = append(addresses, m.Address)
	}
	return slices.DeleteFunc(addresses, func(a string) bool { return a == "" || a == d.identity.Address })
}

func (d *driver) knock() {
	if d.Transport == nil {
		return
	}
	s := &d.search
	if s.replies == nil {
		s.since, s.replies = time.Now(), map[string]reply{}
	}
	if s.knocking == nil {
		s.knocking = map[string]bool{}
	}
	letter := d.introduction()
	for _, address := range d.addresses() {
		if !s.knocking[address] {
			s.knocking[address] = true
			d.spawn(func() event {
				answer, err := d.ask(address, letter, knockTimeout)
				return func(d *driver) error { return d.knocked(address, reply{envelope: answer, err: err}) }
			})
		}
	}
}

// ask runs off the driver's goroutine.
func (d *driver) ask(address string, letter *envelope, timeout time.Duration) (*envelope, error) {
	data, err := letter.encode()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(d.ctx, timeout)
	defer cancel()
	if data, err = d.Transport.Ask(ctx, address, data); err != nil {
		return nil, err
	}
	return parseEnvelope(data)
}

func (d *driver) knocked(address string, r reply) error {
	s := &d.search
	delete(s.knocking, address)
	if s.replies == nil { // a leader has been heard since
		return nil
	}
	if r.err != nil {
		leader, _ := d.member(d.leader)
		if leader.Address == address && d.silence >= suspectTicks && errors.Is(r.err, syscall.ECONNREFUSED) {
			return d.leaderIsGone()
		}
		r.err = fmt.Errorf("%s does not answer: %w", address, r.err)
	} else if err := d.weigh(address, &r); err != nil {
		return err
	}
	s.replies[address] = r
	founders, obstacle := d.survey()
	if obstacle == nil {
		return d.found(founders)
	}
	if d.waiting = obstacle.Error(); time.Since(s.since) > quietSearch {
		d.warn("Waiting for the metadata quorum", obstacle)
	}
	return nil
}

// weigh sets a reply's error if it has one. It returns one only if this node can never be a member.
func (d *driver) weigh(address string, r *reply) error {
	self, other := d.identity, r.From
	r.err = d.meet(other)
	switch {
	case r.err != nil && self.blank() && !other.blank() && other.ClusterID != self.ClusterID && self.ClusterID != "":
		return r.err
	case !self.blank() && other.ClusterID == self.ClusterID && other.Generation > self.Generation:
		return fmt.Errorf("the quorum was recovered without this node, and goes on at node %d at %s. "+
			"Delete this directory, and the node joins again", other.NodeID, address)
	case r.Duplicate:
		if r.duplicateSince = d.search.replies[address].duplicateSince; r.duplicateSince.IsZero() {
			r.duplicateSince = time.Now()
		} else if time.Since(r.duplicateSince) > duplicatePatience {
			return fmt.Errorf("refused by node %d: %s", other.NodeID, r.Refusal)
		}
	}
	if r.err == nil {
		d.search.hint = cmp.Or(r.Leader, d.search.hint)
		if r.Refusal != "" {
			r.err = fmt.Errorf("refused by node %d: %s", other.NodeID, r.Refusal)
		}
	}
	return nil
}

// survey returns the identities with which this node may now found a quorum, or else what it is waiting for.
func (d *driver) survey() ([]identity, error) {
	var failure error
	founded := !d.identity.blank()
	for _, address := range d.addresses() {
		r := d.search.replies[address]
		if r.envelope != nil && r.err != nil {
			return nil, r.err
		}
		founded, failure = founded || r.envelope != nil && !r.From.blank(), cmp.Or(failure, r.err)
	}
	if !founded && len(d.founders()) > 0 {
		return d.surveyFounders()
	}
	if failure != nil {
		return nil, fmt.Errorf("no leader has been heard, and %w", failure)
	}
	return nil, errors.New("no leader has been heard: one needs most voters to be up, with the logs they had")
}
