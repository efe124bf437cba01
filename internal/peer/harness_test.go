package peer_test

import (
	"bytes"
	"context"
	"log/slog"
	"net"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/peer/peertest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A journal collects lines from many goroutines.
type journal struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (j *journal) Write(line []byte) (int, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.text.Write(line)
}

func (j *journal) String() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.text.String()
}

// A stage is three scripted controllers, at the addresses a, b and c, and a broker's client.
type stage struct {
	*testing.T
	network   peertest.Network
	listeners map[string]*peertest.Listener
	client    *peer.Client
	log       journal // of all hosts
	handled   journal // the calls that an active controller has taken, as "address:call "

	mu      sync.Mutex
	leaders map[string]string // as each controller sees it
	// work is what an active controller does with a call before it answers.
	work func(context.Context) error
}

func play(t *testing.T, script func(*stage)) {
	synctest.Test(t, func(t *testing.T) {
		s := &stage{T: t, listeners: map[string]*peertest.Listener{}, leaders: map[string]string{}}
		for _, address := range []string{"a", "b", "c"} {
			s.start(address, "ours")
		}
		s.client = peer.NewClient(peer.ClientOptions{Host: s.host(9, "ours"), Bootstrap: []string{"a", "b"}})
		defer s.client.Close()
		script(s)
	})
}

func (s *stage) host(id int32, cluster string) *peer.Host {
	host := peer.NewHost(&s.network, id, slog.New(slog.NewTextHandler(&s.log, nil)))
	host.SetClusterID(cluster)
	return host
}

func idOf(address string) int32 { return int32(address[0]-'a') + 1 }

func (s *stage) start(address, cluster string) {
	s.listeners[address] = s.serve(address, s.host(idOf(address), cluster), actor{stage: s, address: address})
}

func (s *stage) serve(address string, host *peer.Host, local peer.Local) *peertest.Listener {
	return s.network.Serve(s.Context(), address, host, func(ctx context.Context) peer.Services {
		return peer.Services{peer.ForControl: func(socket net.Conn) { peer.ServeControl(ctx, local, socket) }}
	})
}

// elect makes some controllers believe in a leader.
func (s *stage) elect(leader, believers string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, address := range strings.Split(believers, "") {
		s.leaders[address] = leader
	}
}

func (s *stage) setWork(work func(context.Context) error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.work = work
}

func forever(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

func (s *stage) expectHandled(want string) {
	s.Helper()
	if got := strings.TrimSpace(s.handled.String()); got != want {
		s.Errorf("the controllers handled %q, want %q", got, want)
	}
}

func (s *stage) within(limit time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(s.Context(), limit)
	s.Cleanup(cancel)
	return ctx
}

func (s *stage) create() error {
	_, err := s.client.CreateTopics(s.within(time.Minute), nil, false)
	return err
}

func (s *stage) fetch() error {
	_, err := s.client.FetchMetadata(s.within(time.Minute), 0)
	return err
}

// beat has the client hear from one controller.
func (s *stage) beat(address string) []string {
	line := s.client.Line(address)
	defer line.Close()
	_, addresses, err := line.Beat(s.Context(), peer.Heartbeat{})
	must(s.T, err)
	return addresses
}

// inBackground returns once a call is blocked.
func inBackground(call func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- call() }()
	synctest.Wait()
	return result
}

// An actor is a controller that answers the few calls that the scripts make.
type actor struct {
	peer.Local
	stage   *stage
	address string
}

func (a actor) state() (leader string, work func(context.Context) error) {
	a.stage.mu.Lock()
	defer a.stage.mu.Unlock()
	return a.stage.leaders[a.address], a.stage.work
}

func (a actor) Active() bool {
	leader, _ := a.state()
	return leader == a.address
}

func (a actor) handle(ctx context.Context, call string) error {
	leader, work := a.state()
	if leader != a.address {
		return &peer.NotActive{Leader: leader}
	}
	if _, err := a.stage.handled.Write([]byte(a.address + ":" + call + " ")); err != nil || work == nil {
		return err
	}
	return work(ctx)
}

func (a actor) CreateTopics(ctx context.Context, _ []peer.NewTopic, _ bool) (peer.Reply, error) {
	return peer.Reply{}, a.handle(ctx, "create")
}

func (a actor) FetchMetadata(ctx context.Context, _ uint64) (peer.Update, error) {
	return peer.Update{}, a.handle(ctx, "fetch")
}

func (a actor) Heartbeat(context.Context, peer.Heartbeat) (peer.HeartbeatReply, error) {
	leader, _ := a.state()
	voters := []peer.Voter{{ID: 1, Address: "a"}, {ID: 2, Address: "b"}, {ID: 3, Address: "c"}}
	return peer.HeartbeatReply{Voters: voters, Leader: leader, Active: leader == a.address}, nil
}
