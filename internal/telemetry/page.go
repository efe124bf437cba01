package telemetry

import (
	"bufio"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

var refusals = []*kerr.Error{
	kerr.ThrottlingQuotaExceeded, kerr.UnknownSubscriptionID, kerr.UnsupportedCompressionType, kerr.TelemetryTooLarge,
	kerr.InvalidRecord, kerr.InvalidRequest,
}

// WriteMetrics writes the receiver's own metrics, and the clients' but for those that name what the reader may not see.
func (r *Receiver) WriteMetrics(to io.Writer, visible func(kmsg.ACLResourceType, string) bool) {
	own, reports := r.snapshot()
	w := bufio.NewWriterSize(to, 64<<10)
	_, _ = w.Write(own) // as below

	type sample struct {
		*series
		who string
	}
	hidden, byName := r.hider(visible), map[string][]sample{} // the samples of a metric must come together
	for _, report := range reports {
		if slices.ContainsFunc(report.about.subjects, hidden) {
			continue
		}
		for i := range report.series {
			if s := &report.series[i]; !slices.ContainsFunc(s.subjects, hidden) {
				byName[s.name] = append(byName[s.name], sample{s, report.who})
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		for _, s := range byName[name] {
			line := append(append(append(append(w.AvailableBuffer(), name...), '{'), s.who...), s.labels...)
			_, _ = w.Write(append(strconv.AppendFloat(append(line, "} "...), s.value, 'g', -1, 64), '\n'))
		}
	}
	_ = w.Flush() // it fails only if the scraper has gone
}

func (r *Receiver) snapshot() (own []byte, reports []*report) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sweepLocked(time.Now())
	own = fmt.Appendf(own, "klamm_telemetry_instances %d\nklamm_telemetry_untracked_requests_total %d\n",
		len(r.instances), r.untracked)
	own = fmt.Appendf(own, "klamm_telemetry_series %d\n", r.store.series)
	for reason, count := range r.store.lost {
		own = fmt.Appendf(own, "klamm_telemetry_points_dropped_total{reason=%q} %d\n", lossNames[reason], count)
	}
	for _, refusal := range refusals {
		own = fmt.Appendf(own, "klamm_telemetry_requests_refused_total{error=%q} %d\n", refusal.Message, r.refusals[refusal])
	}
	return own, slices.Collect(maps.Values(r.store.reports))
}

// hider asks once about each subject.
func (r *Receiver) hider(visible func(kmsg.ACLResourceType, string) bool) func(subject) bool {
	image, hidden := r.view.Image(), map[subject]bool{}
	return func(s subject) bool {
		answer, asked := hidden[s]
		if !asked {
			name := s.name
			// Java clients may put underscores for the dots in a topic's name.
			if topic, found := image.Collision(name); found && s.resource == kmsg.ACLResourceTypeTopic {
				name = topic
			}
			answer = !visible(s.resource, name)
			hidden[s] = answer
		}
		return answer
	}
}
