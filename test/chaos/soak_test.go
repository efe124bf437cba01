//go:build linux

package chaos_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/klamm-io/klamm/test/internal/broker"
)

const (
	// The samples fall into periods, of which the first two are the warm-up.
	periods, warmUp, samplesPerPeriod = 6, 2, 9
	mebibyte                          = 1 << 20
)

// A gauge is something of which a node must not hold ever more.
type gauge struct {
	name, metric string
	unit         float64
	// noise is a rise, in units, that says nothing. So does one of a tenth.
	noise float64
}

var gauges = []gauge{
	{"live heap, MiB", "go_memstats_heap_alloc_bytes", mebibyte, 1},
	{"resident, MiB", "process_resident_memory_bytes", mebibyte, 8},
	{"goroutines", "go_goroutines", 1, 10},
	{"descriptors", "process_open_fds", 1, 10},
}

// rises judges the medians of the periods after the warm-up. A leak shows even without the largest step, which may be
// one more buffer in a pool.
func (g gauge) rises(medians []float64) bool {
	var step float64
	for i, next := range medians[1:] {
		step = max(step, next-medians[i])
	}
	rise, allowed := medians[len(medians)-1]-medians[0], max(g.noise, medians[0]/10)
	return rise > allowed && rise-step > allowed/2
}

func TestSoakTellsALeakFromNoise(t *testing.T) {
	for _, c := range []struct {
		medians []float64
		leak    bool
	}{
		{[]float64{100, 104, 108, 112}, true},
		{[]float64{100, 130, 125, 160}, true},
		{[]float64{100, 103, 106, 109}, false},
		{[]float64{100, 150, 150, 150}, false},
		{[]float64{100, 100, 150, 150}, false},
		{[]float64{100, 140, 90, 101}, false},
		{[]float64{10, 12, 14, 16}, false},
	} {
		if got := (gauge{noise: 10}).rises(c.medians); got != c.leak {
			t.Errorf("%v rises: %v", c.medians, got)
		}
	}
}

func TestSoakHoldsMemoryGoroutinesAndDescriptorsFlat(t *testing.T) {
	_, peerProtocol := chooseSeed(t)
	l := startCluster(t, replicas+1, peerProtocol,
		"metadata.log.max.record.bytes.between.snapshots=65536", // the log since the last is in memory
		"log.retention.ms=40000", "log.roll.ms=5000", "producer.id.expiration.ms=30000",
		"offsets.retention.minutes=1", "offsets.retention.check.interval.ms=2000",
		"transactional.id.expiration.ms=30000", "transaction.remove.expired.transaction.cleanup.interval.ms=2000",
	).startLoad()
	expire := []kadm.AlterConfig{{Name: "cleanup.policy", Value: new("compact,delete")}} // since it gets ever new keys
	altered, err := kadm.NewClient(l.client()).AlterTopicConfigs(t.Context(), expire, compacted)
	broker.Must(t, err)
	broker.Must(t, altered[0].Err)
	logged := l.watchLogs()
	l.unruly.Store(true)
	l.startOperator()
	l.startChurn()

	samples := map[*member][]map[gauge]float64{}
	ticker := time.NewTicker(*duration / (periods * samplesPerPeriod))
	defer ticker.Stop()
	for period := range periods {
		for range samplesPerPeriod {
			<-ticker.C
			for _, m := range l.members {
				samples[m] = append(samples[m], l.sample(m))
			}
		}
		l.keepProfiles(period + 1)
	}
	l.judgeTrends(samples)
	if logged(fencing) {
		t.Errorf("a live broker has been fenced; see the logs in %s", l.results)
	}
	l.unruly.Store(false)
	l.awaitWrites()
	l.awaitEveryone()
	broker.Must(t, errors.Join(l.firstFailure(), l.tally.check()))
	l.stop()
	l.working.Wait()
	t.Log(l.history.Summary())
}

// sample collects the node's garbage first, so that its heap is what is live. A pool is empty after the second time.
func (l *load) sample(m *member) map[gauge]float64 {
	var page string
	l.await("the metrics of "+m.String(), func() (err error) {
		m.mustRun()
		for _, path := range []string{"/debug/pprof/heap?gc=1", "/debug/pprof/heap?gc=1", "/metrics"} {
			if page, err = m.get(path); err != nil {
				break
			}
		}
		return err
	})
	values := map[gauge]float64{}
	for _, g := range gauges {
		if values[g] = sum(page, g.metric) / g.unit; values[g] == 0 {
			l.t.Fatalf("%s has no %s", m, g.metric)
		}
	}
	return values
}

// keepProfiles leaves what it takes to find a leak: the difference between two periods.
func (l *load) keepProfiles(period int) {
	for _, m := range l.members {
		for _, kind := range []string{"heap", "goroutine"} {
			profile, err := m.get("/debug/pprof/" + kind + "?gc=1")
			broker.Must(l.t, err)
			l.keep(fmt.Sprintf("node-%d.%s.%d.pprof", m.id, kind, period), profile)
		}
	}
}

func (l *load) judgeTrends(samples map[*member][]map[gauge]float64) {
	var table strings.Builder
	for _, g := range gauges {
		for _, m := range l.members {
			fmt.Fprintf(&table, "\n%-15s %s", g.name, m)
			var medians []float64
			for period := range slices.Chunk(samples[m], samplesPerPeriod) {
				var values []float64
				for _, sample := range period {
					values = append(values, sample[g])
				}
				slices.Sort(values)
				medians = append(medians, values[len(values)/2])
				fmt.Fprintf(&table, " %8.1f", values[len(values)/2])
			}
			if g.rises(medians[warmUp:]) {
				l.t.Errorf("%s of %s: rises from %.1f to %.1f", g.name, m, medians[warmUp], medians[periods-1])
			}
		}
	}
	l.t.Logf("medians of each %v, of which the first %d are the warm-up:%s", *duration/periods, warmUp, &table)
}
