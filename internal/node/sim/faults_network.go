package sim

import (
	"fmt"
	"time"
)

var severed = impairment{cuts: 1}

// routesOf lists the routes between a node and others: out of it, into it, or both.
func routesOf(m *machine, others []*machine, out, in bool) (routes []route) {
	for _, other := range others {
		if out {
			routes = append(routes, route{m.host, other.host})
		}
		if in {
			routes = append(routes, route{other.host, m.host})
		}
	}
	return routes
}

// everyRouteOf includes those to and from the clients.
func (s *strike) everyRouteOf(m *machine) []route {
	return append(routesOf(m, s.machines, true, true), route{m.host, clientHost}, route{clientHost, m.host})
}

func (s *strike) impair(routes []route, by impairment, what string) (mend func()) {
	s.note("%s", what)
	undo := s.network.impair(routes, by)
	return func() {
		s.note("no longer: %s", what)
		undo()
	}
}

func (s *strike) impairAWhile(routes []route, by impairment, format string, args ...any) {
	defer s.impair(routes, by, fmt.Sprintf(format, args...))()
	s.last()
}

// isolate leaves the node its clients, who go on asking it what it can no longer know.
func (s *strike) isolate() {
	m, way := s.target(), s.random.IntN(4)
	out, in := way != 0, way != 1
	s.impairAWhile(routesOf(m, s.machines, out, in), severed, "%s is cut off from all nodes (out %v, in %v)", m, out, in)
}

func (s *strike) cut() {
	m, other, both := s.target(), s.target(), s.random.IntN(2) == 0
	s.impairAWhile(routesOf(m, []*machine{other}, true, both), severed, "%s cannot reach %s (both ways %v)", m, other, both)
}

// freeze is a pause as others see it. Goroutines cannot be stopped, so the node's own timers run on.
func (s *strike) freeze() {
	m := s.target()
	s.impairAWhile(s.everyRouteOf(m), severed, "%s is frozen", m)
}

func (s *strike) delay() {
	m, by := s.target(), pick(s.random, 100*time.Millisecond, 500*time.Millisecond, 2*time.Second)
	s.impairAWhile(s.everyRouteOf(m), impairment{delay: by}, "%s has delays of up to %v", m, by)
}

// resetConnections first holds a node's answers back, so that there are some to lose.
func (s *strike) resetConnections() {
	m := s.target()
	routes := append(routesOf(m, s.machines, s.random.IntN(2) == 0, false), route{m.host, clientHost})
	defer s.impair(routes, severed, fmt.Sprint(m, " has its answers held back"))()
	time.Sleep(between(s.random, 0, time.Second))
	s.note("%s has its connections reset", m)
	s.network.reset(m.host)
}

// strandLeader takes a leader's followers away one by one, and then the leader, which may come back with less. The
// follower that went last, and so has the most, comes back last.
func (s *strike) strandLeader() {
	var mends []func()
	unseen := s.random.IntN(2) == 0 // by the controllers too
	for _, i := range s.random.Perm(len(s.brokers)) {
		m := s.brokers[i]
		switch {
		case m == s.leader:
			continue
		case unseen:
			mends = append(mends, s.impair(s.everyRouteOf(m), severed, fmt.Sprint(m, " is frozen")))
		default:
			routes := routesOf(s.leader, []*machine{m}, true, true)
			mends = append(mends, s.impair(routes, severed, fmt.Sprint(s.leader, " cannot reach ", m)))
		}
		time.Sleep(between(s.random, time.Second, 3*time.Second))
	}
	how, what := pick(s.random, unpowered(s.random), wiped), "loses power or is wiped"
	if s.random.IntN(4) == 0 || !spareCopy(s.layout) || s.victim(s.leader) != s.leader {
		how, what = killed, "is killed"
	}
	s.takeDown(s.leader, how, what)
	for i, mend := range mends {
		if unseen && i == len(mends)-1 {
			time.Sleep(between(s.random, 0, longestFault))
		}
		mend()
	}
}
