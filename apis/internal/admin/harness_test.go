package admin_test

import (
	"context"
	"log/slog"
	"reflect"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/apis/internal/admin"
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/controller"
	"github.com/klamm-io/klamm/internal/disk/memdisk"
	"github.com/klamm-io/klamm/internal/member"
	"github.com/klamm-io/klamm/internal/meta"
)

// A node is broker 1 with its controller, on a disk in memory. It has the listeners IN and OUT.
type node struct {
	*testing.T
	*admin.Handlers
	files  *memdisk.Disk
	caller admin.Caller
	apply  func(*meta.Delta) // may be replaced between requests
}

func newNode(t *testing.T, overrides ...string) *node {
	n := &node{T: t, files: memdisk.New(), caller: admin.Caller{Listener: "IN"}, apply: func(*meta.Delta) {}}
	logger := slog.New(slog.DiscardHandler)
	settings, err := config.Load(config.Input{Overrides: append(overrides, "node.id=1")})
	n.check(err)
	c, err := controller.Open(controller.Options{Files: n.files, Dir: "/m", Settings: settings, ClusterID: "c", Logger: logger})
	n.check(err)
	t.Cleanup(func() { n.check(c.Close()) })
	m, err := member.Start(t.Context(), member.Options{
		Settings: settings, Controller: c, Logger: logger,
		Endpoints: []meta.Endpoint{{Listener: "IN", Host: "inside", Port: 1}, {Listener: "OUT", Host: "outside", Port: 2}},
		Apply:     func(delta *meta.Delta, _ *config.Settings) { n.apply(delta) },
	})
	n.check(err)
	t.Cleanup(m.Close)
	n.Handlers = &admin.Handlers{View: m, ProducerIDs: m.NextProducerID, Controller: c}
	return n
}

func (n *node) check(err error) {
	n.Helper()
	if err != nil {
		n.Fatal(err)
	}
}

func (n *node) equal(what string, got, want any) {
	n.Helper()
	if !reflect.DeepEqual(got, want) {
		n.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

// codes checks the ErrorCode of each element of a slice. A nil stands for success.
func (n *node) codes(replies any, want ...*kerr.Error) {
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
