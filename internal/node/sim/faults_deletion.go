package sim

import (
	"fmt"
	"slices"
	"time"
)

// hideDeletion cuts a leader off while it takes records, deletes others at its successor, and kills the brokers that know of
// that. If the successor has written nothing, the longest log is then the one that has missed the deletion.
func (s *strike) hideDeletion() {
	operator := &consumer{client: s.client, name: fmt.Sprint("operator ", s.random.Uint32()), partition: pruned}
	if operator.learn(s.client.anyBroker(), pruned) != nil || operator.leader <= 0 {
		return
	}
	away := s.brokers[operator.leader-1]
	mend := s.impair(routesOf(away, s.machines, true, true), severed, fmt.Sprint(away, " is cut off from a deletion"))
	others := slices.DeleteFunc(slices.Clone(s.brokers), func(m *machine) bool { return m == away })
	tryAWhile(func() bool {
		return operator.learn(pick(s.random, others...), pruned) == nil && operator.leader > 0 && operator.leader != away.id &&
			operator.deleteBefore(s.brokers[operator.leader-1], s.consumed.Load()) == nil
	})
	for _, m := range others {
		s.note("%s is killed", m)
		m.halt(killed)
	}
	mend()
	for _, m := range others {
		m.resume()
	}
	tryAWhile(func() bool { return operator.atLeader(pruned, operator.checkStart) == nil })
}

// tryAWhile may give up, unlike eventually, since other faults may be in the way.
func tryAWhile(succeeds func() bool) {
	for giveUp := time.Now().Add(longestFault); time.Now().Before(giveUp) && !succeeds(); {
		time.Sleep(50 * time.Millisecond)
	}
}
