package telemetry

import "math"

const (
	// maxNameBytes bounds the name of a metric or of a label.
	maxNameBytes = 256
	// maxClientSeries keeps one client from taking more than a twentieth of maxSeries.
	maxClientSeries = 5000
)

// A loss is a reason for which a point is not shown.
type loss int

const (
	kept loss = iota - 1
	unsubscribed
	unsupported
	oversized
	duplicate
	overLimit
)

var lossNames = [...]string{"unsubscribed", "type", "size", "duplicate", "limit"}

type losses [len(lossNames)]int64

// seriesKey tells one client's series apart, as they are shown.
type seriesKey struct{ name, labels string }

type series struct {
	seriesKey
	subjects []subject
	source   string // the name that the client gave it
	kind     kind
	value    float64
	at       uint64 // of its latest point
}

// A harvest is what one push has to show.
type harvest struct {
	decoder
	demand *demand
	// about is the attributes of the first resource. Clients have only one, though Java's repeats it for each metric.
	// It is nil if there is none, or none within the limits.
	about  *labelSet
	series []series
	places map[seriesKey]int // in series
	lost   losses
}

func newHarvest(c *call) *harvest { return &harvest{demand: &c.demand, places: map[seriesKey]int{}} }

// read keeps nothing of its input's memory.
func (h *harvest) read(data []byte) error {
	first, aboutLoss := true, kept
	for resource := range h.each(data, dataResourceMetrics) {
		if first {
			about, lost := h.labels(h.one(resource, resourceItself).bytes, resourceAttribute)
			if first, aboutLoss = false, lost; lost == kept {
				h.about = &about
			}
		}
		for scope := range h.each(resource, resourceScopes) {
			for metric := range h.each(scope, scopeMetric) {
				h.readMetric(metric, aboutLoss)
			}
		}
	}
	return h.err
}

// readMetric shows nothing of a client whose resource is lost, since that says who may see its series.
func (h *harvest) readMetric(metric []byte, reason loss) {
	name, of, data := h.metric(metric)
	template := series{source: string(name), kind: of}
	switch {
	case len(name) == 0 || len(name) > maxNameBytes:
		reason = oversized
	case !h.demand.wants(template.source):
		reason = unsubscribed
	case of == otherKind:
		reason = unsupported
	default:
		template.name = clientPrefix + identifier(template.source)
	}
	for point := range h.each(data, dataPoint) {
		lost := reason
		if lost == kept {
			lost = h.readPoint(template, point)
		}
		if lost != kept {
			h.lost[lost]++
		}
	}
}

func (h *harvest) readPoint(s series, point []byte) loss {
	// Java's averages are NaN while they have no samples. That is no value, and no loss.
	if s.value, s.at = h.point(point); math.IsNaN(s.value) {
		return kept
	}
	set, lost := h.labels(point, pointAttribute)
	if lost != kept {
		return lost
	}
	s.labels, s.subjects = set.text, set.subjects
	place, seen := h.places[s.seriesKey]
	switch {
	case !seen && len(h.series) >= maxClientSeries:
		return overLimit
	case !seen:
		h.places[s.seriesKey], h.series = len(h.series), append(h.series, s)
	case s.kind == delta && h.series[place].kind == delta && h.series[place].source == s.source:
		h.series[place].value += s.value
	default:
		h.series[place] = s
		return duplicate
	}
	return kept
}
