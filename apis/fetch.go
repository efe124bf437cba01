package apis

import (
	"cmp"
	"errors"
	"math"
	"time"
	"unsafe"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/replica"
	"github.com/klamm-io/klamm/internal/wire"
	"github.com/klamm-io/klamm/netio"
	"github.com/klamm-io/klamm/segstore"
)

const (
	// A range shorter than copyBelowBytes is cheaper to copy into the reply than to send with a call of its own.
	copyBelowBytes = 32 << 10
	maxCopiedBytes = 1 << 20
	// A reply has records of at most maxRanges partitions, of which maxFileRanges stay pinned until they are sent.
	maxRanges           = 4096
	maxFileRanges       = 512
	fetchStorageErrorAt = 6
	// keptAborts is the longest list of aborted transactions whose memory is kept for the next fetch.
	keptAborts = 4096
)

// fetcher is a connection's fetch, and the state that it keeps between fetches.
type fetcher struct {
	server  *Server
	conn    *netio.Conn
	client  *session
	rights  readRights
	watcher replica.Watcher
	// planOnWorker is bound once, so that starting it allocates no closure.
	planOnWorker func()

	sessions []*fetchSession
	// transient holds the partitions of a fetch without a session; its slots are used again by the next.
	transient fetchSession
	spare     []*slot

	request
	body    wire.FetchRequest
	rack    string
	state   fetchState
	session *fetchSession
	full    bool
	enough  bool
	audited bool // the records that are sent
	// aborts holds the lists of a plan's slots, and found is where a log puts the next one.
	aborts, found []segstore.Abort
}

type fetchState int8

const (
	idle    fetchState = iota
	fresh              // not looked at yet
	parked             // waiting for records
	planned            // by a worker
)

// slot is one partition of a fetch.
type slot struct {
	ref topicRef
	wire.FetchPartition
	session *fetchSession
	watch   replica.Watch
	due     bool
	knownAs string // the name of a topic that a session has found by id

	// What the last plan found.
	topic        *replica.Topic
	result       wire.FetchResult
	records      disk.Range
	aborts       []segstore.Abort
	copied, more bool
	bytes        int64
	end          int64 // of the records, if that is audited
	appendedThen int64 // the log's count of bytes, or -1 if some were not visible yet
	told         wire.FetchResult
	listed       bool
}

// slotBytes has room for a slot's place in its session's map, which is about half full.
const slotBytes = int(unsafe.Sizeof(slot{}) + 2*unsafe.Sizeof(slotKey{}))

func (s *session) startFetch(r request) error {
	if s.fetcher == nil {
		f := &fetcher{server: s.server, conn: s.conn, client: s}
		f.watcher.Wake, f.planOnWorker, s.fetcher = s.conn.Wake, func() { f.plan(true) }, f
	}
	f := s.fetcher
	if err := f.body.Read(r.rest, r.Version); err != nil {
		return r.malformed(err)
	}
	if len(f.body.Rack) > math.MaxInt16 { // it is kept for the next fetch
		return r.malformed(errLongString)
	}
	if err := s.awaitReadable(f.body.Topics, r.Version >= wire.FetchTopicIDs); err != nil {
		return err
	}
	if err := s.conn.Grow(len(f.body.Partitions) * slotBytes); err != nil {
		return err
	}
	if f.rack != string(f.body.Rack) {
		f.rack = string(f.body.Rack)
	}
	f.request, f.body.Rack = r, nil
	refusal, err := f.openSession()
	if f.audited = s.pass.Audits(auth.Fetched); f.audited || !s.pass.Open() {
		f.reviewRights()
	}
	f.dropFrame()
	clear(f.body.Topics)
	clear(f.body.ForgottenTopics)
	if refusal != nil {
		f.refuse(refusal)
	} else if err == nil {
		f.state = fresh
	}
	return err
}

func (f *fetcher) busy() bool { return f != nil && f.state != idle }

func (f *fetcher) advance(now time.Time) {
	deadline := f.began.Add(time.Duration(f.body.MaxWaitMillis) * time.Millisecond)
	if f.state == parked {
		late := max(0, now.Sub(deadline))
		f.remote, f.queued, f.parkedAt = f.remote+now.Sub(f.parkedAt)-late, f.queued+late, now
	}
	for tried := false; ; tried = true {
		expired := !now.Before(deadline)
		if f.state != planned {
			if marked := f.collect(); f.state == parked && !expired && (!marked || !f.mayBeEnough()) {
				f.conn.WakeBy(now, deadline)
				return
			}
			if tried { // appends may come faster than plans, and the loop's other connections need their turn
				f.state = fresh
				f.conn.Wake()
				return
			}
			if !f.plan(false) {
				f.state = planned
				f.conn.Offload(f.planOnWorker)
				return
			}
		}
		if f.enough || expired {
			f.reply(now)
			return
		}
		f.releaseRecords()
		if meter := &f.client.meter; meter.Limits(meta.RequestPercentage) {
			meter.ChargeTime(time.Since(now), now)
		}
		f.state, f.parkedAt = parked, now
	}
}

// collect makes the slots whose partitions have changed due, and reports whether this fetch has any.
func (f *fetcher) collect() (marked bool) {
	for _, watch := range f.watcher.Collect() {
		if s := watch.Tag.(*slot); s.session != nil {
			s.session.makeDue(s)
			marked = marked || s.session == f.session
		}
	}
	return marked
}

// mayBeEnough spares a fetch with a large min.bytes a plan for each small append.
func (f *fetcher) mayBeEnough() bool {
	missing := int64(f.body.MinBytes) - 1
	for _, s := range f.session.due {
		partition := s.watch.Partition()
		if missing <= 0 || partition == nil || s.appendedThen < 0 || f.check(partition, s) != nil {
			return true
		}
		missing -= s.bytes + partition.Log().AppendedBytes() - s.appendedThen
	}
	return missing < 0
}

// plan finds the records to send, and reports false if it would have to wait for the disk.
func (f *fetcher) plan(mayBlock bool) bool {
	f.releaseRecords()
	room := f.client.meter.ReplyBytes(int64(min(f.body.MaxBytes, f.server.view.Settings().Broker.MaxFetchBytes)))
	var total, copied int64
	var ranges, fileRanges int
	mayCopy := !f.conn.MemoryShort()
	f.enough, f.aborts, f.rights.answered = f.session.size() == 0, f.aborts[:0], false
	for _, s := range f.session.due {
		query := segstore.Query{Offset: s.Offset, AtLeastOne: total == 0, MayBlock: mayBlock}
		if ranges < maxRanges && fileRanges < maxFileRanges {
			query.MaxBytes = min(int64(s.MaxBytes), room-total)
		}
		if f.audited {
			query.End = &s.end
		}
		err := f.read(s, query)
		if errors.Is(err, segstore.ErrWouldBlock) {
			return false
		}
		if err != nil {
			s.result = wire.FetchResult{
				Code: codeAt(err, f.Version, fetchStorageErrorAt), HighWatermark: -1, LastStable: -1, LogStart: -1,
			}
		}
		s.result.Index, s.bytes, f.enough = s.Index, s.records.Length, f.enough || err != nil || s.more || s.result.Redirect.Set
		if s.bytes == 0 {
			continue
		}
		total, ranges = total+s.bytes, ranges+1
		if s.copied = mayCopy && s.bytes < copyBelowBytes && copied+s.bytes <= maxCopiedBytes; s.copied {
			copied += s.bytes
		} else {
			fileRanges++
		}
	}
	f.enough = f.enough || total >= int64(f.body.MinBytes)
	return true
}

// read watches the partition before it looks, so that no change can slip in between.
func (f *fetcher) read(s *slot, query segstore.Query) (err error) {
	var partition *replica.Partition
	if s.topic, s.aborts, f.found = nil, nil, f.found[:0]; !f.client.pass.Open() {
		err = f.mayRead(s, query.MayBlock)
	}
	if err == nil {
		s.topic, partition, err = f.find(s)
	}
	if f.watcher.Follow(&s.watch, partition); err == nil {
		err = f.check(partition, s)
	}
	if s.more = false; err != nil {
		return err
	}
	log := partition.Log()
	s.appendedThen, query.Limit = log.AppendedBytes(), partition.HighWatermark()
	s.result = wire.FetchResult{HighWatermark: query.Limit, LastStable: log.StableBelow(query.Limit), LogStart: partition.Start()}
	if f.body.ReadCommitted {
		query.Limit, query.Aborts = s.result.LastStable, &f.found
	}
	if query.Limit < log.End() {
		s.appendedThen = -1
	}
	if nearest := partition.Nearest(f.rack, s.Offset); nearest >= 0 {
		s.result.Redirect = wire.Redirect{Set: true, Broker: nearest}
		return nil
	}
	switch s.records, s.more, err = partition.Read(query); {
	case err == nil:
	case errors.Is(err, replica.ErrDownloading): // the others need not wait for it
		s.appendedThen = -1
	case s.Offset > partition.Log().End() && partition.InDoubt(time.Now()):
		return kerr.NotLeaderForPartition
	default: // a leader that has just been deposed may have been cut
		return cmp.Or(f.check(partition, s), err)
	}
	if len(f.found) > 0 {
		f.aborts = append(f.aborts, f.found...)
		s.aborts = f.aborts[len(f.aborts)-len(f.found):]
	}
	return nil
}

func (f *fetcher) check(partition *replica.Partition, s *slot) error {
	switch {
	case f.Version < wire.FetchRack:
		return partition.CheckLeader(s.LeaderEpoch)
	case f.body.OfAnyReplica: // kafka-replica-verification
		return cmp.Or(partition.CheckEpoch(s.LeaderEpoch), partition.Log().Err())
	default:
		return partition.CheckReadable(s.LeaderEpoch, s.Offset)
	}
}

func (f *fetcher) releaseRecords() {
	for _, s := range f.session.due {
		s.records.Release()
	}
}

func (f *fetcher) memory() int {
	if f == nil {
		return 0
	}
	slots := len(f.spare) + len(f.transient.due)
	for _, session := range f.sessions {
		slots += session.peak
	}
	return slots*slotBytes + cap(f.body.Partitions)*int(unsafe.Sizeof(wire.FetchPartition{})) +
		(cap(f.body.Topics)+cap(f.body.ForgottenTopics))*int(unsafe.Sizeof(wire.RequestTopic{})) +
		cap(f.body.ForgottenPartitions)*int(unsafe.Sizeof(int32(0))) +
		(cap(f.aborts)+cap(f.found))*int(unsafe.Sizeof(segstore.Abort{}))
}

func (f *fetcher) close() {
	if f == nil {
		return
	}
	f.clearTransient()
	for len(f.sessions) > 0 {
		f.closeSession(0)
	}
}
