package balance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/survey"
)

// answerWait bounds each request.
const answerWait = 15 * time.Second

var errSilent = errors.New("is not fenced, but does not answer")

// ID names a partition.
type ID struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
}

func (id ID) String() string { return fmt.Sprintf("%s-%d", id.Topic, id.Partition) }

func (id ID) compare(other ID) int {
	if id.Topic != other.Topic {
		return strings.Compare(id.Topic, other.Topic)
	}
	return int(id.Partition - other.Partition)
}

func byTopic(ids []ID) map[string][]int32 {
	topics := map[string][]int32{}
	for _, id := range ids {
		topics[id.Topic] = append(topics[id.Topic], id.Partition)
	}
	return topics
}

// topicsOf is never nil, which would stand for all topics.
func topicsOf(ids []ID) []string { return slices.AppendSeq([]string{}, maps.Keys(byTopic(ids))) }

func without(brokers []int32, unwanted ...int32) []int32 {
	return slices.DeleteFunc(append([]int32{}, brokers...), func(id int32) bool { return slices.Contains(unwanted, id) })
}

func ask[Response kmsg.Response](ctx context.Context, whom kmsg.Requestor, request kmsg.Request) (Response, error) {
	ctx, cancel := context.WithTimeout(ctx, answerWait)
	defer cancel()
	response, err := whom.Request(ctx, request)
	if err != nil {
		err = fmt.Errorf("%s: %w", kmsg.NameForKey(request.Key()), err)
	}
	typed, _ := response.(Response)
	return typed, err
}

// askLogDirs asks brokers about some partitions, or with nil about all. With errSilent it returns the answers of the
// other brokers.
func askLogDirs(
	ctx context.Context, client *kgo.Client, brokers []int32, ids []ID,
) (map[int32][]kmsg.DescribeLogDirsResponseDir, error) {
	var topics []kmsg.DescribeLogDirsRequestTopic
	for topic, partitions := range byTopic(ids) {
		topics = append(topics, kmsg.DescribeLogDirsRequestTopic{Topic: topic, Partitions: partitions})
	}
	replies, failures := make([]*kmsg.DescribeLogDirsResponse, len(brokers)), make([]error, len(brokers))
	var asking sync.WaitGroup
	for i, id := range brokers {
		asking.Go(func() {
			request := &kmsg.DescribeLogDirsRequest{Topics: topics}
			replies[i], failures[i] = ask[*kmsg.DescribeLogDirsResponse](ctx, client.Broker(int(id)), request)
		})
	}
	asking.Wait()
	var silence error
	dirs := map[int32][]kmsg.DescribeLogDirsResponseDir{}
	for i, reply := range replies {
		if failures[i] != nil {
			silence = fmt.Errorf("broker %d %w (%s); check its advertised.listeners and the network, or stop it",
				brokers[i], errSilent, failures[i].Error())
			continue
		}
		if err := survey.Refused(reply.ErrorCode, nil); err != nil {
			return nil, fmt.Errorf("describing the log directories of broker %d: %w", brokers[i], err)
		}
		dirs[brokers[i]] = reply.Dirs
	}
	return dirs, cmp.Or(context.Cause(ctx), silence)
}

// logSizes leaves out the copies that are on their way from one directory to another.
func logSizes(dirs []kmsg.DescribeLogDirsResponseDir) map[ID]int64 {
	sizes := map[ID]int64{}
	for _, dir := range dirs {
		for _, topic := range dir.Topics {
			for _, p := range topic.Partitions {
				if !p.IsFuture {
					sizes[ID{topic.Topic, p.Partition}] = p.Size
				}
			}
		}
	}
	return sizes
}
