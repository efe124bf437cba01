package member

import (
	"context"
	"fmt"
	"maps"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/meta"
)

// A view is an image that the broker has applied, and the settings that follow from it.
type view struct {
	image    *meta.Image
	settings *config.Settings
	replaced chan struct{} // closed when there is a later view
}

// follow applies the metadata log until the run is over. It publishes nothing before the registration, so that the
// broker never leads under an epoch of its last run.
func (m *Member) follow(registered uint64) error {
	for image := m.Image(); ; {
		update, err := m.options.Controller.FetchMetadata(m.running, image.Index)
		if m.running.Err() != nil {
			return context.Cause(m.running)
		}
		var delta *meta.Delta
		if err == nil {
			delta, err = update.Delta(image)
		}
		if err != nil {
			return fmt.Errorf("following the metadata log: %w", err)
		}
		if image != m.Image() {
			delta = meta.Diff(m.Image(), delta.Image)
		}
		if image = delta.Image; image.Index < registered {
			continue
		}
		if err := m.checkRun(image); err != nil {
			return err
		}
		m.publish(delta)
	}
}

// checkRun keeps from the broker an image in which its id stands for another run: it would lead in that one's place.
func (m *Member) checkRun(image *meta.Image) error {
	switch self := image.Broker(m.run.ID); {
	case self == nil:
		return fmt.Errorf("broker %d is no longer registered; start it again if it should be", m.run.ID)
	case self.Epoch != m.run.Epoch:
		return fmt.Errorf("broker %d has epoch %d, and this run has %d: another process has taken its node.id, or the "+
			"quorum has been recovered", m.run.ID, self.Epoch, m.run.Epoch)
	case !meta.Supported().Contains(image.Level):
		return fmt.Errorf("the cluster runs at level %d of %s, and this release supports %s",
			image.Level, meta.Feature, meta.Supported())
	}
	return nil
}

func (m *Member) publish(delta *meta.Delta) {
	last := m.current.Load()
	next := &view{image: delta.Image, settings: last.settings, replaced: make(chan struct{})}
	cluster, node := next.image.BrokerConfig(meta.AllBrokers), next.image.BrokerConfig(m.run.ID)
	if !maps.Equal(cluster, last.image.BrokerConfig(meta.AllBrokers)) ||
		!maps.Equal(node, last.image.BrokerConfig(m.run.ID)) {
		next.settings = m.options.Settings.WithDynamic(cluster, node)
	}
	m.options.Broker.Apply(delta, next.settings)
	m.current.Store(next)
	close(last.replaced)
	m.announce()
}
