package replica

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/batch/batchtest"
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/disk/memdisk"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/meta/record"
	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/uuid"
	"github.com/klamm-io/klamm/segstore"
)

const topicName = "events"

var topicID = uuid.UUID{1}

// rig is three brokers with one partition, which broker 1 leads with a minimum ISR of 2, and their controller. It
// lives in a synctest bubble, unless it is wired. Only the test's goroutine hands out metadata.
type rig struct {
	*testing.T
	peer.Controller
	overrides []string
	// settle waits until the brokers have done all that they can, and equip changes what one is made with.
	settle func()
	equip  func(*broker, *segstore.Options, *Options)

	mu       sync.Mutex
	brokers  map[int32]*broker
	metadata *meta.Builder
	// away has the controller fail calls unread; with losesReplies it fails them after acting.
	away, losesReplies bool
	proposals          []peer.ISRChange
	reports            map[int32]peer.LogReport
	missed             map[int32][]peer.MissedDeletion // what a broker's reports are answered with
}

// broker is one run of a broker.
type broker struct {
	*Manager
	network
	rig      *rig
	disk     *memdisk.Disk
	store    *segstore.Store
	settings *config.Settings
	applied  *meta.Image
	// lagging keeps metadata from the broker.
	lagging, down bool
}

// scenario runs a test on a fresh rig. Overrides are the brokers' settings.
func scenario(t *testing.T, test func(r *rig, b1, b2, b3 *broker), overrides ...string) {
	t.Parallel()
	bubble(t, test, overrides...)
}

func bubble(t *testing.T, test func(r *rig, b1, b2, b3 *broker), overrides ...string) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, overrides...)
		defer func() {
			for _, b := range r.brokers {
				b.crash()
			}
		}()
		b1, b2, b3 := r.start(1, memdisk.New()), r.start(2, memdisk.New()), r.start(3, memdisk.New())
		r.createTopic()
		r.run(time.Second)
		test(r, b1, b2, b3)
	})
}

func newRig(t *testing.T, overrides ...string) *rig {
	return &rig{
		T: t, overrides: overrides, settle: synctest.Wait, equip: func(*broker, *segstore.Options, *Options) {},
		metadata: meta.NewBuilder(&meta.Image{}), brokers: map[int32]*broker{}, reports: map[int32]peer.LogReport{},
	}
}

func (r *rig) createTopic() {
	all := []int32{1, 2, 3}
	r.commit(meta.CreateTopic(&meta.Topic{
		ID: topicID, Name: topicName, Partitions: []meta.Partition{{Leader: 1, MinISR: 2, Replicas: all, ISR: all}},
	})...)
}

func (r *rig) must(err error) {
	r.Helper()
	r.wantErr("unexpected", err, nil)
}

func (r *rig) wantErr(what string, got, want error) {
	r.Helper()
	if !errors.Is(got, want) {
		r.Fatalf("%s: got error %v, want %v", what, got, want)
	}
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

// start registers a new run of a broker.
func (r *rig) start(id int32, files *memdisk.Disk) *broker {
	settings, err := config.Load(config.Input{Overrides: append([]string{
		fmt.Sprint("node.id=", id), fmt.Sprint("broker.rack=rack", id), "log.dirs=/a",
	}, r.overrides...)})
	r.must(err)
	for _, dir := range settings.Broker.LogDirs {
		r.must(files.MkdirAll(dir))
	}
	r.must(files.SyncAll("/"))
	logger := slog.New(slog.NewTextHandler(r.Output(), nil)).With("node", id)
	b := &broker{rig: r, disk: files, settings: settings, applied: &meta.Image{}}
	storage := segstore.Options{Files: files, Settings: settings.Broker, MaxOpenFiles: 100, Logger: logger}
	options := Options{NodeID: id, Controller: r, Dial: b.dial, ReadStretch: r.readStretch, Logger: logger}
	r.equip(b, &storage, &options)
	b.store, err = segstore.Open(storage)
	r.must(err)
	options.Store = b.store
	b.Manager = NewManager(options)
	r.mu.Lock()
	defer r.mu.Unlock()
	epoch := r.metadata.View().LastBrokerEpoch + 1
	r.must(r.metadata.Replay(meta.SetBroker(&meta.Broker{
		ID: id, Epoch: epoch, Rack: settings.Broker.Rack, PeerListener: "PEERS",
		Endpoints: []meta.Endpoint{{Listener: "PEERS", Host: "broker", Port: id}},
	})))
	r.brokers[id] = b
	b.Begin(epoch)
	b.SetLease(time.Now().AddDate(1, 0, 0))
	return b
}

// crash stops a broker, and returns its disk as a power cut would leave it.
func (b *broker) crash() *memdisk.Disk {
	left := b.disk.Crash(nil)
	b.rig.mu.Lock()
	was := b.down
	b.down = true
	b.rig.mu.Unlock()
	if !was {
		b.stop()
		b.heal()
		b.Close()
		b.serving.Wait()
		_ = b.store.Close() // some tests fail the disk
	}
	return left
}

// commit changes the metadata and hands it out.
func (r *rig) commit(records ...*record.Record) {
	r.mu.Lock()
	err := r.metadata.Replay(records...)
	image := r.metadata.Image()
	r.mu.Unlock()
	r.must(err)
	for _, b := range r.brokers {
		if !b.lagging && !b.down {
			b.Apply(meta.Diff(b.applied, image), b.settings)
			b.applied = image
		}
	}
	r.settle()
}

// run lets time pass, and the controller's decisions reach the brokers.
func (r *rig) run(duration time.Duration) {
	const step = 50 * time.Millisecond
	for r.commit(); duration > 0; duration -= step {
		time.Sleep(step)
		synctest.Wait()
		r.commit()
	}
}

func (r *rig) state() meta.Partition {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.metadata.View().Topic(topicName).Partitions[0]
}

func (r *rig) change(edit func(*meta.Partition)) {
	state := r.state()
	edit(&state)
	state.Epoch++
	r.commit(meta.ChangePartitions(topicID, meta.Change{State: state}))
}

// elect begins a leader epoch under the first of an ISR, and gives refused followers time to try again.
func (r *rig) elect(isr ...int32) {
	r.change(func(p *meta.Partition) { p.Leader, p.LeaderEpoch, p.ISR = isr[0], p.LeaderEpoch+1, isr })
	r.run(minPause)
}

func (r *rig) shrink(isr ...int32) { r.change(func(p *meta.Partition) { p.ISR = isr }) }

func (r *rig) configure(key, value string) {
	r.commit(meta.ConfigureTopic(topicID, map[string]string{key: value}))
}

func (r *rig) wantISR(isr ...int32) {
	r.Helper()
	equal(r, "ISR", slices.Sorted(slices.Values(r.state().ISR)), isr)
}

// wantLogs waits for replication to settle, and checks every running broker's log and high watermark.
func (r *rig) wantLogs(content string) {
	r.Helper()
	r.run(3 * maxPause)
	for id, b := range r.brokers {
		if !b.down {
			equal(r, fmt.Sprint("log of broker ", id), b.content(), content)
			equal(r, fmt.Sprint("high watermark of broker ", id), b.partition().HighWatermark(), b.log().End())
		}
	}
}

func (r *rig) script(away, losesReplies bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.away, r.losesReplies = away, losesReplies
}

func (r *rig) AlterPartitions(_ context.Context, _ peer.Run, changes []peer.ISRChange) (peer.Reply, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.proposals = append(r.proposals, changes...); r.away {
		return peer.Reply{}, context.DeadlineExceeded
	}
	reply := peer.Reply{Results: []peer.Result{{Err: r.alter(changes[0])}}}
	if r.losesReplies {
		return peer.Reply{}, context.DeadlineExceeded
	}
	return reply, nil
}

func (r *rig) alter(change peer.ISRChange) error {
	image := r.metadata.View()
	state := image.Topic(topicName).Partitions[0]
	if change.LeaderEpoch != state.LeaderEpoch || change.Epoch != state.Epoch {
		return kerr.InvalidUpdateVersion
	}
	var isr []int32
	for _, member := range change.ISR {
		if !slices.Contains(state.ISR, member.ID) && member.Epoch != image.Broker(member.ID).Epoch {
			return kerr.IneligibleReplica
		}
		isr = append(isr, member.ID)
	}
	state.ISR, state.Epoch = isr, state.Epoch+1
	return r.metadata.Replay(meta.ChangePartitions(topicID, meta.Change{State: state}))
}

func (r *rig) ReportLogs(_ context.Context, from peer.Run, reports []peer.LogReport) (peer.ReportReply, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.reports[from.ID] = reports[0]
	return peer.ReportReply{Missed: r.missed[from.ID]}, nil
}

func (r *rig) readStretch(ctx context.Context, from *meta.Broker, wanted peer.Stretch) ([]byte, error) {
	r.mu.Lock()
	b := r.brokers[from.ID]
	down := b.down
	if r.mu.Unlock(); down {
		return nil, kerr.NetworkException
	}
	return b.ReadStretch(ctx, wanted)
}

func (b *broker) partition() *Partition { return b.Topic(topicName).Replica(0) }

func (b *broker) log() *segstore.Log { return b.partition().Log() }

// append writes a batch, and lets it travel as far as it can without time passing.
func (b *broker) append(batch batchtest.Batch, all bool) *segstore.Append {
	now := time.Now().UnixMilli()
	batch.Timestamp = now
	a := &segstore.Append{Batch: batch.Bytes()}
	b.partition().Append([]*segstore.Append{a}, all, now, true)
	b.rig.settle()
	return a
}

// write appends a value as acks=1 does.
func (b *broker) write(value string) *segstore.Append {
	b.rig.Helper()
	a := b.append(batchtest.Batch{Records: batchtest.Values(value)}, false)
	b.rig.must(a.Err)
	return a
}

// put appends values that must be committed at once.
func (b *broker) put(values ...string) {
	b.rig.Helper()
	for _, value := range values {
		b.wantAnswer(b.write(value), true, nil)
	}
}

// wantAnswer checks what a producer with acks=all is told of an append.
func (b *broker) wantAnswer(a *segstore.Append, acknowledged bool, want error) {
	b.rig.Helper()
	got, err := b.partition().Acknowledges(a, true)
	b.rig.wantErr("answer", err, want)
	equal(b.rig, "acknowledged", got, acknowledged)
}

// content is the values in the log from its start, committed or not, without their padding.
func (b *broker) content() string {
	var values []string
	for log, cursor := b.log(), (segstore.Cursor{Offset: b.log().Start()}); cursor.Offset < log.End(); {
		records, err := batchtest.Read(b.readOn(&cursor))
		b.rig.must(err)
		for _, record := range records {
			values = append(values, strings.TrimSpace(string(record.Value)))
		}
	}
	return strings.Join(values, " ")
}

func (b *broker) readOn(cursor *segstore.Cursor) []byte {
	span, err := b.log().ReadBatches(cursor, pushBytes)
	b.rig.must(err)
	defer span.Release()
	data := make([]byte, span.Length)
	_, err = span.File.ReadAt(data, span.Position)
	b.rig.must(err)
	return data
}

func padded(value string, bytes int) string { return value + strings.Repeat(" ", bytes-len(value)) }
