package apis

import (
	"fmt"
	"sync"

	"github.com/VictoriaMetrics/metrics"

	"github.com/klamm-io/klamm/internal/peer"
)

// route is a row of the table with its metrics, which appear with their first request.
type route struct {
	api
	stats  []func() *requestStats // by version
	shapes []func() shape         // likewise
	errors *errorCounts
}

// requestStats is all that an answered request adds to. The versions of an API share their summaries.
type requestStats struct {
	count *metrics.Counter
	requestTimes
}

func newRoute(row api, set *metrics.Set, log *RequestLog) *route {
	r := &route{api: row, errors: newErrorCounts(row, set)}
	for version := range row.last + 1 {
		r.shapes = append(r.shapes, sync.OnceValue(func() shape { return shapeOf(row.key, version) }))
		r.stats = append(r.stats, sync.OnceValue(func() *requestStats {
			name := fmt.Sprintf(`kafka_network_requestmetrics_requests_total{request=%q,version="%d"}`, row.name, version)
			return &requestStats{set.GetOrCreateCounter(name), log.timesOf(row.name)}
		}))
	}
	return r
}

func (s *Server) addRoutes(set *metrics.Set) {
	for _, row := range s.table() {
		switch {
		case row.key == peer.HelloKey:
			s.hello = newRoute(row, set, s.diagnostics.Requests)
		case row.on&s.role != 0:
			s.routes = append(s.routes, make([]*route, int(row.key)+1-len(s.routes))...)
			s.routes[row.key] = newRoute(row, set, s.diagnostics.Requests)
		}
	}
}

// route returns the row for a key, or nil.
func (s *Server) route(key int16) *route {
	switch {
	case key >= 0 && int(key) < len(s.routes):
		return s.routes[key]
	case key == peer.HelloKey:
		return s.hello
	default:
		return nil
	}
}
