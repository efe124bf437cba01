package controller

import (
	"errors"
	"strconv"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/peer"
)

func TestSubscriptionsWaitForTheirLevelAndHaveALimit(t *testing.T) {
	alter := func(w *world, name string, op config.Op, want error) {
		t.Helper()
		changes := []config.Change{{Key: "metrics", Op: op, Value: new("*")}}
		w.decide(func(d *decision) {
			err := d.alterConfig(peer.Alteration{Scope: config.SubscriptionScope, Subscription: name, Changes: changes}).Err
			if !errors.Is(err, want) {
				t.Errorf("%s: got %v, want %v", name, err, want)
			}
		})
	}
	alter(newWorld(t, meta.Levels{Min: 1, Max: 2}), "early", config.Set, kerr.UnsupportedVersion)
	w := newWorld(t, meta.Supported())
	for i := range maxSubscriptions {
		alter(w, strconv.Itoa(i), config.Set, nil)
	}
	alter(w, "another", config.Set, kerr.PolicyViolation)
	alter(w, "7", config.Delete, nil)
	alter(w, "another", config.Set, nil)
}
