package admin

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/auth/certs"
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/wire"
)

// prepare does for the settings of one broker what only that broker can: it tries their key and trust stores, and
// encrypts their passwords, which so never reach a controller.
func (e edit) prepare(broker int32, own *config.Settings, image *meta.Image) ([]config.Change, error) {
	if config.SetsStores(e.changes) {
		if broker != own.Broker.NodeID {
			return nil, wire.Errorf(kerr.InvalidRequest, "Ask broker %d itself to change its key or trust stores.", broker)
		}
		if err := image.RequireLevel(meta.LevelSecurity, "dynamic key and trust stores"); err != nil {
			return nil, err
		}
	}
	if broker != own.Broker.NodeID {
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
