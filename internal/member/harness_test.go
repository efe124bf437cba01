package member_test

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/controller"
	"github.com/klamm-io/klamm/internal/disk/memdisk"
	"github.com/klamm-io/klamm/internal/member"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/peer/peertest"
	"github.com/klamm-io/klamm/internal/uuid"
)

const (
	clusterID = "ours"
	session   = 9 * time.Second
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A rig is a quorum of real controllers, on virtual time.
type rig struct {
	*testing.T
	network peertest.Network
	logger  *slog.Logger
	list    string // controller.quorum.voters
	voters  []*voter
	admin   *peer.Client
}

type voter struct {
	*controller.Controller
	address    string
	listener   *peertest.Listener
	heartbeats atomic.Int64
}

func (v *voter) Heartbeat(ctx context.Context, beat peer.Heartbeat) (peer.HeartbeatReply, error) {
	v.heartbeats.Add(1)
	return v.Controller.Heartbeat(ctx, beat)
}

func (v *voter) kill() {
	v.listener.Kill()
	_ = v.Abort() // its disk is in memory
}

func withQuorum(t *testing.T, size int, script func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, logger: slog.New(slog.NewTextHandler(t.Output(), nil))}
		var entries []string
		for id := 101; id <= 100+size; id++ {
			r.voters = append(r.voters, &voter{address: fmt.Sprintf("voter%d:9093", id)})
			entries = append(entries, fmt.Sprintf("%d@voter%[1]d:9093", id))
		}
		r.list = strings.Join(entries, ",")
		for i, v := range r.voters {
			r.open(v, int32(101+i))
		}
		r.admin = r.client(peer.ClientOptions{Host: r.host(peer.NoNode)})
		script(r)
	})
}

func (r *rig) settings(id int32, overrides ...string) *config.Settings {
	settings, err := config.Load(config.Input{Overrides: append([]string{
		fmt.Sprint("node.id=", id), "controller.quorum.voters=" + r.list, "controller.listener.names=CONTROLLER",
	}, overrides...)})
	check(r.T, err)
	return settings
}

func (r *rig) host(id int32) *peer.Host { return peer.NewHost(&r.network, id, r.logger) }

// client knows only the first voter.
func (r *rig) client(options peer.ClientOptions) *peer.Client {
	options.Bootstrap = []string{r.voters[0].address}
	client := peer.NewClient(options)
	r.Cleanup(client.Close)
	return client
}

func (r *rig) open(v *voter, id int32) {
	host := r.host(id)
	transport := peer.NewRaftTransport(host)
	var err error
	v.Controller, err = controller.Open(controller.Options{
		Files: memdisk.New(), Dir: "/meta", ClusterID: clusterID, Logger: r.logger, Address: v.address, Transport: transport,
		Settings: r.settings(id, "process.roles=controller", "listeners=CONTROLLER://"+v.address),
	})
	check(r.T, err)
	v.listener = r.network.Serve(r.Context(), v.address, host, func(ctx context.Context) peer.Services {
		return peer.Services{
			peer.ForControl: func(socket net.Conn) { peer.ServeControl(ctx, v, socket) },
			peer.ForRaft:    func(socket net.Conn) { peer.ServeRaft(ctx, v, socket) },
		}
	})
	r.Cleanup(func() { v.kill(); transport.Close() })
}

// leader waits for an active controller other than one.
func (r *rig) leader(not *voter) *voter {
	for ; ; time.Sleep(time.Millisecond) {
		for _, v := range r.voters {
			if v != not && v.Active() {
				return v
			}
		}
	}
}

// A broker is a member, and a record of what it was told to do.
type broker struct {
	*member.Member
	rig      *rig
	options  member.Options
	began    int64
	applied  chan string // of the deltas that touch topics
	isolated atomic.Bool
	lease    atomic.Pointer[time.Time]
	stalled  atomic.Int64
}

func (r *rig) broker(id int32, overrides ...string) *broker {
	b := &broker{rig: r, applied: make(chan string, 100)}
	b.options = member.Options{
		Settings:     r.settings(id, append([]string{"process.roles=broker"}, overrides...)...),
		Controller:   r.client(peer.ClientOptions{Host: r.host(id)}),
		Registration: peer.Registration{ClusterID: clusterID, Directories: []uuid.UUID{{byte(id)}}, PreviousEpoch: -1},
		Broker:       b,
		Logger:       r.logger,
	}
	return b
}

func (b *broker) try(ctx context.Context) (err error) {
	if b.Member, err = member.Start(ctx, b.options); err != nil {
		return err
	}
	b.rig.Cleanup(b.Close)
	return b.AwaitUnfenced(ctx)
}

func (b *broker) start() *broker {
	b.rig.Helper()
	check(b.rig.T, b.try(b.rig.within(time.Minute)))
	return b
}

func (b *broker) Begin(epoch int64)         { b.began = epoch }
func (b *broker) SetIsolated(isolated bool) { b.isolated.Store(isolated) }
func (b *broker) SetLease(until time.Time)  { b.lease.Store(&until) }
func (b *broker) Stalled() time.Duration    { return time.Duration(b.stalled.Load()) }

func (b *broker) Apply(delta *meta.Delta, _ *config.Settings) {
	var words []string
	for _, topic := range delta.Removed {
		words = append(words, "-"+topic.Name)
	}
	for _, topic := range delta.Changed {
		words = append(words, topic.Name)
	}
	if len(words) > 0 {
		b.applied <- strings.Join(words, " ")
	}
}

func (b *broker) expect(want string) {
	b.rig.Helper()
	if got := <-b.applied; got != want {
		b.rig.Errorf("applied %q, want %q", got, want)
	}
}

func (r *rig) within(limit time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(r.Context(), limit)
	r.Cleanup(cancel)
	return ctx
}

func (r *rig) done(reply peer.Reply, err error) uint64 {
	r.Helper()
	check(r.T, err)
	for _, result := range reply.Results {
		check(r.T, result.Err)
	}
	return reply.Index
}

func (r *rig) create(name string, replicas ...int32) uint64 {
	r.Helper()
	return r.createAt(r.admin, name, replicas...)
}

func (r *rig) createAt(c peer.Controller, name string, replicas ...int32) uint64 {
	r.Helper()
	topic := peer.NewTopic{
		Name: name, Partitions: peer.Default, ReplicationFactor: peer.Default,
		Assignments: []peer.Assignment{{Replicas: replicas}},
	}
	return r.done(c.CreateTopics(r.within(time.Minute), []peer.NewTopic{topic}, false))
}

func (r *rig) alter(scope config.Scope, id int32, key, value string) uint64 {
	r.Helper()
	alteration := peer.Alteration{Scope: scope, Broker: id, Changes: []config.Change{{Key: key, Value: &value}}}
	return r.done(r.admin.AlterConfigs(r.Context(), []peer.Alteration{alteration}, false))
}

// takes fails the test unless work takes a time in a range.
func (r *rig) takes(least, most time.Duration, work func()) {
	r.Helper()
	began := time.Now()
	work()
	if took := time.Since(began); took < least || took > most {
		r.Errorf("it took %s of virtual time, want %s to %s", took, least, most)
	}
}
