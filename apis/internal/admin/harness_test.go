package admin_test

import (
	"context"
	"log/slog"
	"reflect"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/apis/internal/admin"
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/controller"
	"github.com/klamm-io/klamm/internal/disk/memdisk"
	"github.com/klamm-io/klamm/internal/logging"
	"github.com/klamm-io/klamm/internal/member"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/uuid"
)

type checker struct{ *testing.T }

// A node is broker 1 with its controller, on a disk in memory. It has the listeners IN and OUT.
type node struct {
	checker
	*admin.Handlers
	files  *memdisk.Disk
	client *peer.Client
	caller admin.Caller
	apply  atomic.Pointer[func()] // runs before each change shows
}

func newNode(t *testing.T, overrides ...string) *node {
	n := &node{checker: checker{t}, files: memdisk.New(), caller: admin.Caller{Listener: "IN"}}
	logger := slog.New(slog.DiscardHandler)
	settings, err := config.Load(config.Input{Overrides: append(overrides, "node.id=1")})
	n.check(err)
	c, err := controller.Open(controller.Options{
		Files: n.files, Dir: "/m", DirectoryID: uuid.UUID{1}, Settings: settings, ClusterID: "c", Logger: logger,
	})
	n.check(err)
	t.Cleanup(func() { n.check(c.Close()) })
	n.client = peer.NewClient(peer.ClientOptions{Host: peer.NewHost(peer.TCP{}, 1, logger), Local: c})
	m := n.join(settings,
		meta.Endpoint{Listener: "IN", Host: "inside", Port: 1},
		meta.Endpoint{Listener: "OUT", Host: "outside", Port: 2})
	n.Handlers = &admin.Handlers{View: m, ProducerIDs: m.NextProducerID, Controller: n.client, Levels: logging.NewLevels(0)}
	return n
}

// join adds a broker that stores nothing.
func (n *node) join(settings *config.Settings, endpoints ...meta.Endpoint) *member.Member {
	m, err := member.Start(n.Context(), member.Options{
		Settings: settings, Controller: n.client, Logger: slog.New(slog.DiscardHandler), Broker: n,
		Registration: peer.Registration{ClusterID: "c", Endpoints: endpoints, PreviousEpoch: -1},
	})
	n.check(err)
	n.Cleanup(m.Close)
	n.check(m.AwaitUnfenced(n.Context()))
	return m
}

func (*node) Begin(int64)            {}
func (*node) SetLease(time.Time)     {}
func (*node) SetIsolated(bool)       {}
func (*node) Stalled() time.Duration { return 0 }

func (n *node) Apply(*meta.Delta, *config.Settings) {
	if apply := n.apply.Load(); apply != nil {
		(*apply)()
	}
}

func (n checker) check(err error) {
	n.Helper()
	if err != nil {
		n.Fatal(err)
	}
}

func (n checker) equal(what string, got, want any) {
	n.Helper()
	if !reflect.DeepEqual(got, want) {
		n.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

// codes checks the ErrorCode of each element of a slice. A nil stands for success.
func (n checker) codes(replies any, want ...*kerr.Error) {
	n.Helper()
	got := make([]*kerr.Error, reflect.ValueOf(replies).Len())
	for i := range got {
		got[i] = kerr.TypedErrorForCode(int16(reflect.ValueOf(replies).Index(i).FieldByName("ErrorCode").Int()))
	}
	n.equal("codes", got, want)
}

// call passes a request and its reply through their wire form, so a test sees only what that version carries.
func call[Request kmsg.Request, Response kmsg.Response](
	n *node, version int16, handle func(context.Context, admin.Caller, Request) Response, request Request,
) Response {
	n.Helper()
	request.SetVersion(version)
	received := kmsg.RequestForKey(request.Key()).(Request)
	received.SetVersion(version)
	n.check(received.ReadFrom(request.AppendTo(nil)))
	response := request.ResponseKind().(Response)
	n.check(response.ReadFrom(handle(n.Context(), n.caller, received).AppendTo(nil)))
	return response
}

func sized(name string, partitions int32) kmsg.CreateTopicsRequestTopic {
	return kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: partitions, ReplicationFactor: -1}
}

func (n *node) create(topics ...kmsg.CreateTopicsRequestTopic) []kmsg.CreateTopicsResponseTopic {
	return call(n, 7, n.CreateTopics, &kmsg.CreateTopicsRequest{Topics: topics}).Topics
}

func named(names ...string) []kmsg.MetadataRequestTopic {
	topics := make([]kmsg.MetadataRequestTopic, len(names))
	for i := range names {
		topics[i].Topic = &names[i]
	}
	return topics
}

func (n *node) Metadata(ctx context.Context, caller admin.Caller, request *kmsg.MetadataRequest) *kmsg.MetadataResponse {
	return n.PrepareMetadata(ctx, caller, request)()
}
