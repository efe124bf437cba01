package admin

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/auth/certs"
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/wire"
)

// prepare does for the settings of one broker what only that broker can: it tries their key and trust stores, and
// encrypts their passwords, which so never reach a controller.
func (e edit) prepare(broker int32, own *config.Settings) ([]config.Change, error) {
	if broker != own.Broker.NodeID {
		if config.SetsStores(e.changes) {
			return nil, wire.Errorf(kerr.InvalidRequest, "Ask broker %d itself to change its key or trust stores.", broker)
		}
		return e.changes, nil
	}
	sealed, stores, err := own.Prepare(e.changes, e.replace)
	for _, change := range stores {
		if err := own.Conceal(certs.CheckChange(change)); err != nil {
			return nil, wire.Errorf(kerr.InvalidRequest, "Listener %s cannot take these stores: %v", change.Listener, err)
		}
	}
	return sealed, err
}
