package peer_test

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/internal/peer"
)

func TestTheMessagesOfLagAreFrozen(t *testing.T) {
	var seen journal
	play(t, func(s *stage) {
		to, _ := s.serveBroker(2)
		from := peer.NewSwitchboard(peer.NewHost(tap{&s.network, &seen}, 1, slog.New(slog.DiscardHandler)))
		defer from.Close()
		callWithExamples(s, peer.FindBacklogs, from, to)
	})
	for _, want := range []string{
		`{"method":"FindBacklogs","timeoutMs":59900,`,
		`"args":[{"Topic":"BgAAAAAAAAAAAAAAAAAAAA","Partition":7,"LeaderEpoch":8,"Offsets":[10]}]}`,
		`{"result":[{"End":3,"Timestamps":[5]}]}`,
	} {
		if !strings.Contains(seen.String(), want) {
			t.Errorf("no %s in:\n%s", want, &seen)
		}
	}
}
