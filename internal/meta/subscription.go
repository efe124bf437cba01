package meta

import (
	"iter"

	"github.com/klamm-io/klamm/internal/meta/record"
)

// Subscription returns the settings of a subscription to clients' metrics, or nil.
func (m *Image) Subscription(name string) map[string]string {
	values, _ := m.subscriptions.Get(name)
	return values
}

// Subscriptions yields the name and the settings of each subscription, by name.
func (m *Image) Subscriptions() iter.Seq2[string, map[string]string] { return m.subscriptions.Scan }

// SubscriptionCount is the number of subscriptions.
func (m *Image) SubscriptionCount() int { return m.subscriptions.Len() }

// Subscribe is the record that replaces a subscription's settings. With none it removes the subscription.
func Subscribe(name string, values map[string]string) *record.Record {
	r := &record.Subscription{Name: name, Values: values}
	return &record.Record{Type: &record.Record_Subscription{Subscription: r}}
}

func (m *Image) setSubscription(r *record.Subscription) {
	if len(r.GetValues()) == 0 {
		m.subscriptions.Delete(r.GetName())
		return
	}
	m.subscriptions.Set(r.GetName(), r.GetValues())
}
