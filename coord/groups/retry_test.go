package groups

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"testing/synctest"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coord"
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/disk/memdisk"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/replica"
	"github.com/klamm-io/klamm/internal/uuid"
	"github.com/klamm-io/klamm/internal/wire"
	"github.com/klamm-io/klamm/segstore"
)

// idleController is all that a partition with one replica needs.
type idleController struct{ peer.Controller }

func (idleController) ReportLogs(context.Context, peer.Run, []peer.LogReport) (peer.ReportReply, error) {
	return peer.ReportReply{}, nil
}

// loading returns the coordinator of a partition whose load lasts as long as the test.
func loading(t *testing.T) *Coordinator {
	disk, logger := memdisk.New(), slog.New(slog.DiscardHandler)
	settings, err := config.Load(config.Input{Overrides: []string{"log.dirs=/a"}})
	wantError(t, "settings", errors.Join(err, disk.MkdirAll("/a")), nil)
	store, err := segstore.Open(segstore.Options{Files: disk, Settings: settings.Broker, MaxOpenFiles: 10, Logger: logger})
	wantError(t, "open", err, nil)
	replicas := replica.NewManager(replica.Options{Store: store, NodeID: 1, Controller: idleController{}, Logger: logger})
	replicas.Begin(1)
	c := &Coordinator{}
	c.runtime = coord.New(coord.Options[*machine]{
		Topic: meta.OffsetsTopic, Replicas: replicas, Logger: logger,
		New:       func(int32) *machine { <-t.Context().Done(); return newMachine(logger, &c.counts) },
		Footprint: (*machine).footprint,
	})
	t.Cleanup(func() {
		c.Close()
		replicas.Close()
		wantError(t, "close", store.Close(), nil)
	})
	builder, led := meta.NewBuilder(new(meta.Image)), meta.Partition{Leader: 1, Replicas: []int32{1}, ISR: []int32{1}, MinISR: 1}
	offsets := meta.CreateTopic(&meta.Topic{ID: uuid.New(), Name: meta.OffsetsTopic, Partitions: []meta.Partition{led}})
	read := meta.CreateTopic(&meta.Topic{ID: uuid.New(), Name: "a", Partitions: []meta.Partition{led, led}})
	err = errors.Join(builder.Replay(meta.FoundCluster("test")), builder.Replay(offsets...), builder.Replay(read...))
	wantError(t, "metadata", err, nil)
	delta := builder.Delta()
	replicas.Apply(delta, settings)
	c.Apply(delta, settings)
	return c
}

func TestALoadingCoordinatorGivesEachAPIACodeThatItsClientsRetry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, ctx, who, ids := loading(t), t.Context(), wire.Caller{}, []string{"g"}
		txnCommit := func(version int16) int16 {
			request := txnCommitOf("g", "a", 1)
			request.Version = version
			return c.TxnOffsetCommit(ctx, who, request).Topics[0].Partitions[0].ErrorCode
		}
		fetch := func(version int16) *kmsg.OffsetFetchResponse {
			return c.OffsetFetch(ctx, who, &kmsg.OffsetFetchRequest{
				Version: version, Group: "g", Groups: []kmsg.OffsetFetchRequestGroup{{Group: "g"}},
				Topics: []kmsg.OffsetFetchRequestTopic{{Topic: "a", Partitions: []int32{0}}},
			})
		}
		consumers := &kmsg.ConsumerGroupDescribeRequest{Groups: ids}
		for api, code := range map[string]int16{
			"join":               c.JoinGroup(ctx, who, joinOf("g"))(ctx).ErrorCode,
			"leave":              c.LeaveGroup(ctx, who, &kmsg.LeaveGroupRequest{Group: "g"}).ErrorCode,
			"consumer heartbeat": c.ConsumerGroupHeartbeat(ctx, who, heartbeatOf("g", 0)).ErrorCode,
			"commit":             c.OffsetCommit(ctx, who, commitOf("g", "a", 1)).Topics[0].Partitions[0].ErrorCode,
			"transaction v2":     txnCommit(2),
			"fetch v1":           fetch(1).Topics[0].Partitions[0].ErrorCode,
			"fetch v2":           fetch(2).ErrorCode,
			"fetch v8":           fetch(8).Groups[0].ErrorCode,
			"delete offsets":     c.OffsetDelete(ctx, who, &kmsg.OffsetDeleteRequest{Group: "g"}).ErrorCode,
			"delete":             c.DeleteGroups(ctx, who, &kmsg.DeleteGroupsRequest{Groups: ids}).Groups[0].ErrorCode,
			"describe":           c.DescribeGroups(ctx, who, &kmsg.DescribeGroupsRequest{Groups: ids}).Groups[0].ErrorCode,
			"describe consumers": c.ConsumerGroupDescribe(ctx, who, consumers).Groups[0].ErrorCode,
			"list":               c.ListGroups(ctx, who, &kmsg.ListGroupsRequest{}).ErrorCode,
		} {
			wantCode(t, api, code, kerr.CoordinatorLoadInProgress)
		}
		wantCode(t, "heartbeat", c.Heartbeat(ctx, who, &kmsg.HeartbeatRequest{Group: "g"}).ErrorCode, nil)
		wantCode(t, "sync", c.SyncGroup(ctx, who, &kmsg.SyncGroupRequest{Group: "g"})(ctx).ErrorCode, kerr.RebalanceInProgress)
		wantCode(t, "transaction v1", txnCommit(1), kerr.CoordinatorNotAvailable)
		unknown := c.OffsetCommit(ctx, who, commitOf("g", "unknown", 1)).Topics[0].Partitions[0]
		wantCode(t, "commit to no topic", unknown.ErrorCode, kerr.UnknownTopicOrPartition)
	})
}

func TestTheTransactionCoordinatorsErrorsArePutInAGroupClientsTerms(t *testing.T) {
	for _, c := range []struct {
		err     error
		version int16
		want    error
	}{
		{nil, 5, nil},
		{kerr.ProducerFenced, 5, kerr.InvalidProducerEpoch},
		{kerr.TransactionAbortable, 3, kerr.InvalidTxnState},
		{kerr.TransactionAbortable, 4, kerr.TransactionAbortable},
		{kerr.InvalidProducerIDMapping, 5, kerr.InvalidProducerIDMapping},
		{kerr.ConcurrentTransactions, 5, kerr.CoordinatorLoadInProgress},
		{kerr.NotCoordinator, 5, kerr.NotCoordinator},
		{wire.Errorf(kerr.NetworkException, "No answer."), 5, kerr.CoordinatorLoadInProgress},
	} {
		if got := enlistError(c.err, c.version); !errors.Is(got, c.want) {
			t.Errorf("%v in version %d: got %v, want %v", c.err, c.version, got, c.want)
		}
	}
}
