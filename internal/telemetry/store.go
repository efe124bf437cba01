package telemetry

import (
	"cmp"
	"time"

	"github.com/klamm-io/klamm/internal/config"
)

// The limits on what a broker shows of all its clients. Those that came first keep their place.
const (
	maxSeries    = 100_000
	maxTextBytes = 32 << 20 // of names and labels, as they are written
)

// infoName is the series that has the rest of what is known of a client, to be joined with its others.
const infoName = "klamm_telemetry_client_info"

// A report is the series of one client. It is immutable, so a scrape writes it out without the lock.
type report struct {
	who    string    // the labels that begin each series
	about  *labelSet // a reader who may not see one of its subjects sees nothing of the client, whose id may name it too
	series []series  // the first is infoName
	bytes  int
	expiry time.Time
}

// store is the latest report of each client.
type store struct {
	reports       map[clientKey]*report
	series, bytes int
	lost          losses
}

func (s *store) remove(key clientKey) {
	if old := s.reports[key]; old != nil {
		s.series, s.bytes = s.series-len(old.series), s.bytes-old.bytes
		delete(s.reports, key)
	}
}

func (s *store) expire(now time.Time) {
	for key, old := range s.reports {
		if !now.Before(old.expiry) {
			s.remove(key)
		}
	}
}

func (s *store) put(c *call, pushed *harvest) {
	if old := s.reports[c.clientKey]; old != nil && c.now.Before(old.expiry) {
		pushed.about = cmp.Or(pushed.about, old.about)
		pushed.carryOn(old.series[1:])
	}
	s.remove(c.clientKey)
	for reason, count := range pushed.lost {
		s.lost[reason] += count
	}
	if len(c.metrics) == 0 || pushed.about == nil {
		return
	}
	fact := func(selector config.Selector) string { return pair(selector.String(), c.facts[selector]) }
	next := &report{
		who:   (fact(config.ByClientID) + fact(config.ByInstanceID) + pair(principalLabel, c.principal))[1:],
		about: pushed.about, expiry: c.expiry(),
	}
	about := fact(config.BySoftwareName) + fact(config.BySoftwareVersion) + fact(config.BySourceAddress) + pushed.about.text
	if !s.admit(next, series{seriesKey: seriesKey{infoName, about}, kind: gauge, value: 1}) {
		s.lost[overLimit] += int64(len(pushed.series))
		return
	}
	for _, one := range pushed.series {
		if !s.admit(next, one) {
			s.lost[overLimit]++
		}
	}
	s.reports[c.clientKey] = next
}

func (s *store) admit(into *report, one series) bool {
	bytes := len(one.name) + len(into.who) + len(one.labels)
	if s.series >= maxSeries || s.bytes+bytes > maxTextBytes {
		return false
	}
	into.series, into.bytes = append(into.series, one), into.bytes+bytes
	s.series, s.bytes = s.series+1, s.bytes+bytes
	return true
}

// carryOn adds deltas to the sums so far. It keeps the sums that the push leaves out, as clients do with those that
// have not changed, as far as there is room after the others.
func (h *harvest) carryOn(earlier []series) {
	for _, old := range earlier {
		place, pushed := h.places[old.seriesKey]
		switch {
		case old.kind == gauge:
		case !pushed && h.demand.wants(old.source) && len(h.series) < maxClientSeries:
			h.series = append(h.series, old)
		case !pushed || h.series[place].kind != delta:
		case old.at != 0 && old.at == h.series[place].at: // a push is sent again if its reply is lost
			h.series[place].value = old.value
		default:
			h.series[place].value += old.value
		}
	}
}
