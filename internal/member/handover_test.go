package member_test

import (
	"sync"
	"testing"
	"time"
)

// pair starts two brokers, of which the first leads a partition.
func (r *rig) pair(overrides ...string) (leader, follower *broker) {
	leader, follower = r.broker(1, overrides...).start(), r.broker(2).start()
	check(r.T, leader.Await(r.Context(), r.create("a", 1, 2)))
	return leader, follower
}

func TestAHandOverMovesLeadershipAndTheLastBrokerNeedsNone(t *testing.T) {
	withQuorum(t, 3, func(r *rig) {
		leader, follower := r.pair()
		r.takes(300*time.Millisecond, 500*time.Millisecond, func() { leader.HandOver(r.Context()) })
		for _, b := range []*broker{leader, follower} {
			if p := b.Image().Topic("a").Partitions[0]; p.Leader != 2 || !b.Image().Broker(1).Fenced {
				t.Errorf("the partition is %+v, and its old leader %+v", p, b.Image().Broker(1))
			}
		}
		r.takes(0, 0, func() { follower.HandOver(r.Context()) })
	})
}

func TestAHandOverOutlastsAnElection(t *testing.T) {
	withQuorum(t, 3, func(r *rig) {
		leader, follower := r.pair()
		r.leader(nil).kill()
		leader.HandOver(r.Context())
		if p := follower.Image().Topic("a").Partitions[0]; p.Leader != 2 {
			t.Errorf("the partition is %+v", p)
		}
	})
}

func TestBrokersThatStopTogetherDoNotWaitForEachOther(t *testing.T) {
	withQuorum(t, 3, func(r *rig) {
		leader, follower := r.pair()
		r.takes(0, 500*time.Millisecond, func() {
			var stopping sync.WaitGroup
			stopping.Go(func() { leader.HandOver(r.Context()) })
			stopping.Go(func() { follower.HandOver(r.Context()) })
			stopping.Wait()
		})
	})
}

func TestAHandOverThatCannotHelpIsGivenUp(t *testing.T) {
	for name, c := range map[string]struct {
		setting string
		fault   func(*voter)
		most    time.Duration
	}{
		"switched off":  {"controlled.shutdown.enable=false", func(*voter) {}, 0},
		"voters down":   {"controlled.shutdown.enable=true", (*voter).kill, 100 * time.Millisecond},
		"voters silent": {"controlled.shutdown.enable=true", func(v *voter) { v.listener.Freeze() }, 5 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			withQuorum(t, 3, func(r *rig) {
				leader, _ := r.pair(c.setting)
				for _, v := range r.voters {
					c.fault(v)
				}
				r.takes(0, c.most, func() { leader.HandOver(r.Context()) })
			})
		})
	}
}
