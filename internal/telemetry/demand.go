package telemetry

import (
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/klamm-io/klamm/internal/auth/java"
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/uuid"
)

const (
	allMetrics = "*"
	// maxFactBytes is how much of a principal, a client id or the name of a client's software is matched and shown.
	maxFactBytes = 256
)

// Clip returns the part of a fact about a client that is used, and does not keep the rest in memory.
func Clip(fact string) string {
	if len(fact) > maxFactBytes {
		return strings.Clone(fact[:maxFactBytes])
	}
	return fact
}

func (c Client) facts(id uuid.UUID) config.ClientFacts {
	const unknown = "unknown" // Kafka's word for a client that has not named its software
	facts := config.ClientFacts{
		config.ByInstanceID: id.String(), config.ByClientID: Clip(c.ID),
		config.BySoftwareName: unknown, config.BySoftwareVersion: unknown,
		config.BySourceAddress: java.Address(c.Address.Addr()), config.BySourcePort: strconv.Itoa(int(c.Address.Port())),
	}
	if c.SoftwareName != "" {
		facts[config.BySoftwareName], facts[config.BySoftwareVersion] = Clip(c.SoftwareName), Clip(c.SoftwareVersion)
	}
	return facts
}

// subscriptions is those of one image, ready for matching. It is immutable.
type subscriptions struct {
	index      uint64 // of the image
	generation uint64 // rises with each change
	stored     map[string]map[string]string
	read       []config.Subscription
}

// follow returns the subscriptions of a later image.
func (s *subscriptions) follow(image *meta.Image) *subscriptions {
	if image.Index == s.index {
		return s
	}
	next := &subscriptions{image.Index, s.generation, maps.Collect(image.Subscriptions()), s.read}
	if maps.EqualFunc(next.stored, s.stored, maps.Equal) {
		return next
	}
	next.generation, next.read = s.generation+1, nil
	for _, values := range next.stored {
		if subscription, err := config.ReadSubscription(values); err == nil { // a controller lets no other in
			next.read = append(next.read, subscription)
		}
	}
	return next
}

// A demand is what all the subscriptions that match a client ask of it.
type demand struct {
	metrics  []string // prefixes in order, or just allMetrics
	interval time.Duration
	// id changes with the above. Every broker works out the same one, so a client may push to any.
	id         int32
	generation uint64
}

func (s *subscriptions) demandOf(facts *config.ClientFacts) demand {
	d := demand{interval: config.DefaultPushInterval, generation: s.generation}
	for i := range s.read {
		if subscription := &s.read[i]; subscription.Matches(facts) {
			d.metrics, d.interval = append(d.metrics, subscription.Metrics...), min(d.interval, subscription.Interval)
		}
	}
	slices.Sort(d.metrics)
	if d.metrics = slices.Compact(d.metrics); slices.Contains(d.metrics, allMetrics) {
		d.metrics = []string{allMetrics}
	}
	text := fmt.Appendf(nil, "%s,%d,%s", facts[config.ByInstanceID], d.interval, strings.Join(d.metrics, ","))
	d.id = int32(crc32.ChecksumIEEE(text))
	return d
}

func (d *demand) wants(metric string) bool {
	return slices.ContainsFunc(d.metrics, func(prefix string) bool {
		return prefix == allMetrics || strings.HasPrefix(metric, prefix)
	})
}
