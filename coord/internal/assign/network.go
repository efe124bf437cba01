package assign

import (
	"iter"
	"slices"
)

// A network decides how many partitions of each topic a member keeps and gains, as a flow of least cost. A unit of flow
// is a partition. It runs from a member to a topic, either over the member's claim, which is free, or through its
// subscription, which costs one move. Members that subscribe alike share that node, so the usual group has as many
// links as members, topics and claims together, and not their product.
type network struct {
	nodes  []node // topics, then subscriptions, then members; each by its number in the roster
	roster *roster
	joins  []link // by member: to its subscription
	queue  []int32
	// By node. These are apart from the nodes, because the loops over a subscription's topics need nothing else.
	distance []int64
}

type node struct {
	links  []*link // in either direction
	topics []int32 // of a subscription: links without cost or limit, which only come to exist when they carry flow
	size   int32   // of a topic
	free   int32   // of a topic: partitions that nobody has yet
	load   int32   // of a member
	next   int     // how many of topics, and then of links, are known to lead nowhere
	queued bool
}

type link struct {
	from, to    int32
	flow, limit int32
	moves       int32 // the cost of a unit
}

// A part is a set of nodes that is balanced without regard to the others.
type part struct{ topics, subscriptions, members []int32 }

func newNetwork(r *roster, partitions [][]int32, claims [][]claim) *network {
	size := len(r.topics) + len(r.subscriptions) + len(r.order)
	n := &network{
		nodes: make([]node, size), distance: make([]int64, size),
		roster: r, joins: make([]link, len(r.order)),
	}
	for t := range r.topics {
		n.nodes[t].size = int32(len(partitions[t]))
	}
	for s, subscription := range r.subscriptions {
		n.nodes[n.subscriptionNode(s)].topics = subscription.topics
	}
	for _, m := range r.order {
		member := n.memberNode(m)
		n.nodes[member].links = make([]*link, 0, len(claims[m])+1)
		for i := range claims[m] {
			c := &claims[m][i]
			c.from, c.to = member, c.topic
			n.connect(&c.link)
		}
		n.joins[m] = link{from: member, to: n.subscriptionNode(r.subscribesAs[m]), limit: unlimited, moves: 1}
		n.connect(&n.joins[m])
	}
	return n
}

func (n *network) subscriptionNode(s int) int32 { return int32(len(n.roster.topics) + s) }

func (n *network) memberNode(m int) int32 { return n.subscriptionNode(len(n.roster.subscriptions) + m) }

func (n *network) connect(l *link) {
	n.nodes[l.from].links = append(n.nodes[l.from].links, l)
	n.nodes[l.to].links = append(n.nodes[l.to].links, l)
}

func (n *network) whole() (p part) {
	for t := range n.roster.topics {
		p.topics = append(p.topics, int32(t))
	}
	for s := range n.roster.subscriptions {
		p.subscriptions = append(p.subscriptions, n.subscriptionNode(s))
	}
	// Members with little choice go first, which spares taking partitions back for them.
	byChoice := func(a, b subscription) int { return len(a.topics) - len(b.topics) }
	for _, s := range slices.SortedStableFunc(slices.Values(n.roster.subscriptions), byChoice) {
		for _, m := range s.members {
			p.members = append(p.members, n.memberNode(m))
		}
	}
	return p
}

// balance tries to give every member the average load, rounded down, and then the remainder one each. If that fails,
// the members that fell short, with all whom they could take from, have too few partitions between them. Every even
// assignment leaves those partitions to those members, so the two sides are problems of their own.
func (n *network) balance(p part) {
	var total int32
	for _, t := range p.topics {
		n.nodes[t].free = n.nodes[t].size
		total += n.nodes[t].size
	}
	if total == 0 {
		return
	}
	average, remainder := total/int32(len(p.members)), total%int32(len(p.members))
	kept := n.keep(p, average)
	if n.fill(p, average, total-remainder-kept) && n.fill(p, average+1, remainder) {
		return
	}
	poor, rich := n.split(p)
	n.balance(poor)
	n.balance(rich)
}

// keep lets each member keep up to quota partitions. It goes round the member's claims, from a different one for each
// member, so that what is given up comes from all topics.
func (n *network) keep(p part, quota int32) (kept int32) {
	var open []*link
	for first, m := range p.members {
		member := &n.nodes[m]
		open = append(open[:0], member.links...)
		for member.load < quota {
			open = slices.DeleteFunc(open, func(l *link) bool { return l.moves > 0 || l.flow == l.limit })
			if len(open) == 0 {
				break
			}
			for i := range min(len(open), int(quota-member.load)) {
				l := open[(first+i)%len(open)]
				l.flow++
				member.load++
				n.nodes[l.to].free--
			}
		}
		kept += member.load
	}
	return kept
}

// split parts the nodes that the last search reached from the others, and takes all flow away.
func (n *network) split(p part) (reached, others part) {
	reached.topics, others.topics = n.divide(p.topics)
	reached.subscriptions, others.subscriptions = n.divide(p.subscriptions)
	reached.members, others.members = n.divide(p.members)
	for _, s := range others.subscriptions {
		n.nodes[s].topics = slices.DeleteFunc(n.nodes[s].topics, n.reached)
	}
	return reached, others
}

func (n *network) divide(nodes []int32) (reached, others []int32) {
	for _, i := range nodes {
		node := &n.nodes[i]
		node.load = 0
		node.links = slices.DeleteFunc(node.links, func(l *link) bool {
			l.flow = 0
			return l.limit == 0 || n.reached(l.from) != n.reached(l.to)
		})
		if n.reached(i) {
			reached = append(reached, i)
		} else {
			others = append(others, i)
		}
	}
	return reached, others
}

// gains yields topics, and how many of their partitions go to a subscription's members as new ones.
func (n *network) gains(subscription int) iter.Seq2[int32, int32] {
	from := n.subscriptionNode(subscription)
	return func(yield func(topic, count int32) bool) {
		for _, l := range n.nodes[from].links {
			if l.from == from && !yield(l.to, l.flow) {
				return
			}
		}
	}
}

// turns lists members in rotation, each as often as it gains a partition. It uses up their flow.
func (n *network) turns(members []int) (turns []int32) {
	for waiting := slices.Clone(members); len(waiting) > 0; {
		waiting = slices.DeleteFunc(waiting, func(m int) bool { return n.joins[m].flow == 0 })
		for _, m := range waiting {
			n.joins[m].flow--
			turns = append(turns, int32(m))
		}
	}
	return turns
}
