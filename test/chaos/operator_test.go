//go:build linux

package chaos_test

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/history"
)

// startOperator moves replicas, those of the internal topics too, between brokers and between directories.
func (l *load) startOperator() {
	ctx, admin, reader := l.stopped, l.client(kgo.RequestRetries(0)), l.watcher()
	l.working.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(rand.N(2 * time.Second)) {
			p := everyPartition[rand.IntN(len(everyPartition))]
			home := describe(ctx, reader)[p].Replicas
			if len(home) < replicas {
				continue
			}
			l.moveBetweenDirs(ctx, admin, p, l.members[home[rand.IntN(replicas)]-1])
			var away []int32
			for _, i := range rand.Perm(len(l.members))[:replicas] {
				away = append(away, int32(l.members[i].id))
			}
			l.reassign(ctx, admin, reader, p, away)
			time.Sleep(rand.N(2 * time.Second))
			l.reassign(ctx, admin, reader, p, home[:replicas]) // so that a node's share of the load does not drift
		}
	})
}

func (l *load) reassign(ctx context.Context, admin, reader *kgo.Client, p history.Partition, to []int32) {
	if ctx.Err() != nil || slices.Equal(describe(ctx, reader)[p].Replicas, to) {
		return
	}
	l.history.Note("%s is reassigned to %v", p, to)
	_, err := kadm.NewClient(admin).AlterPartitionAssignments(ctx, kadm.AlterPartitionAssignmentsReq{p.Topic: {p.Index: to}})
	l.tally.add("move to other brokers", err == nil && comesTrue(ctx, func() bool {
		return slices.Equal(describe(ctx, reader)[p].Replicas, to)
	}))
}

func (l *load) moveBetweenDirs(ctx context.Context, admin *kgo.Client, p history.Partition, m *member) {
	asked, to := admin.Broker(int(m.id)), m.disks[0].dir()
	if dirOf(ctx, asked, p) == to {
		to = m.disks[1].dir()
	}
	l.history.Note("%s moves %s to %s", m, p, to)
	_, err := (&kmsg.AlterReplicaLogDirsRequest{Dirs: []kmsg.AlterReplicaLogDirsRequestDir{{
		Dir: to, Topics: []kmsg.AlterReplicaLogDirsRequestDirTopic{{Topic: p.Topic, Partitions: []int32{p.Index}}},
	}}}).RequestWith(ctx, asked)
	l.tally.add("move to another directory", err == nil && comesTrue(ctx, func() bool { return dirOf(ctx, asked, p) == to }))
}

// dirOf is empty if the broker does not say.
func dirOf(ctx context.Context, asked *kgo.Broker, p history.Partition) string {
	response, err := (&kmsg.DescribeLogDirsRequest{
		Topics: []kmsg.DescribeLogDirsRequestTopic{{Topic: p.Topic, Partitions: []int32{p.Index}}},
	}).RequestWith(ctx, asked)
	if err != nil {
		return ""
	}
	for _, dir := range response.Dirs {
		if len(dir.Topics) > 0 && len(dir.Topics[0].Partitions) > 0 && !dir.Topics[0].Partitions[0].IsFuture {
			return dir.Dir
		}
	}
	return ""
}
