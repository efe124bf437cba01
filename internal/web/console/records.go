package console

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/survey"
)

const (
	// maxBrowsed is how many partitions are read together. Their offsets must fit into a URL.
	maxBrowsed = 512
	// How much of a value is shown in a list and on the record's own page. A key gets a quarter, and headers share one.
	listedBytes, wholeBytes = 4 << 10, 1 << 20
	maxShownHeaders         = 64
)

// containing matches a key, a value or a header, in any letter case.
func containing(text string) func(*kgo.Record) bool {
	wanted := bytes.ToLower([]byte(text))
	has := func(data []byte) bool { return len(wanted) == 0 || bytes.Contains(bytes.ToLower(data), wanted) }
	return func(r *kgo.Record) bool {
		return has(r.Key) || has(r.Value) ||
			slices.ContainsFunc(r.Headers, func(h kgo.RecordHeader) bool { return has([]byte(h.Key)) || has(h.Value) })
	}
}

// A browse is the record browser's state, which is all in its URL.
type browse struct {
	Topic, Partition, From, At, Filter, Format string
	WithAborted                                bool
	Partitions                                 []string

	Records []recordView
	// More leads on in the same direction, and Tail to what comes after this moment.
	More, Tail string
	Notes      []string
	Problem    string
}

func showRecords(v *visit) (*page, error) {
	q := v.query
	b := &browse{
		Topic: q.Get("name"), Partition: q.Get("partition"), From: cmp.Or(q.Get("from"), "newest"), At: q.Get("at"),
		Filter: q.Get("q"), Format: cmp.Or(q.Get("format"), asItFits), WithAborted: q.Has("aborted"),
	}
	topic, err := survey.OneTopic(v.ctx, v.here, b.Topic)
	if err != nil {
		return nil, err
	}
	for _, p := range topic.Partitions {
		b.Partitions = append(b.Partitions, fmt.Sprint(p.Partition))
	}
	p := topicPage("records", b.Topic, b)
	if err := b.read(v, topic); err != nil {
		refusal := explain(err)
		b.Problem, p.status = refusal.Text, refusal.Status
	}
	return p, nil
}

func (b *browse) read(v *visit, topic survey.Topic) error {
	if b.Partition != "" {
		index, err := parseNumber("The partition", b.Partition, 0, int64(len(topic.Partitions)-1))
		if err != nil {
			return err
		}
		topic.Partitions = topic.Partitions[index : index+1]
	} else if len(topic.Partitions) > maxBrowsed {
		topic.Partitions = topic.Partitions[:maxBrowsed]
		b.Notes = append(b.Notes, fmt.Sprintf("These are from the first %d partitions. Choose one to see the others.", maxBrowsed))
	}
	stretches := stretchesOf(v, topic, !b.WithAborted)
	isTail := v.query.Has("after")
	ends := parseCursor(v.query.Get("after")) // a partition that does not answer keeps its place
	for _, st := range stretches {
		ends[st.partition] = st.high
	}
	b.Tail = v.linkWith("after", ends.String(), "cursor", "")
	places := placesIn(v.query, topic)
	stretches, err := b.narrow(v, topic, stretches, places, !isTail && b.From == "newest")
	if err != nil {
		return err
	}
	for _, st := range stretches {
		delete(places, st.partition)
	}
	s := newScan(v, topic)
	s.isBackwards, s.isCommitted, s.matches = isTail || b.From == "newest", !b.WithAborted, containing(b.Filter)
	s.show = func(r *kgo.Record) recordView { return viewRecord(r, b.Format, listedBytes) }
	records, left, late, err := s.run(v.ctx, stretches)
	if err != nil {
		return err
	}
	if b.Records = records; len(places) > 0 {
		b.Notes = append(b.Notes, fmt.Sprintf("Left out for now, since no leader answers: %s.", counted(len(places), "partition")))
	}
	if late > 0 {
		b.Notes = append(b.Notes, fmt.Sprintf("Left out for now, since records are not ready, as when they are in the object store: %s.",
			counted(late, "partition")))
	}
	onward := cursorOf(left, s.isBackwards)
	if !isTail { // whose own link keeps those places
		maps.Copy(onward, places)
	}
	if len(onward) > 0 {
		b.More = v.linkWith("cursor", onward.String())
	}
	return nil
}

func newScan(v *visit, topic survey.Topic) *scan {
	return &scan{client: v.client, turns: v.console.readers, deadline: time.Now().Add(scanTime), topic: topic}
}

// stretchesOf returns the whole of each partition whose leader answers.
func stretchesOf(v *visit, topic survey.Topic, isCommitted bool) (stretches []stretch) {
	place := int64(survey.End)
	if isCommitted {
		place = survey.StableEnd
	}
	starts, ends := survey.Offsets(v.ctx, v.client, survey.Start, topic), survey.Offsets(v.ctx, v.client, place, topic)
	for _, p := range topic.Partitions {
		at := survey.Partition{Topic: *topic.Topic, Partition: p.Partition}
		if start, end := known(starts, at), known(ends, at); start != survey.Unknown && end != survey.Unknown {
			stretches = append(stretches, stretch{p.Partition, p.Leader, start, end})
		}
	}
	return stretches
}

// narrow leaves of the stretches what lies above the places, or below them. It drops those whose place cannot be found.
func (b *browse) narrow(v *visit, topic survey.Topic, stretches []stretch, places cursor, isBelow bool) (narrowed []stretch, err error) {
	topic.Partitions = slices.DeleteFunc(slices.Clone(topic.Partitions), func(p kmsg.MetadataResponseTopicPartition) bool {
		return places[p.Partition] != unbegun
	})
	beginning, err := b.beginning(v, topic)
	if err != nil {
		return nil, err
	}
	for _, st := range stretches {
		place, found := places[st.partition]
		if place == unbegun {
			place, found = beginning(st)
		}
		if isBelow {
			st.high = min(st.high, place)
		} else {
			st.low = max(st.low, place)
		}
		if found {
			narrowed = append(narrowed, st)
		}
	}
	return narrowed, nil
}

// beginning returns what gives the place where the browsing of one of the topic's partitions begins.
func (b *browse) beginning(v *visit, topic survey.Topic) (func(stretch) (place int64, found bool), error) {
	switch b.From {
	case "newest":
		return func(st stretch) (int64, bool) { return st.high, true }, nil
	case "offset":
		offset, err := parseNumber("The offset", b.At, 0, math.MaxInt64)
		return func(stretch) (int64, bool) { return offset, true }, err
	case "time":
		millis, err := parseMoment(b.At, time.Now())
		if err != nil {
			return nil, err
		}
		offsets := survey.Offsets(v.ctx, v.client, millis, topic)
		return func(st stretch) (int64, bool) {
			offset, found := offsets[survey.Partition{Topic: b.Topic, Partition: st.partition}]
			if offset < 0 { // no record is that late
				offset = st.high
			}
			return offset, found
		}, nil
	}
	return func(st stretch) (int64, bool) { return st.low, true }, nil
}
