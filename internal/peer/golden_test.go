package peer_test

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"os"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/meta/record"
	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/wire"
)

var rewrite = flag.Bool("rewrite", false, "rewrite testdata; only to add a call or an optional field")

// example returns a value with every field set, so that a field that is added, renamed or lost on the way shows.
func example[T any]() (value T) {
	fill(reflect.ValueOf(&value).Elem(), new(0))
	return value
}

func fill(v reflect.Value, count *int) {
	*count++
	switch target := v.Addr().Interface().(type) {
	case *error:
		*target = wire.Errorf(kerr.PolicyViolation, "No.")
		return
	case *time.Time:
		*target = time.Unix(int64(*count), 0).UTC()
		return
	case *meta.Image:
		return
	}
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), count)
	case reflect.Struct:
		for i := range v.NumField() {
			if v.Type().Field(i).Tag.Get("since") == "" { // a later release's field is left out unless it is used
				fill(v.Field(i), count)
			}
		}
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fallthrough
	case reflect.Array:
		fill(v.Index(0), count)
	case reflect.Map:
		v.Set(reflect.ValueOf(map[string]string{"key": "value"}))
	case reflect.String:
		v.SetString(fmt.Sprint("text", *count))
	case reflect.Bool:
		v.SetBool(true)
	default:
		v.Set(reflect.ValueOf(*count).Convert(v.Type()))
	}
}

// A recorder is a controller that keeps the arguments of its last call, and answers with examples.
type recorder struct {
	peer.Local
	args []any
}

func answer[T any](r *recorder, args ...any) (T, error) {
	r.args = args
	return example[T](), nil
}

func (r *recorder) void(args ...any) error {
	r.args = args
	return nil
}

type ctx = context.Context

func (*recorder) ClusterID() string { return "ours" }

func (r *recorder) RegisterBroker(_ ctx, a peer.Registration) (peer.Registered, error) {
	return answer[peer.Registered](r, a)
}

func (r *recorder) Heartbeat(_ ctx, a peer.Heartbeat) (peer.HeartbeatReply, error) {
	return answer[peer.HeartbeatReply](r, a)
}

func (r *recorder) FetchMetadata(_ ctx, a uint64) (peer.Update, error) {
	return peer.Update{Entries: example[[]peer.Entry]()}, r.void(a)
}

func (r *recorder) FetchCommitted(_ ctx, _ uint64) (peer.Update, error) {
	builder := meta.NewBuilder(&meta.Image{})
	batch, err := record.Encode([]*record.Record{meta.ReserveProducerIDs(5)})
	if err == nil {
		err = builder.Apply(9, batch)
	}
	return peer.Update{Image: builder.Image()}, err
}

func (r *recorder) AllocateProducerIDs(_ ctx, a int32, b int64) (peer.ProducerIDs, error) {
	return answer[peer.ProducerIDs](r, a, b)
}

func (r *recorder) AlterPartitions(_ ctx, a peer.Run, b []peer.ISRChange) (peer.Reply, error) {
	return answer[peer.Reply](r, a, b)
}

func (r *recorder) ReportLogs(_ ctx, a peer.Run, b []peer.LogReport) (peer.ReportReply, error) {
	return answer[peer.ReportReply](r, a, b)
}

func (r *recorder) CreateTopics(_ ctx, a []peer.NewTopic, b bool) (peer.Reply, error) {
	return peer.Reply{}, r.void(a, b)
}

func (r *recorder) CreatePartitions(_ ctx, a []peer.Growth, b bool) (peer.Reply, error) {
	return peer.Reply{}, r.void(a, b)
}

func (r *recorder) DeleteTopics(_ ctx, a []peer.TopicRef) (peer.Reply, error) {
	return peer.Reply{}, r.void(a)
}

func (r *recorder) AlterConfigs(_ ctx, a []peer.Alteration, b bool) (peer.Reply, error) {
	return peer.Reply{}, r.void(a, b)
}

func (r *recorder) ElectLeaders(_ ctx, a []peer.TopicPartition, b bool) (peer.Reply, error) {
	return peer.Reply{}, r.void(a, b)
}

func (r *recorder) Reassign(_ ctx, a []peer.Move, b bool) (peer.Reply, error) {
	return peer.Reply{}, r.void(a, b)
}

func (r *recorder) UnregisterBroker(_ ctx, a int32) (peer.Reply, error) {
	return peer.Reply{}, r.void(a)
}

func (r *recorder) UnregisterController(_ ctx, a int32) (peer.Reply, error) {
	return peer.Reply{}, r.void(a)
}

func (r *recorder) UpdateFeatures(_ ctx, a []peer.FeatureUpdate, b bool) (peer.Reply, error) {
	return peer.Reply{}, r.void(a, b)
}

func (r *recorder) AddVoter(_ ctx, a peer.Voter) error    { return r.void(a) }
func (r *recorder) RemoveVoter(_ ctx, a peer.Voter) error { return r.void(a) }

func (r *recorder) DescribeQuorum(ctx) (peer.Quorum, error) { return answer[peer.Quorum](r) }

// A tap writes down what a host sends and receives, but for the sizes of frames.
type tap struct {
	peer.Network
	seen *journal
}

type tappedConn struct {
	net.Conn
	seen *journal
}

func (t tap) Dial(ctx ctx, address string) (net.Conn, error) {
	socket, err := t.Network.Dial(ctx, address)
	return tappedConn{socket, t.seen}, err
}

func (c tappedConn) Write(data []byte) (int, error) {
	fmt.Fprintf(c.seen, "> %#q\n", data[4:])
	return c.Conn.Write(data)
}

func (c tappedConn) Read(into []byte) (int, error) {
	count, err := c.Conn.Read(into)
	if count > 4 {
		fmt.Fprintf(c.seen, "< %#q\n", into[:count])
	}
	return count, err
}

// callEach makes every call of the first release.
// laterCalls are frozen in files of their own.
type laterCalls interface {
	peer.Security
	peer.Tiering
	peer.Mirrors
}

func callEach(s *stage, client *peer.Client, served *recorder) {
	for method := range reflect.TypeFor[peer.Controller]().Methods() {
		if _, later := reflect.TypeFor[laterCalls]().MethodByName(method.Name); !later {
			callBothEnds(s, client, served, method)
		}
	}
}

// callBothEnds makes a call through the client, and compares both ends.
func callBothEnds(s *stage, client *peer.Client, served *recorder, method reflect.Method) {
	in, sent := []reflect.Value{reflect.ValueOf(s.within(time.Minute))}, []any(nil)
	for j := 1; j < method.Type.NumIn(); j++ {
		arg := reflect.New(method.Type.In(j)).Elem()
		fill(arg, new(10*j))
		in, sent = append(in, arg), append(sent, arg.Interface())
	}
	got := reflect.ValueOf(client).MethodByName(method.Name).Call(in)
	if !reflect.DeepEqual(served.args, sent) {
		s.Errorf("%s was sent %+v, and got %+v", method.Name, sent, served.args)
	}
	for j, want := range reflect.ValueOf(served).MethodByName(method.Name).Call(in) {
		if !reflect.DeepEqual(got[j].Interface(), want.Interface()) {
			s.Errorf("%s answered %+v, and the client got %+v", method.Name, want, got[j])
		}
	}
}

// Releases talk to each other during a rolling upgrade, so a change here is a new version in the hello.
func TestTheMessagesOfVersionOneAreFrozen(t *testing.T) {
	var seen journal
	play(t, func(s *stage) {
		served := new(recorder)
		s.serve("r", s.host(1, "ours"), served)
		host := peer.NewHost(tap{&s.network, &seen}, 9, slog.New(slog.DiscardHandler))
		s.elect("r", "a")
		client := peer.NewClient(peer.ClientOptions{Host: host, Bootstrap: []string{"a"}})
		defer client.Close()
		_, err := client.FetchMetadata(s.Context(), 0)
		must(t, err)
		callEach(s, client, served)
		if id, err := client.ClusterID(s.Context()); id != "ours" {
			t.Errorf("the cluster is %q (%v)", id, err)
		}
		update, err := client.FetchCommitted(s.Context(), 0)
		if must(t, err); update.Image.Index != 9 || update.Image.NextProducerID != 5 {
			t.Errorf("the image arrived as %+v", update.Image)
		}

		s.serveMailbox("x")
		transport := peer.NewRaftTransport(host)
		defer transport.Close()
		transport.Send("x", []byte("message"))
		synctest.Wait()
		_, err = transport.Ask(s.Context(), "x", []byte("question"))
		must(t, err)
		host.SetClusterID("theirs")
		_, err = host.Dial(s.Context(), peer.NoNode, "x", peer.ForReplication)
		s.expectError(err, kerr.InconsistentClusterID)
	})
	const path = "testdata/v1.txt"
	if *rewrite {
		must(t, os.WriteFile(path, []byte(seen.String()), 0o644))
	}
	want, err := os.ReadFile(path)
	if must(t, err); seen.String() != string(want) {
		t.Errorf("the messages differ from %s:\n%s", path, &seen)
	}
}

func TestTheFieldsOfTheSecondReleaseAreFrozen(t *testing.T) {
	encoded, err := json.Marshal([]any{
		peer.NewTopic{Growing: true}, peer.Alteration{Scope: config.GroupScope, Group: "g"}, peer.LogReport{Start: 7},
	})
	for _, want := range []string{`"Growing":true`, `"Scope":3,`, `"Group":"g"`, `"Start":7`} {
		if must(t, err); !strings.Contains(string(encoded), want) {
			t.Errorf("no %s in %s", want, encoded)
		}
	}
}
