package assign

import (
	"cmp"
	"slices"

	"github.com/klamm-io/klamm/internal/uuid"
)

// Uniform makes the members' numbers of partitions as even as their subscriptions allow, and of all such assignments
// picks one that takes the fewest partitions from their current owners.
func Uniform(members []Member, partitions map[uuid.UUID]int32) []Assignment {
	u := uniform{roster: newRoster(members, partitions), members: members}
	u.owners = make([][]int32, len(u.topics))
	for _, s := range u.subscriptions {
		for _, t := range s.topics {
			if u.owners[t] == nil {
				u.owners[t] = slices.Repeat([]int32{nobody}, int(partitions[u.topics[t]]))
			}
		}
	}
	u.readClaims()

	n := newNetwork(u.roster, u.owners, u.claims)
	n.balance(n.whole())
	u.release()
	u.deal(n)
	return u.assignments()
}

const nobody = -1

type uniform struct {
	*roster
	members []Member
	owners  [][]int32 // by topic and partition: a member's index, or nobody
	claims  [][]claim // by member
}

// A claim is what a member has of a topic, and could keep.
type claim struct {
	topic      int32
	partitions []int32
	link       // its limit is their number, and its flow how many of them stay
}

// readClaims leaves out what is gone or no longer subscribed to. A partition that is named twice is the first's.
func (u *uniform) readClaims() {
	u.claims = make([][]claim, len(u.members))
	subscribed := slices.Repeat([]int{nobody}, len(u.topics))
	for s, subscription := range u.subscriptions {
		for _, t := range subscription.topics {
			subscribed[t] = s
		}
		for _, m := range subscription.members {
			claims := make([]claim, 0, len(u.members[m].Current))
			for id, partitions := range u.members[m].Current {
				if t, ok := u.numbers[id]; ok && subscribed[t] == s {
					claims = append(claims, claim{t, partitions, link{limit: u.own(m, t, partitions)}})
				}
			}
			slices.SortFunc(claims, func(a, b claim) int { return cmp.Compare(a.topic, b.topic) })
			u.claims[m] = claims
		}
	}
}

func (u *uniform) own(member int, topic int32, partitions []int32) (owned int32) {
	for _, p := range partitions {
		if u.isOwner(nobody, topic, p) {
			u.owners[topic][p] = int32(member)
			owned++
		}
	}
	return owned
}

func (u *uniform) isOwner(member int, topic, partition int32) bool {
	owners := u.owners[topic]
	return partition >= 0 && int(partition) < len(owners) && owners[partition] == int32(member)
}

// release frees the partitions that their owners cannot keep.
func (u *uniform) release() {
	for m, claims := range u.claims {
		for _, c := range claims {
			for i, surplus := len(c.partitions)-1, c.limit-c.flow; surplus > 0; i-- {
				if p := c.partitions[i]; u.isOwner(m, c.topic, p) {
					u.owners[c.topic][p] = nobody
					surplus--
				}
			}
		}
	}
}

// deal hands out the free partitions. The members of a subscription take turns, which spreads each topic over them:
// topics differ in traffic far more than the partitions of one do.
func (u *uniform) deal(n *network) {
	next := make([]int, len(u.topics))
	for s, subscription := range u.subscriptions {
		turns := n.turns(subscription.members)
		for topic, count := range n.gains(s) {
			for ; count > 0; next[topic]++ {
				if owner := &u.owners[topic][next[topic]]; *owner == nobody {
					*owner, turns = turns[0], turns[1:]
					count--
				}
			}
		}
	}
}

func (u *uniform) assignments() []Assignment {
	assignments := emptyAssignments(len(u.members))
	for t, id := range u.topics {
		for p, m := range u.owners[t] {
			assignments[m][id] = append(assignments[m][id], int32(p))
		}
	}
	return assignments
}
