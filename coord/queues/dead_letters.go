package queues

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/coord/internal/inflight"
	"github.com/klamm-io/klamm/internal/await"
	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/wire"
	"github.com/klamm-io/klamm/segstore"
)

const (
	deadLettersKey = "errors.deadletterqueue.group.enable"
	// One batch has at most so many dead letters, and takes no more once it has so many bytes.
	maxLetters, maxLetterBytes = 1000, 1 << 20
	// letterOverhead is more than a dead letter takes beside its key, its value and the names of its topic and group.
	letterOverhead = 256
	// maxLetterPause is the longest wait between tries. Reaching it is worth a warning.
	maxLetterPause = 3 * time.Second
)

// bury writes the records that the group has given up to its dead-letter topic (KIP-1191). While that topic cannot be
// reached they stay in the window; only settings that rule it out make them go without a letter.
func (q *queue) bury() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for pause := retryPause; q.check() == nil && q.window.HasDeadLetters(); {
		letters, settings := q.window.DeadLetters(maxLetters), q.settings()
		save := q.demandSave() // or the next leader might deliver a record that has its letter
		q.mu.Unlock()
		sent, err := 0, save.wait(q.alive)
		if err == nil {
			sent, err = q.sendDeadLetters(letters, settings)
		}
		switch {
		case err == nil:
			pause = retryPause
			q.service.counts.deadLetters.Add(int64(sent))
		case kerr.IsRetriable(err) || q.alive.Err() != nil:
			sent = 0
			if await.Sleep(q.alive, pause) && pause < maxLetterPause && 2*pause >= maxLetterPause {
				q.service.options.Logger.Warn("A share group cannot write dead letters for now, and waits at its limit on locks",
					"group", fmt.Sprintf("%.255s", q.group), "topic", q.topic, "partition", q.Partition, "error", err)
			}
			pause = min(2*pause, maxLetterPause)
		default:
			sent = len(letters)
			q.service.counts.unlettered.Add(int64(sent))
			q.service.options.Logger.Warn("A share group has given up records, and cannot write their dead letters",
				"group", fmt.Sprintf("%.255s", q.group), "topic", q.topic, "partition", q.Partition,
				"from", letters[0].Offset, "to", letters[sent-1].Offset, "reason", err)
		}
		if q.mu.Lock(); sent > 0 && q.check() == nil {
			q.window.Bury(letters[:sent])
			q.demandSave()
			q.settle()
		}
	}
	q.burying = false
}

// sendDeadLetters returns how many of the first letters are committed.
func (q *queue) sendDeadLetters(letters []inflight.DeadLetter, settings *config.ShareGroup) (sent int, err error) {
	ctx, cancel := context.WithTimeout(q.alive, callTime)
	defer cancel()
	v := q.service.view.Load()
	topic, err := q.service.deadLetterTopic(ctx, v, settings.DeadLetterTopic)
	if err != nil {
		return 0, err
	}
	var built batch.Builder
	var originals []original // of the next letters
	room := v.settings.Topic(topic.Config).MaxMessageBytes - batch.HeaderSize
	for ; sent < len(letters) && built.Size() < maxLetterBytes; sent++ {
		var key, value []byte
		if settings.CopyDeadLetters && len(originals) == 0 {
			if originals, err = readOriginals(ctx, q.partition, q.service.options.Records, letters[sent:]); err != nil {
				return 0, wire.Errorf(kerr.KafkaStorageError, "%v", err)
			}
		}
		if len(originals) > 0 {
			key, value, originals = originals[0].key, originals[0].value, originals[1:]
		}
		size := letterOverhead + len(q.topic) + len(q.group) + len(key) + len(value)
		if built.Size()+size > room && sent > 0 {
			break
		} else if size > room {
			key, value = nil, nil // the headers still say where to find it
		}
		built.Add(key, value, q.letterHeaders(letters[sent])...)
	}
	index := q.Partition % int32(len(topic.Partitions))
	_, err = peer.AppendDeadLetters.Call(ctx, q.service.options.Brokers, v.image.Broker(topic.Partitions[index].Leader),
		peer.DeadLetters{
			PartitionID: peer.PartitionID{Topic: topic.ID, Partition: index}, Batch: built.Finish(nil, time.Now().UnixMilli()),
		})
	return sent, err
}

func (q *queue) letterHeaders(letter inflight.DeadLetter) []batch.Header {
	const prefix = "__dlq.errors."
	cause := "Offset delivery count exceeded the threshold." // Kafka's words, which programs may look for
	if letter.Rejected {
		cause = "Offset rejected by client."
	}
	return []batch.Header{
		{Key: prefix + "topic", Value: q.topic},
		{Key: prefix + "partition", Value: strconv.Itoa(int(q.Partition))},
		{Key: prefix + "offset", Value: strconv.FormatInt(letter.Offset, 10)},
		{Key: prefix + "group", Value: q.group},
		{Key: prefix + "delivery.count", Value: strconv.Itoa(int(letter.Deliveries))},
		{Key: prefix + "message", Value: cause},
	}
}

// deadLetterTopic fails with a retriable error once it has created the topic, which the view does not have yet.
func (s *Service) deadLetterTopic(ctx context.Context, v *view, name string) (*meta.Topic, error) {
	switch topic, settings := v.image.Topic(name), v.settings.Broker.Shares; {
	case name == "":
		return nil, errors.New("the group no longer has an errors.deadletterqueue.topic.name")
	case !strings.HasPrefix(name, settings.DeadLetterPrefix):
		return nil, fmt.Errorf("%q does not start with errors.deadletterqueue.topic.name.prefix, %q", name, settings.DeadLetterPrefix)
	case topic != nil && !v.settings.Topic(topic.Config).DeadLetters:
		return nil, fmt.Errorf("the topic %s does not have %s=true", name, deadLettersKey)
	case topic != nil && v.settings.Topic(topic.Config).Compact:
		return nil, fmt.Errorf("the topic %s is compacted, which would remove letters", name)
	case topic != nil:
		return topic, nil
	case !settings.CreateDeadLetterTopics:
		return nil, fmt.Errorf("the topic %q does not exist, and errors.deadletterqueue.auto.create.topics.enable is false", name)
	}
	reply, err := s.options.Controller.CreateTopics(ctx, []peer.NewTopic{{
		Name: name, Partitions: peer.Default, ReplicationFactor: peer.Default,
		Config: []config.Change{{Key: deadLettersKey, Value: new("true")}},
	}}, false)
	if err == nil && reply.Results[0].Err != nil && !errors.Is(reply.Results[0].Err, kerr.TopicAlreadyExists) {
		return nil, fmt.Errorf("creating %q: %w", name, reply.Results[0].Err)
	}
	return nil, kerr.UnknownTopicOrPartition
}

// storeDeadLetters writes only to a topic that is meant for them, so the call is no way round the ACLs of others.
func (s *Service) storeDeadLetters(ctx context.Context, call peer.DeadLetters) (none struct{}, err error) {
	topic, partition, err := s.leader(call.PartitionID)
	if err != nil || !topic.Settings.DeadLetters { // which the caller may have heard of first
		return none, wire.Errorf(kerr.NotLeaderForPartition, "The broker does not lead such a dead-letter partition.")
	}
	a := &segstore.Append{Batch: call.Batch}
	if err := a.Batch.Verify(); err != nil {
		return none, err
	}
	if partition.Append([]*segstore.Append{a}, true, time.Now().UnixMilli(), true); a.Err != nil {
		return none, wire.Errorf(kerr.KafkaStorageError, "%v", a.Err)
	}
	return none, partition.AwaitCommitted(ctx, a.LeaderEpoch, a.End)
}
