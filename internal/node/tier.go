package node

import (
	"errors"

	"github.com/klamm-io/klamm/internal/tier/objects"
	"github.com/klamm-io/klamm/internal/tier/objects/stores"
)

// openObjects never fails: a broker without its object store still has every recent record.
func (n *Node) openObjects() objects.Store {
	settings := n.settings.Broker.Tier
	switch {
	case !settings.IsOn():
		if settings.Enabled || settings.URL != "" {
			n.logger.Warn("Tiered storage is off, since it needs both remote.log.storage.system.enable=true and klamm.tier.url")
		}
		return objects.Unusable(errors.New("this broker lacks remote.log.storage.system.enable=true or klamm.tier.url"))
	case n.objects != nil:
		return n.objects
	}
	store, err := stores.Open(stores.Options{
		URL: settings.URL, S3Endpoint: settings.S3Endpoint, S3Region: settings.S3Region,
		Encryption: settings.Encryption, KMSKey: settings.KMSKey, InstanceRole: settings.InstanceRole,
	})
	if err != nil {
		return objects.Unusable(n.settings.Conceal(err))
	}
	return store
}
