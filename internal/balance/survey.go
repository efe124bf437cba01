package balance

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/await"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/survey"
)

const (
	// trafficSpans is into how many spans a sample is cut. One in which a log shrinks says nothing about its writes.
	trafficSpans = 4
	// silenceWait is how long an unfenced broker is asked again. One that has died is usually fenced by then.
	silenceWait = 10 * time.Second
)

// A census is the registered brokers, and the directories of those that are not fenced.
type census struct {
	at      time.Time
	brokers []kmsg.DescribeClusterResponseBroker
	dirs    map[int32][]kmsg.DescribeLogDirsResponseDir
}

// takeCensus fails if an unfenced broker stays silent. To plan as if it were down would leave it uncordoned and unchecked.
func takeCensus(ctx context.Context, client *kgo.Client) (census, error) {
	var giveUp time.Time
	for {
		described, err := ask[*kmsg.DescribeClusterResponse](ctx, client,
			&kmsg.DescribeClusterRequest{EndpointType: 1, IncludeFencedBrokers: true})
		if err == nil {
			err = survey.Refused(described.ErrorCode, described.ErrorMessage)
		}
		if err != nil {
			return census{}, err
		}
		var unfenced []int32
		for _, broker := range described.Brokers {
			if !broker.IsFenced {
				unfenced = append(unfenced, broker.NodeID)
			}
		}
		c := census{at: time.Now(), brokers: described.Brokers}
		c.dirs, err = askLogDirs(ctx, client, unfenced, nil)
		if giveUp.IsZero() {
			giveUp = time.Now().Add(silenceWait)
		}
		if !errors.Is(err, errSilent) || time.Now().After(giveUp) || !await.Sleep(ctx, longestPoll) {
			return c, err
		}
	}
}

// Survey describes a cluster. It watches the logs grow for the length of the sample, to learn their traffic.
func Survey(ctx context.Context, client *kgo.Client, sample time.Duration) (_ *Cluster, err error) {
	logs := growths{}
	var last census
	for span := 0; span == 0 || sample > 0 && span <= trafficSpans && await.Sleep(ctx, sample/trafficSpans); span++ {
		if last, err = takeCensus(ctx, client); err != nil {
			return nil, err
		}
		logs.observe(last.at, last.dirs)
	}
	spaces, err := measureSpace(ctx, client, last.dirs)
	if err != nil {
		return nil, err
	}
	v, err := look(ctx, client, nil)
	if err != nil {
		return nil, err
	}
	c := &Cluster{}
	for _, broker := range last.brokers {
		c.Brokers = append(c.Brokers, v.broker(broker, last.dirs[broker.NodeID], spaces[broker.NodeID]))
	}
	for id, p := range v.partitions {
		p.Bytes, p.Rate = logs[id].bytes, logs[id].rate()
		c.Partitions = append(c.Partitions, p)
	}
	slices.SortFunc(c.Partitions, func(a, b Partition) int { return a.compare(b.ID) })
	c.completeBrokers()
	for id, move := range v.moving {
		for _, adding := range move.Adding {
			if broker := c.broker(adding); broker != nil {
				broker.Room -= logs[id].bytes
			}
		}
	}
	return c, nil
}

func (v *view) broker(described kmsg.DescribeClusterResponseBroker, dirs []kmsg.DescribeLogDirsResponseDir, s space) Broker {
	failed := func(dir kmsg.DescribeLogDirsResponseDir) bool { return dir.ErrorCode != 0 }
	b := Broker{
		ID: described.NodeID, Down: described.IsFenced || !slices.Contains(v.live, described.NodeID),
		Cordoned: !described.IsFenced && s.openDirs == 0, Room: s.room, openDirs: s.openDirs,
		inspected: !described.IsFenced && !slices.ContainsFunc(dirs, failed),
	}
	if described.Rack != nil {
		b.Rack = *described.Rack
	}
	for id := range logSizes(dirs) {
		if _, listed := v.partitions[id]; !listed {
			b.unlisted++
		}
	}
	return b
}

// completeBrokers adds those that hold replicas and are not registered, and sorts them all.
func (c *Cluster) completeBrokers() {
	known := map[int32]bool{}
	for _, broker := range c.Brokers {
		known[broker.ID] = true
	}
	note := func(id int32) {
		if !known[id] && id != meta.NoLeader {
			known[id], c.Brokers = true, append(c.Brokers, Broker{ID: id, Down: true})
		}
	}
	for _, p := range c.Partitions {
		note(p.Leader)
		for _, id := range p.Replicas {
			note(id)
		}
	}
	slices.SortFunc(c.Brokers, func(a, b Broker) int { return int(a.ID - b.ID) })
}
