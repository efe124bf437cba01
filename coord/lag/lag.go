// Package lag measures how far the groups that a broker coordinates are behind, in records and in time. It works only
// when asked. It is a part of the broker, not a library.
package lag

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/sync/singleflight"

	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/replica"
	"github.com/klamm-io/klamm/internal/uuid"
)

const (
	// maxOffsets is how many offsets a report may have, and maxNameBytes how long their groups' and topics' names
	// may be, counted once for each offset.
	maxOffsets   = 250_000
	maxNameBytes = 32 << 20
	// answerTime is how long the leaders have. It leaves room for their readTime.
	answerTime = 1500 * time.Millisecond
)

// Unknown stands for a lag that could not be learned.
const Unknown = -1

// Options is what a meter needs.
type Options struct {
	// Committed visits the offsets of the groups that this broker coordinates.
	Committed func(visit func(group string, topicID uuid.UUID, topic string, partition int32, offset int64))
	Image     func() *meta.Image
	Replicas  *replica.Manager
	Brokers   *peer.Switchboard
	// Records looks into compressed batches.
	Records *batch.Validator
}

// Meter measures this broker's groups, and answers the meters of all brokers for the partitions that it leads.
type Meter struct {
	options Options
	rounds  singleflight.Group
	readers *semaphore.Weighted
}

// Report is one round of measuring. It is shared, and must not be changed.
type Report struct {
	// Groups is sorted by id.
	Groups []Group
	// OverLimit counts the offsets of the groups for which there was no room.
	OverLimit int
}

// Group is a group that has committed offsets.
type Group struct {
	ID string
	// Offsets is sorted by topic and partition.
	Offsets []Offset
}

// Offset is a group's place in one partition.
type Offset struct {
	Topic     string
	topicID   uuid.UUID
	Partition int32
	Committed int64
	// Records is how far the high watermark is ahead, or Unknown.
	Records int64
	// Millis is the age of the next record, or 0 if there is none, or Unknown.
	Millis int64
}

// New returns a meter that answers from now on.
func New(options Options) *Meter {
	m := &Meter{options: options, readers: semaphore.NewWeighted(maxReaders)}
	peer.FindBacklogs.Handle(options.Brokers, m.findBacklogs)
	return m
}

// Close waits for the reads that have outlasted their calls, and lets no more begin.
func (m *Meter) Close() { _ = m.readers.Acquire(context.Background(), maxReaders) } // that context never ends

// Measure returns within about answerTime. Calls that overlap share a round.
func (m *Meter) Measure() *Report {
	report, _, _ := m.rounds.Do("", func() (any, error) { return m.measure(), nil })
	return report.(*Report)
}

func (m *Meter) measure() *Report {
	report, image := m.collect(), m.options.Image()
	ctx, cancel := context.WithTimeout(context.Background(), answerTime)
	defer cancel()
	var asking sync.WaitGroup
	for leader, partitions := range byLeader(report, image) {
		asking.Go(func() { m.ask(ctx, image.Broker(leader), partitions) })
	}
	asking.Wait()
	return report
}

// collect takes whole groups, in the order of their ids, so that at a limit the same ones are left out each time.
func (m *Meter) collect() *Report {
	all := map[string][]Offset{}
	m.options.Committed(func(group string, topicID uuid.UUID, topic string, partition int32, offset int64) {
		if offset >= 0 { // clients commit -1 to say that they have no place
			all[group] = append(all[group], Offset{topic, topicID, partition, offset, Unknown, Unknown})
		}
	})
	report, room, nameRoom := new(Report), maxOffsets, maxNameBytes
	for _, id := range slices.Sorted(maps.Keys(all)) {
		offsets, nameBytes := all[id], 0
		for i := range offsets {
			nameBytes += len(id) + len(offsets[i].Topic)
		}
		if len(offsets) > room || nameBytes > nameRoom {
			report.OverLimit += len(offsets)
			continue
		}
		room, nameRoom = room-len(offsets), nameRoom-nameBytes
		slices.SortFunc(offsets, func(a, b Offset) int {
			return cmp.Or(strings.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
		})
		report.Groups = append(report.Groups, Group{id, offsets})
	}
	return report
}

// A question is about one partition, for all of the groups that read it.
type question struct {
	peer.Positions
	askers []*Offset
}

func byLeader(report *Report, image *meta.Image) map[int32][]question {
	askers := map[peer.PartitionID][]*Offset{}
	for _, group := range report.Groups {
		for i := range group.Offsets {
			offset := &group.Offsets[i]
			id := peer.PartitionID{Topic: offset.topicID, Partition: offset.Partition}
			askers[id] = append(askers[id], offset)
		}
	}
	questions := map[int32][]question{}
	for id, offsets := range askers {
		topic := image.TopicByID(id.Topic)
		if topic == nil || id.Partition < 0 || int(id.Partition) >= len(topic.Partitions) {
			continue
		}
		state, q := &topic.Partitions[id.Partition], question{askers: offsets}
		q.LedPartition = peer.LedPartition{PartitionID: id, LeaderEpoch: state.LeaderEpoch}
		for _, offset := range offsets {
			q.Offsets = append(q.Offsets, offset.Committed)
		}
		slices.Sort(q.Offsets)
		q.Offsets = slices.Compact(q.Offsets)
		questions[state.Leader] = append(questions[state.Leader], q)
	}
	return questions
}

// ask fills in the lags that a leader, which may be nil, can tell.
func (m *Meter) ask(ctx context.Context, leader *meta.Broker, questions []question) {
	positions := make([]peer.Positions, len(questions))
	for i, q := range questions {
		positions[i] = q.Positions
	}
	backlogs, err := peer.FindBacklogs.Call(ctx, m.options.Brokers, leader, positions)
	if err != nil || len(backlogs) != len(questions) {
		return
	}
	now := time.Now().UnixMilli()
	for i, q := range questions {
		if backlog := backlogs[i]; len(backlog.Timestamps) == len(q.Offsets) {
			for _, offset := range q.askers {
				place, _ := slices.BinarySearch(q.Offsets, offset.Committed)
				offset.Records, offset.Millis = max(0, backlog.End-offset.Committed), age(backlog.Timestamps[place], now)
			}
		}
	}
}

func age(timestamp, now int64) int64 {
	switch {
	case timestamp == peer.NoRecord:
		return 0
	case timestamp < 0:
		return Unknown
	default:
		return max(0, now-timestamp) // a producer's clock may be ahead
	}
}
