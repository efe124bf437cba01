package controller

import (
	"maps"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/wire"
)

// maxSubscriptions bounds the work of a request about a client's metrics, which is matched against them all.
const maxSubscriptions = 256

// alterSubscription creates a subscription with its first setting, and removes it with its last.
func (d *decision) alterSubscription(request peer.Alteration) error {
	if err := d.image().RequireLevel(meta.LevelSecurity, "subscriptions to client metrics"); err != nil {
		return err
	}
	current := d.image().Subscription(request.Subscription)
	values, err := d.altered(current, request)
	if err != nil || maps.Equal(values, current) {
		return err
	}
	if current == nil && d.image().SubscriptionCount() >= maxSubscriptions {
		return wire.Errorf(kerr.PolicyViolation,
			"There are %d subscriptions to client metrics, which is the limit; delete some.", maxSubscriptions)
	}
	if err = d.emit(meta.Subscribe(request.Subscription, values)); err == nil {
		d.account.note("Altered a subscription to client metrics", "name", request.Subscription, "keys", keysOf(request))
	}
	return err
}
