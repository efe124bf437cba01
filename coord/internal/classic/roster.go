package classic

import (
	"bytes"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coord"
)

type protocol struct {
	name     string
	metadata []byte
}

// profile is what a member says of itself in a join. Replies share its bytes, so they are never changed in place.
type profile struct {
	id               string
	instanceID       *string // nil unless the member is static
	clientID, host   string
	sessionTimeout   time.Duration
	rebalanceTimeout time.Duration
	protocols        []protocol // by preference; each name once
}

func (p *profile) rank(name string) int {
	return slices.IndexFunc(p.protocols, func(offered protocol) bool { return offered.name == name })
}

// metadata is that of a protocol which the member supports.
func (p *profile) metadata(name string) []byte { return p.protocols[p.rank(name)].metadata }

func (p *profile) offersSame(other *profile) bool {
	return slices.EqualFunc(p.protocols, other.protocols, func(a, b protocol) bool {
		return a.name == b.name && bytes.Equal(a.metadata, b.metadata)
	})
}

// parked is a request that waits for the rest of the group. Its zero value is no request.
type parked[T any] struct {
	reply   *coord.Reply[T]
	version int16
}

func (p *parked[T]) waits() bool { return p.reply != nil }

type member struct {
	profile
	arrival    int
	assignment []byte

	session  coord.Timer
	expire   func(*coord.Step) // made once, so that a heartbeat need not
	join     parked[*kmsg.JoinGroupResponse]
	sync     parked[*kmsg.SyncGroupResponse]
	owesSync bool // it has not asked for this generation's assignment
}

// roster holds the members, with the tallies that spare a request a pass over them. All members support at least one
// protocol in common.
type roster struct {
	members    map[string]*member
	statics    map[string]*member // by instance id
	supporters map[string]int     // by protocol name
	leader     *member            // nil only while the group is empty or preparing
	arrivals   int
	bytes      int // the sum of the profiles' sizes
	joining    int // members with a parked join
	owingSync  int // members with owesSync
}

func (r *roster) index(m *member) {
	if r.members == nil {
		r.members, r.statics, r.supporters = map[string]*member{}, map[string]*member{}, map[string]int{}
	}
	r.members[m.id] = m
	if m.instanceID != nil {
		r.statics[*m.instanceID] = m
	}
	for _, p := range m.protocols {
		r.supporters[p.name]++
	}
	r.bytes += m.size()
}

func (r *roster) unindex(m *member) {
	delete(r.members, m.id)
	if m.instanceID != nil {
		delete(r.statics, *m.instanceID)
	}
	for _, p := range m.protocols {
		if r.supporters[p.name]--; r.supporters[p.name] == 0 {
			delete(r.supporters, p.name)
		}
	}
	r.bytes -= m.size()
}

func (r *roster) update(m *member, p profile) {
	r.unindex(m)
	m.profile = p
	r.index(m)
}

// identify finds the member that a request speaks for.
func (r *roster) identify(memberID string, instanceID *string) (*member, *kerr.Error) {
	m := r.members[memberID]
	if instanceID != nil {
		m = r.statics[*instanceID]
	}
	switch {
	case m == nil:
		return nil, kerr.UnknownMemberID
	case m.id != memberID:
		return nil, kerr.FencedInstanceID
	}
	return m, nil
}

// bySeniority lists the members in the order of their first joins, which makes every pass deterministic.
func (r *roster) bySeniority() []*member {
	return slices.SortedFunc(maps.Values(r.members), func(a, b *member) int { return a.arrival - b.arrival })
}

func (r *roster) allSupport(p protocol) bool { return r.supporters[p.name] == len(r.members) }

// vote chooses a protocol. Each member votes for its favourite of those that all support, and a tie goes to the one
// that the most senior member prefers.
func (r *roster) vote(members []*member) string {
	votes := map[string]int{}
	for _, m := range members {
		votes[m.protocols[slices.IndexFunc(m.protocols, r.allSupport)].name]++
	}
	return slices.MaxFunc(members[0].protocols, func(a, b protocol) int { return votes[a.name] - votes[b.name] }).name
}

// rebalanceTimeout is the longest that any member asks for.
func (r *roster) rebalanceTimeout() (longest time.Duration) {
	for _, m := range r.members {
		longest = max(longest, m.rebalanceTimeout)
	}
	return longest
}
