package assign

import (
	"math"
	"slices"
)

const (
	unlimited = math.MaxInt32
	unreached = math.MaxInt64
	deadEnd   = unreached - 1 // the distance of a node that was reached, but has no shortest path left
	// A path's length counts moves first and links second. The links keep shortest paths free of cycles.
	moveLength = 1 << 32
)

// fill hands out wanted partitions to members with fewer than quota, and reports whether it could. A member may get one
// from another, which then takes something else in its place. Flow is only ever added along shortest paths, so no
// other way to the same loads has fewer moves.
func (n *network) fill(p part, quota, wanted int32) bool {
	for wanted > 0 {
		needy := slices.DeleteFunc(slices.Clone(p.members), func(m int32) bool { return n.nodes[m].load >= quota })
		n.search(p, needy)
		before := wanted
		for _, m := range needy {
			for member := &n.nodes[m]; member.load < quota && n.distance[m] == 0 && n.push(m); member.load++ {
				wanted--
			}
		}
		if wanted == before {
			return false
		}
	}
	return true
}

// search finds each node's distance from the nearest of some members. Undoing a move has a negative length, so a node
// may be visited again.
func (n *network) search(p part, members []int32) {
	for _, nodes := range [][]int32{p.topics, p.subscriptions, p.members} {
		for _, i := range nodes {
			n.distance[i], n.nodes[i].next = unreached, 0
		}
	}
	for _, m := range members {
		n.reach(m, 0)
	}
	for len(n.queue) > 0 {
		i := n.queue[0]
		n.queue = n.queue[1:]
		node, distance := &n.nodes[i], n.distance[i]
		node.queued = false
		for _, l := range node.links {
			if to, length, open := l.leave(i); open {
				n.reach(to, distance+length)
			}
		}
		for _, t := range node.topics {
			n.reach(t, distance+1)
		}
	}
}

func (n *network) reach(i int32, distance int64) {
	if distance >= n.distance[i] {
		return
	}
	n.distance[i] = distance
	if !n.nodes[i].queued {
		n.nodes[i].queued = true
		n.queue = append(n.queue, i)
	}
}

func (n *network) reached(i int32) bool { return n.distance[i] != unreached }

// push sends one unit from a node to a free partition along a shortest path, if one is left.
func (n *network) push(i int32) bool {
	node, distance := &n.nodes[i], n.distance[i]
	if node.free > 0 {
		node.free--
		return true
	}
	for ; node.next < len(node.topics); node.next++ {
		if t := node.topics[node.next]; n.distance[t] == distance+1 && n.push(t) {
			n.gain(i, t)
			return true
		}
	}
	for ; node.next < len(node.topics)+len(node.links); node.next++ {
		l := node.links[node.next-len(node.topics)]
		if to, length, open := l.leave(i); open && n.distance[to] == distance+length && n.push(to) {
			if l.from == i {
				l.flow++
			} else {
				l.flow--
			}
			return true
		}
	}
	n.distance[i] = deadEnd
	return false
}

// gain records a unit from a subscription to a topic, on a link that has no limit of its own and serves to undo it.
func (n *network) gain(subscription, topic int32) {
	links := n.nodes[subscription].links
	if last := links[len(links)-1]; last.to == topic {
		last.flow++
		return
	}
	n.connect(&link{from: subscription, to: topic, flow: 1})
}

// leave says where a link leads from one of its ends, and whether a unit can go that way.
func (l *link) leave(end int32) (to int32, length int64, open bool) {
	if l.from == end {
		return l.to, 1 + int64(l.moves)*moveLength, l.flow < l.limit
	}
	return l.from, 1 - int64(l.moves)*moveLength, l.flow > 0
}
