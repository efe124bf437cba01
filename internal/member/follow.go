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

// catchUp publishes nothing before index, so that the broker never leads under an epoch of its last run.
func (m *Member) catchUp(ctx context.Context, index uint64) error {
	image := m.Image()
	for image.Index < index {
		delta, err := m.fetch(ctx, image)
		if err != nil {
			return err
		}
		image = delta.Image
	}
	m.publish(meta.Diff(m.Image(), image))
	return nil
}

func (m *Member) follow(ctx context.Context) {
	defer close(m.done)
	for {
		delta, err := m.fetch(ctx, m.Image())
		if m.err = context.Cause(ctx); m.err == nil {
			m.err = err
		}
		if m.err != nil {
			return
		}
		m.publish(delta)
	}
}

// fetch waits for the next change to an image.
func (m *Member) fetch(ctx context.Context, image *meta.Image) (*meta.Delta, error) {
	update, err := m.options.Controller.FetchMetadata(ctx, image.Index)
	if err != nil {
		return nil, fmt.Errorf("following the metadata log: %w", err)
	}
	if update.Image != nil {
		return meta.Diff(image, update.Image), nil
	}
	builder := meta.NewBuilder(image)
	for _, entry := range update.Entries {
		if err := builder.Apply(entry.Index, entry.Batch); err != nil {
			return nil, err
		}
	}
	return builder.Delta(), nil
}

func (m *Member) publish(delta *meta.Delta) {
	last := m.current.Load()
	next := &view{image: delta.Image, settings: last.settings, replaced: make(chan struct{})}
	id := m.options.Settings.Broker.NodeID
	cluster, node := next.image.BrokerConfig(meta.AllBrokers), next.image.BrokerConfig(id)
	if !maps.Equal(cluster, last.image.BrokerConfig(meta.AllBrokers)) || !maps.Equal(node, last.image.BrokerConfig(id)) {
		next.settings = m.options.Settings.WithDynamic(cluster, node)
	}
	m.options.Apply(delta, next.settings)
	m.current.Store(next)
	close(last.replaced)
}
