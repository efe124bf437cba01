package health

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/phrase"
	"github.com/klamm-io/klamm/internal/survey"
)

type partitionMetadata = kmsg.MetadataResponseTopicPartition

func (c *checkup) findTopics(ctx context.Context) error {
	// The connection may just be closing, after a wait for the quorum that came to nothing.
	response, err := c.witness().RetriableRequest(ctx, kmsg.NewPtrMetadataRequest())
	if err != nil {
		return fmt.Errorf("listing topics: %w", err)
	}
	c.topics = slices.DeleteFunc(response.(*kmsg.MetadataResponse).Topics,
		func(t kmsg.MetadataResponseTopic) bool { return t.Topic == nil })
	slices.SortFunc(c.topics, func(a, b kmsg.MetadataResponseTopic) int { return strings.Compare(*a.Topic, *b.Topic) })
	return nil
}

func (c *checkup) partitions(yield func(survey.Partition, partitionMetadata) bool) {
	for _, topic := range c.topics {
		for _, p := range topic.Partitions {
			if !yield(survey.Partition{Topic: *topic.Topic, Partition: p.Partition}, p) {
				return
			}
		}
	}
}

// A shortage is partitions that lack replicas, and the brokers that hold those.
type shortage struct {
	partitions            []survey.Partition
	down, failed, lagging []int32
}

func (c *checkup) checkPartitions(ctx context.Context) ([]Finding, error) {
	short := slices.DeleteFunc(slices.Clone(c.topics), func(t kmsg.MetadataResponseTopic) bool {
		return !slices.ContainsFunc(t.Partitions, func(p partitionMetadata) bool { return len(c.missing(p)) > 0 })
	})
	minimums, err := survey.MinimumISRs(ctx, c.witness(), short)
	var adding map[survey.Partition][]int32
	if len(short) > 0 && !c.noQuorum {
		adding = c.addedReplicas(ctx)
	}
	var offline, underMinimum, underReplicated shortage
	for at, p := range c.partitions {
		missing := c.missing(p)
		inSync := len(p.Replicas) - len(missing)
		missing = slices.DeleteFunc(missing, func(id int32) bool { return slices.Contains(adding[at], id) && c.isRunning(id) })
		switch {
		case !c.isRunning(p.Leader):
			offline.add(c, at, p, missing)
		case len(missing) == 0:
		case inSync < minimums[at.Topic]:
			underMinimum.add(c, at, p, missing)
		default:
			underReplicated.add(c, at, p, missing)
		}
	}
	var findings []Finding
	if s := offline; len(s.partitions) > 0 {
		s.lagging = nil // they cannot catch up with nobody
		first := s.partitions[0]
		topic := argument(first.Topic, "TOPIC")
		findings = append(findings, Finding{Critical, "partitions-offline",
			"No running broker leads " + s.names() + ", so reads and writes fail.",
			s.remedy() + fmt.Sprintf(`"klamm topic describe %s" shows which brokers a partition awaits. If they are gone for good, `+
				`"klamm partition recover %s %d" elects a survivor, and may lose records.`, topic, topic, first.Partition)})
	}
	if s := underMinimum; len(s.partitions) > 0 {
		findings = append(findings, Finding{Critical, "under-min-isr",
			"Fewer than min.insync.replicas are in sync in " + s.names() + ", so writes with acks=all fail.",
			strings.TrimSpace(s.remedy())})
	}
	if s := underReplicated; len(s.partitions) > 0 {
		findings = append(findings, Finding{Warning, "under-replicated",
			"A replica is out of sync in " + s.names() + ".", strings.TrimSpace(s.remedy())})
	}
	return findings, err
}

// missing is the replicas that are out of sync, or will be once their broker is fenced.
func (c *checkup) missing(p partitionMetadata) []int32 {
	return slices.DeleteFunc(slices.Clone(p.Replicas), func(id int32) bool { return slices.Contains(p.ISR, id) && c.isRunning(id) })
}

// addedReplicas are those that a move has yet to fill. If the controller does not say, they pass for lagging ones.
func (c *checkup) addedReplicas(ctx context.Context) map[survey.Partition][]int32 {
	ctx, cancel := context.WithTimeout(ctx, answerWait)
	defer cancel()
	response, err := kmsg.NewPtrListPartitionReassignmentsRequest().RequestWith(ctx, c.witness())
	if err != nil {
		return nil
	}
	adding := map[survey.Partition][]int32{}
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			adding[survey.Partition{Topic: topic.Topic, Partition: p.Partition}] = p.AddingReplicas
		}
	}
	return adding
}

func (s *shortage) add(c *checkup, at survey.Partition, p partitionMetadata, missing []int32) {
	s.partitions = append(s.partitions, at)
	for _, id := range missing {
		brokers := &s.lagging
		if !c.isRunning(id) {
			brokers = &s.down
		} else if slices.Contains(p.OfflineReplicas, id) {
			brokers = &s.failed
		}
		if place, found := slices.BinarySearch(*brokers, id); !found {
			*brokers = slices.Insert(*brokers, place, id)
		}
	}
}

// names puts the users' own topics first.
func (s *shortage) names() string {
	var own, internal []string
	for _, p := range s.partitions {
		if strings.HasPrefix(p.Topic, "__") {
			internal = append(internal, p.Name())
		} else {
			own = append(own, p.Name())
		}
	}
	return fmt.Sprintf("%s (%s)", phrase.Counted(int64(len(s.partitions)), "partition"), some(append(own, internal...)))
}

func (s *shortage) remedy() string {
	sentence := func(brokers []int32, format string) string {
		if len(brokers) == 0 {
			return ""
		}
		return fmt.Sprintf(format+" ", phrase.Nodes(brokers))
	}
	return sentence(s.down, "Start broker %s.") +
		sentence(s.failed, "Repair the disk of broker %s, whose log names the failure, and restart it.") +
		sentence(s.lagging, "Wait for broker %s to catch up; if it does not, check its disk, its network, the replication throttles and, for a tiered topic, the object store.")
}
