package apis

import (
	"errors"
	"math"
	"reflect"
	"slices"
	"testing"

	"github.com/VictoriaMetrics/metrics"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/wire"
)

// decodedRoutes are those whose requests kmsg decodes.
func decodedRoutes() map[kmsg.Key]*route {
	routes := map[kmsg.Key]*route{}
	for _, row := range new(Server).table() {
		if row.maxBytes > 0 && row.key != peer.HelloKey {
			routes[row.key] = newRoute(row, metrics.NewSet(), nil)
		}
	}
	return routes
}

func (r *route) requestOf(message kmsg.Request) *request {
	var headerTags []byte
	if message.IsFlexible() {
		headerTags = []byte{0}
	}
	return &request{Header: wire.Header{Version: message.GetVersion()}, route: r, rest: message.AppendTo(headerTags)}
}

// itemsIn counts what kmsg has decoded.
func itemsIn(message kmsg.Request, part reflect.Value, name string) (items int) {
	switch part.Kind() {
	case reflect.Pointer:
		return itemsIn(message, part.Elem(), "")
	case reflect.Struct:
		if tags, ok := part.Addr().Interface().(*kmsg.Tags); ok {
			return tags.Len()
		}
		for field, value := range part.Fields() {
			items += itemsIn(message, value, field.Name)
		}
	case reflect.Slice:
		for _, element := range part.Seq2() {
			if !element.CanUint() && (!element.CanInt() || isAnswered(message, name)) {
				items += 1 + itemsIn(message, element, "")
			}
		}
	}
	return items
}

// FuzzItems holds the counter to kmsg, on every version of every API.
func FuzzItems(f *testing.F) {
	routes := decodedRoutes()
	for key, route := range routes {
		for version := route.oldest; version <= route.last; version++ {
			empty := key.Request()
			empty.SetVersion(version)
			for _, message := range []kmsg.Request{empty, filled(key, version)} {
				seed := route.requestOf(message)
				f.Add(int16(key), version, seed.rest)
				if len(seed.rest) > 0 {
					seed.rest = seed.rest[:len(seed.rest)-1]
					if _, err := seed.countItems(leastItemLimit); err == nil {
						f.Errorf("%s v%d: the counter stops before the last byte", route.name, version)
					}
				}
			}
		}
	}
	f.Fuzz(func(t *testing.T, key, version int16, rest []byte) {
		route := routes[kmsg.Key(key)]
		if route == nil || version < route.oldest || version > route.last {
			return
		}
		r, message := &request{Header: wire.Header{Version: version}, route: route, rest: rest}, route.key.Request()
		counted, err := r.countItems(leastItemLimit)
		if decode(r, message) != nil {
			return
		}
		if decoded := itemsIn(message, reflect.ValueOf(message), ""); err != nil || counted < decoded {
			t.Fatalf("%s v%d: counted %d items and %v, but kmsg has decoded %d", route.name, version, counted, err, decoded)
		}
	})
}

func TestItemsAreCountedUpToTheirLimit(t *testing.T) {
	routes := decodedRoutes()
	var tagged kmsg.Tags
	tagged.Set(7, nil)
	for name, c := range map[string]struct {
		message kmsg.Request
		want    error
	}{
		"names at the limit": {&kmsg.DeleteGroupsRequest{Version: 2, Groups: make([]string, leastItemLimit)}, nil},
		"one more name":      {&kmsg.DeleteGroupsRequest{Version: 2, Groups: make([]string, leastItemLimit+1)}, errTooManyItems},
		"one tag":            {&kmsg.DeleteGroupsRequest{Version: 2, Groups: make([]string, leastItemLimit), UnknownTags: tagged}, errTooManyItems},
		"partitions of many topics": {&kmsg.DescribeProducersRequest{Topics: slices.Repeat(
			[]kmsg.DescribeProducersRequestTopic{{Partitions: make([]int32, 1000)}}, leastItemLimit/1000)}, errTooManyItems},
		"owned partitions": {&kmsg.ConsumerGroupHeartbeatRequest{
			Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{{Partitions: make([]int32, leastItemLimit+1)}}}, nil},
		"replicas": {&kmsg.AlterPartitionAssignmentsRequest{Topics: []kmsg.AlterPartitionAssignmentsRequestTopic{{
			Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{{Replicas: make([]int32, leastItemLimit+1)}}}}}, nil},
	} {
		if _, err := routes[kmsg.Key(c.message.Key())].requestOf(c.message).countItems(leastItemLimit); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}

func TestEveryReplyFitsItsMeasure(t *testing.T) {
	for key, route := range decodedRoutes() {
		response := key.Response()
		fill(reflect.ValueOf(response).Elem())
		for version := route.oldest; version <= route.last; version++ {
			response.SetVersion(version)
			if size, measure := len(response.AppendTo(nil)), replyBytes(key, response)-smallReplyBytes; size > measure {
				t.Errorf("%s v%d takes %d bytes, and was measured at %d", route.name, version, size, measure)
			}
		}
	}
}

func TestARequestsTurnGoesByItsItemsToo(t *testing.T) {
	route, all := decodedRoutes()[kmsg.DeleteGroups], newRequestTurns(0)
	for groups, want := range map[int]turn{
		freeItems:      {},
		freeItems + 1:  {all.dense, freeItems + 1},
		leastItemLimit: {all.large, bulkRequestBytes / leastItemLimit * leastItemLimit},
	} {
		got, err := all.toDecode(route.requestOf(&kmsg.DeleteGroupsRequest{Version: 2, Groups: make([]string, groups)}))
		if err != nil || got != want {
			t.Errorf("%d groups: got %v and %v, want %v", groups, got, err, want)
		}
	}
}

func TestTheLimitOnItemsFollowsMemory(t *testing.T) {
	route := decodedRoutes()[kmsg.OffsetFetch]
	r := route.requestOf(&kmsg.OffsetFetchRequest{Version: 7, Topics: []kmsg.OffsetFetchRequestTopic{{Partitions: make([]int32, 1_000_000)}}})
	for memory, want := range map[int64]error{384 << 20: errTooManyItems, 1 << 30: nil, math.MaxInt64: nil} {
		all := newRequestTurns(memory)
		got, err := all.toDecode(r)
		if !errors.Is(err, want) {
			t.Errorf("in %d bytes: got %v, want %v", memory, err, want)
		}
		if wide := newReplyTurns(0, memory).wideBytes; memory == math.MaxInt64 && (got.weight != int64(len(r.rest)) || wide != wire.MaxReplyBytes) {
			t.Errorf("with no limit on memory, the request weighs %d and its reply may take %d", got.weight, wide)
		}
	}
}

// Any request may come to be counted, since any is decoded for its refusal before a login.
func TestNoWellFormedRequestIsCountedAsMalformed(t *testing.T) {
	for _, row := range new(Server).table() {
		route := newRoute(row, metrics.NewSet(), nil)
		for version := row.oldest; version <= row.last && row.key != peer.HelloKey; version++ {
			if _, err := route.requestOf(filled(row.key, version)).countItems(leastItemLimit); err != nil {
				t.Errorf("%s v%d: %v", row.name, version, err)
			}
		}
	}
}

// A commit is the most frequent request that is large enough to be counted.
func BenchmarkCommitOf100Partitions(b *testing.B) {
	r := decodedRoutes()[kmsg.OffsetCommit].requestOf(&kmsg.OffsetCommitRequest{Version: 9, Group: "group",
		Topics: []kmsg.OffsetCommitRequestTopic{{Topic: "events", Partitions: make([]kmsg.OffsetCommitRequestTopicPartition, 100)}}})
	for _, step := range []struct {
		name string
		run  func() error
	}{
		{"count", func() error { _, err := r.countItems(leastItemLimit); return err }},
		{"decode", func() error { return decode(r, new(kmsg.OffsetCommitRequest)) }},
	} {
		b.Run(step.name, func(b *testing.B) {
			for b.Loop() {
				if err := step.run(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
