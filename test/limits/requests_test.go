package limits_test

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/test/internal/broker"
)

// The limits of docs/limits.md on a request's items in this little memory, and on the partitions of a Produce or a Fetch.
const (
	maxItems      = 400_000
	maxPartitions = 200_000
)

// api is a row of docs/apis.md.
type api struct {
	key      kmsg.Key
	version  int16
	maxBytes int // 0 for Produce and Fetch
}

func documentedAPIs(t *testing.T) (apis []api) {
	page, err := os.ReadFile("../../docs/apis.md")
	broker.Must(t, err)
	number := func(text []byte) int { n, _ := strconv.Atoi(string(text)); return n }
	for _, row := range regexp.MustCompile(`(?m)^\| (\d+) \| \w+ \| (?:\d+-)?(\d+) \| \w+ \| (\d*)`).FindAllSubmatch(page, -1) {
		if key := kmsg.Key(number(row[1])); key.Request() != nil {
			apis = append(apis, api{key, int16(number(row[2])), number(row[3]) << 20})
		}
	}
	if len(apis) < 70 {
		t.Fatalf("docs/apis.md seems to have %d APIs", len(apis))
	}
	return apis
}

// lists returns the path of field names to each list in a type.
func lists(of reflect.Type) (paths [][]string) {
	for of.Kind() == reflect.Slice || of.Kind() == reflect.Pointer {
		of = of.Elem()
	}
	if of.Kind() != reflect.Struct {
		return nil
	}
	for field := range of.Fields() {
		if field.Type.Kind() == reflect.Slice && field.Type.Elem().Kind() != reflect.Uint8 {
			paths = append(paths, []string{field.Name})
		}
		for _, below := range lists(field.Type) {
			paths = append(paths, append([]string{field.Name}, below...))
		}
	}
	return paths
}

// plausible are the values that get a request past its first checks.
var plausible = map[string]any{
	"Topic": target, "ResourceName": target, "ResourceType": kmsg.ConfigResourceTypeTopic,
	"Group": "crowd", "GroupID": "crowd", "Acks": int16(1),
}

func makePlausible(part reflect.Value) {
	part.Addr().Interface().(interface{ Default() }).Default()
	for field, value := range part.Fields() {
		if known, ok := plausible[field.Name]; ok && reflect.TypeOf(known) == field.Type {
			value.Set(reflect.ValueOf(known))
		}
	}
}

// distinguish gives an element a name or a number of its own, since repeats are often dropped.
func distinguish(element reflect.Value, i int) bool {
	switch {
	case element.Kind() == reflect.String:
		element.SetString(strconv.FormatInt(int64(36*36*36+i), 36))
	case element.Type() == reflect.TypeFor[*string]():
		element.Set(reflect.ValueOf(new(string)))
		return distinguish(element.Elem(), i)
	case element.Kind() == reflect.Int32, element.Kind() == reflect.Int64:
		element.SetInt(int64(i))
	case element.Kind() == reflect.Struct:
		for field := range element.NumField() {
			if distinguish(element.Field(field), i) {
				return true
			}
		}
		return false
	default:
		return false
	}
	return true
}

// withList returns a frame in which one list has that many elements, and those around it have one.
func (a api) withList(path []string, elements int, distinct bool) (frame []byte, ofNumbers bool) {
	request := a.key.Request()
	part := reflect.ValueOf(request).Elem()
	for i, name := range path {
		makePlausible(part)
		switch part = part.FieldByName(name); {
		case i == len(path)-1:
			part.Set(reflect.MakeSlice(part.Type(), elements, elements))
		case part.Kind() == reflect.Slice:
			part.Set(reflect.MakeSlice(part.Type(), 1, 1))
			part = part.Index(0)
		case part.Kind() == reflect.Pointer:
			part.Set(reflect.New(part.Type().Elem()))
			part = part.Elem()
		}
	}
	for i := 0; distinct && i < elements; i++ {
		distinguish(part.Index(i), i)
	}
	request.SetVersion(a.version)
	return frameOf(request), part.Index(0).CanInt()
}

// fitting is how many elements of a list the API's size has room for, or 0 if this version lacks the list.
func (a api) fitting(path []string, distinct bool) int {
	one, _ := a.withList(path, 1, distinct)
	two, _ := a.withList(path, 2, distinct)
	switch each := len(two) - len(one); {
	case each == 0:
		return 0
	case a.maxBytes == 0:
		return 2 * maxPartitions
	default:
		return (a.maxBytes - len(one)) / each
	}
}

// TestEveryListOfEveryAPI fills each list to the limit, for which the crowd must get answers, and past it.
func TestEveryListOfEveryAPI(t *testing.T) {
	for _, a := range documentedAPIs(t) {
		paths := lists(reflect.TypeOf(a.key.Request()))
		if paths = slices.DeleteFunc(paths, func(path []string) bool { return a.fitting(path, true) == 0 }); len(paths) == 0 {
			continue
		}
		t.Run(a.key.Name(), func(t *testing.T) {
			h, limit := startHeld(t), maxItems
			if a.maxBytes == 0 {
				limit = maxPartitions
			}
			for _, path := range paths {
				t.Log(strings.Join(path, "."))
				frame, ofNumbers := a.withList(path, min(a.fitting(path, true), limit-len(path)), true)
				h.answersSome(t, frame)
				if most := a.fitting(path, false); most > limit && !ofNumbers {
					frame, _ = a.withList(path, min(most, 10*limit), false)
					refusesAll(t, frame, fmt.Sprint("more than ", limit))
				}
			}
		})
	}
}

// answersSome has the crowd send a frame. While the budget is overdrawn, some of them may be closed instead.
func (h *held) answersSome(t *testing.T, frame []byte) {
	t.Helper()
	var answered atomic.Int32
	h.withstands(t, crowdOf(func() error {
		err := send(h.Address, frame, io.Discard)
		if errors.Is(err, errClosed) {
			return nil
		}
		answered.Add(1)
		return err
	})...)
	if answered.Load() == 0 {
		t.Fatal("nobody got an answer")
	}
	if int(answered.Load()) < *crowd {
		h.AwaitOutput("klamm.memory.budget.bytes")
	}
}

// refusesAll has the crowd send a frame that must close its connection. The broker is a new one, since a log that has
// just told of ten closed connections leaves out the next.
func refusesAll(t *testing.T, frame []byte, reason string) {
	t.Helper()
	t.Run("past", func(t *testing.T) {
		h := startHeld(t)
		h.withstands(t, crowdOf(closes(h.Address, frame))...)
		h.AwaitOutput(reason)
	})
}

func TestTaggedFieldsCountAsItems(t *testing.T) {
	h, tagged := startHeld(t), kmsg.MetadataRequestTopic{Topic: new("")}
	tagged.UnknownTags.Set(1, nil)
	frame := func(topics int) []byte {
		return frameOf(&kmsg.MetadataRequest{Version: 9, Topics: slices.Repeat([]kmsg.MetadataRequestTopic{tagged}, topics)})
	}
	h.answersSome(t, frame(maxItems/2))
	refusesAll(t, frame(2_000_000), "tagged fields")
}

func TestManySmallRequestsFullOfItems(t *testing.T) {
	h := startHeld(t)
	frame := frameOf(&kmsg.DescribeProducersRequest{Topics: make([]kmsg.DescribeProducersRequestTopic, 5000)})
	h.withstands(t, slices.Repeat(crowdOf(func() error { return send(h.Address, frame, io.Discard) }), 32)...)
}

func TestRequestsOverTheirSize(t *testing.T) {
	refusesAll(t, binary.BigEndian.AppendUint32(nil, 100<<20+1), "socket.request.max.bytes is 104857600")
	frame := frameOf(&kmsg.SyncGroupRequest{GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{
		{MemberAssignment: make([]byte, 99<<20)},
	}})
	refusesAll(t, frame, "is over its limit of 8388608")
}

func batchOf(attributes int16, records []byte) []byte {
	return broker.Seal(kmsg.RecordBatch{Magic: 2, Attributes: attributes, ProducerID: -1, NumRecords: 1, Records: records})
}

func TestBatchesOverTheirSize(t *testing.T) {
	const gzipped = 1
	var bomb bytes.Buffer
	compressor := gzip.NewWriter(&bomb)
	_, err := compressor.Write(make([]byte, 65<<20))
	broker.Must(t, errors.Join(err, compressor.Close()))
	for cause, batch := range map[string][]byte{
		"max.message.bytes":                  batchOf(0, make([]byte, 99<<20)),
		"klamm.batch.max.decompressed.bytes": batchOf(gzipped, bomb.Bytes()),
	} {
		t.Run(cause, func(t *testing.T) {
			h, request := startHeld(t), &kmsg.ProduceRequest{Version: 12, Acks: 1, Topics: []kmsg.ProduceRequestTopic{
				{Topic: target, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batch}}},
			}}
			h.answersSome(t, frameOf(request))
			response, err := ask[*kmsg.ProduceResponse](h.Address, request)
			broker.Must(t, err)
			answer := response.Topics[0].Partitions[0]
			broker.Must(t, refusal{answer.ErrorCode, answer.ErrorMessage}.is(kerr.MessageTooLarge, cause))
		})
	}
}
