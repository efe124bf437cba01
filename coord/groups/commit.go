package groups

import (
	"errors"
	"unicode/utf16"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/coord"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/uuid"
)

const (
	// maxCommitBytes bounds the records of one request. Each repeats the group id, so they can far outgrow it.
	maxCommitBytes = 16 << 20
	// offsetRecordBytes is about the size of an offset's record without its strings.
	offsetRecordBytes = 64
)

// commit is what OffsetCommit and TxnOffsetCommit share.
type commit struct {
	group, memberID string
	instanceID      *string
	generation      int32
	version         int16
	transactional   bool
	byID            bool  // topics come by id, not by name
	knowsNewCodes   bool  // the client can be told of a missing group and a stale member epoch
	retentionMillis int64 // or never
	partitions      []partitionCommit
}

type partitionCommit struct {
	topic       string
	topicID     uuid.UUID
	partition   int32
	offset      int64
	leaderEpoch int32
	metadata    string
	// code is where the reply holds this partition's error code.
	code *int16
}

// fail gives every partition an error's code, if there is an error.
func (c *commit) fail(err error) {
	if err == nil {
		return
	}
	code := codeOf(err)
	for _, p := range c.partitions {
		*p.code = code
	}
}

// commit stores the offsets that it can, and gives the others their codes.
func (m *machine) commit(s *coord.Step, c *commit) {
	if c.resolve(s.Image); len(c.partitions) == 0 {
		return
	}
	err := m.checkCommit(s, c)
	if missing := errors.Is(err, kerr.GroupIDNotFound) && m.find(c.group) == nil; !c.knowsNewCodes &&
		(missing || errors.Is(err, kerr.StaleMemberEpoch)) {
		err = kerr.IllegalGeneration
	}
	if c.fail(err); err != nil {
		return
	}
	g, isFull := m.entry(c.group), c.checkGrowth(s) != nil
	g.lingers = true
	m.weigh(g)
	now, expiresAt := s.Now.UnixMilli(), int64(never)
	if c.retentionMillis != never {
		expiresAt = now + min(c.retentionMillis, 1<<62)
	}
	for _, p := range c.partitions {
		if p.isTooLong(s) {
			*p.code = kerr.OffsetMetadataTooLarge.Code
			continue
		}
		if isFull && p.outgrows(g) {
			*p.code = kerr.InvalidCommitOffsetSize.Code
			continue
		}
		m.writeOffset(s, c.group, p.topic, p.partition, offset{
			offset: p.offset, leaderEpoch: p.leaderEpoch, metadata: p.metadata,
			committedAt: now, expiresAt: expiresAt, topicID: p.topicID,
		})
		m.counts.commits.Add(1)
	}
}

// resolve refuses the partitions that do not exist, and keeps the others with their topics' names and ids. It runs last
// in the step that writes, so a deletion either comes before it or finds the offsets.
func (c *commit) resolve(image *meta.Image) {
	var topic *meta.Topic
	known := c.partitions[:0]
	for _, p := range c.partitions {
		switch {
		case c.byID && (topic == nil || topic.ID != p.topicID):
			topic = image.TopicByID(p.topicID)
		case !c.byID && (topic == nil || topic.Name != p.topic):
			topic = image.Topic(p.topic)
		}
		switch {
		case topic == nil && c.byID:
			*p.code = kerr.UnknownTopicID.Code
		case !hasPartition(topic, p.partition):
			*p.code = kerr.UnknownTopicOrPartition.Code
		default:
			p.topic, p.topicID = topic.Name, topic.ID
			known = append(known, p)
		}
	}
	c.partitions = known
}

func hasPartition(topic *meta.Topic, partition int32) bool {
	return topic != nil && partition >= 0 && int(partition) < len(topic.Partitions)
}

func (m *machine) checkCommit(s *coord.Step, c *commit) error {
	size := 0
	for _, p := range c.partitions {
		size += offsetRecordBytes + len(c.group) + len(p.topic) + len(p.metadata)
	}
	switch g := m.find(c.group); {
	case size > maxCommitBytes:
		return kerr.InvalidCommitOffsetSize
	case g != nil && g.kind() != nil:
		return c.checkMember(s, g.kind())
	case g != nil && c.generation >= 0:
		return kerr.UnknownMemberID
	case c.generation >= 0:
		return kerr.GroupIDNotFound
	case g == nil && m.checkRoom(s, c.group) != nil:
		return kerr.InvalidCommitOffsetSize // clients know no better code for a commit that cannot be stored
	default:
		return nil
	}
}

func (c *commit) checkMember(s *coord.Step, members kind) error {
	checkPartition, err := members.CheckCommit(s, c.memberID, c.instanceID, c.generation, c.version, c.transactional)
	for i := 0; err == nil && checkPartition != nil && i < len(c.partitions); i++ {
		if p := &c.partitions[i]; !p.isTooLong(s) {
			err = checkPartition(p.topicID, p.partition)
		}
	}
	return err
}

// isTooLong counts the metadata's UTF-16 code units, as Kafka does whatever the setting's name says.
func (p *partitionCommit) isTooLong(s *coord.Step) bool {
	limit := s.Settings.Broker.Groups.MaxOffsetMetadataBytes
	return len(p.metadata) > maxIDBytes || len(p.metadata) > limit && len(utf16.Encode([]rune(p.metadata))) > limit
}
