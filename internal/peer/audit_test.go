package peer_test

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/internal/peer"
)

func TestTheMessagesOfTheAuditAreFrozen(t *testing.T) {
	var seen journal
	play(t, func(s *stage) {
		to, _ := s.serveBroker(2)
		from := peer.NewSwitchboard(peer.NewHost(tap{&s.network, &seen}, 1, slog.New(slog.DiscardHandler)))
		defer from.Close()
		callWithExamples(s, peer.AppendAudit, from, to)
	})
	for _, want := range []string{
		`{"method":"AppendAudit","timeoutMs":59900,`,
		`"args":{"Topic":"BAAAAAAAAAAAAAAAAAAAAA","Partition":5,"Events":[{"ID":"text8","JSON":"text9"}]}}`,
		`{"result":{}}`,
	} {
		if !strings.Contains(seen.String(), want) {
			t.Errorf("no %s in:\n%s", want, &seen)
		}
	}
}
