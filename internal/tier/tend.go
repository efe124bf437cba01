package tier

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/tier/objects"
	"github.com/klamm-io/klamm/segstore"
)

// A turn commits once it has uploaded this much, so that other partitions get theirs.
const turnSegments, turnBytes = 64, 1 << 30

// Leader is what a partition's leader lends to a turn.
type Leader struct {
	Epoch    int32
	Topic    *meta.Topic
	Settings *config.Topic
	// Commit returns once the history shows the pointer. After an error the controller may still have taken it.
	Commit func(context.Context, meta.TierPointer) error
}

// turn is one round of a leader's work.
type turn struct {
	*History
	Leader
	log     *segstore.Log
	pointer meta.TierPointer
	list    *segmentList // the pointer's
	now     int64
}

// Tend applies retention, uploads what is due and deletes what is no longer needed. It reports whether another turn
// would find more to do. One call runs at a time, and its context ends with the leader epoch.
func (h *History) Tend(ctx context.Context, leader Leader) (more bool) {
	log := h.owner.Log()
	t := turn{History: h, Leader: leader, log: log, pointer: h.Pointer(), now: log.ExpiryTime().UnixMilli()}
	more, err := t.run(ctx)
	if err != nil {
		if h.swept = (sweepMark{}); ctx.Err() == nil {
			h.tier.fail(&h.tier.counts.uploadErrors, "Cannot tier "+t.log.String(), err)
		}
	}
	return more && err == nil
}

func (t *turn) run(ctx context.Context) (more bool, err error) {
	if err := t.sealIfDue(); err != nil {
		return false, err
	}
	if t.pointer.List == "" && len(t.due()) == 0 { // the store has no part in it yet
		t.list = new(segmentList)
		return false, t.expire(ctx)
	}
	if err := t.loadCurrent(ctx); err != nil {
		return false, err
	}
	if t.swept.isStale(t.Epoch) {
		if err := t.sweep(ctx); err != nil {
			return false, err
		}
	}
	if err := t.expire(ctx); err != nil {
		return false, err
	}
	added, more, err := t.uploadDue(ctx)
	if len(added) > 0 || t.list.name != "" && (t.list.Start < t.pointer.Start || !t.owns(t.list.name)) {
		err = errors.Join(err, t.publish(ctx, added))
	}
	return more, err
}

// sealIfDue ends a segment that no append has, since only a sealed one is uploaded.
func (t *turn) sealIfDue() error {
	segments := t.log.Segments()
	if len(segments) == 0 || t.Settings.Tiering.Frozen {
		return nil
	}
	last := segments[len(segments)-1]
	if last.Bytes > 0 && (t.Settings.LocalRetention().Drops(t.now-last.Newest, 0) || t.now-last.Created > t.Settings.SegmentMillis) {
		return t.log.Seal()
	}
	return nil
}

// loadCurrent does without a list that is lost, once all of its records have been deleted.
func (t *turn) loadCurrent(ctx context.Context) (err error) {
	if t.list = t.History.list.Load(); t.list != nil && t.list.name == t.pointer.List {
		return nil
	}
	if t.list = new(segmentList); t.pointer.List == "" {
		return nil
	}
	switch list, _, err := t.tier.loadList(ctx, t.pointer.List); {
	case err == nil:
		t.list = list
		t.History.list.Store(list)
	case t.pointer.HasRecords() || !errors.Is(err, objects.ErrMissing) && !errors.Is(err, disk.ErrCorrupt):
		return err
	default:
		t.list.name = t.pointer.List
	}
	return nil
}

// unsent returns the segments of a log that reach past a pointer, and their size. The last is the active one.
func unsent(log *segstore.Log, pointer meta.TierPointer) (segments []segstore.Segment, bytes int64) {
	segments = slices.DeleteFunc(log.Segments(), func(s segstore.Segment) bool { return s.End <= pointer.Reach() })
	for _, s := range segments {
		bytes += s.Bytes
	}
	return segments, bytes
}

// expire moves the partition's start past what retention no longer keeps in either tier. The metadata comes first,
// so nothing is read or kept that a later leader would count as deleted.
func (t *turn) expire(ctx context.Context) error {
	segments, size := unsent(t.log, t.pointer)
	var stored []segstore.Segment
	for _, s := range t.list.from(t.pointer.Start) {
		stored, size = append(stored, segstore.Segment{End: s.End, Bytes: s.Bytes, Newest: s.Newest}), size+s.Bytes
	}
	start, stable := t.pointer.Start, t.log.Stable()
	for _, s := range append(stored, segments...) {
		if size -= s.Bytes; s.End > stable || !t.Settings.Retention().Drops(t.now-s.Newest, size) {
			break
		}
		start = s.End
	}
	if local := t.log.Start(); local > t.pointer.Reach() { // it was deleted before tiering began, and so is all before it
		if start = max(start, local); t.pointer.HasRecords() {
			t.tier.logger.Warn("Dropping a partition's history, since this replica had deleted the records after it before tiering began",
				"partition", t.log.String(), "from", t.pointer.Start, "to", local)
		}
	}
	if start > t.pointer.Start {
		if err := t.Commit(ctx, meta.TierPointer{Start: start}); err != nil {
			return err
		}
		t.pointer.Start = start
	}
	if start > t.log.Start() {
		return t.log.DeleteBefore(start)
	}
	return nil
}

// Due returns the sealed segments that wait for their upload. Each lies below the last stable offset.
func (h *History) Due(settings *config.Topic) []segstore.Segment {
	log := h.owner.Log()
	return dueSegments(log, h.Pointer(), settings, log.ExpiryTime().UnixMilli())
}

func (t *turn) due() []segstore.Segment { return dueSegments(t.log, t.pointer, t.Settings, t.now) }

func dueSegments(log *segstore.Log, pointer meta.TierPointer, settings *config.Topic, now int64) (due []segstore.Segment) {
	stable := log.Stable()
	segments, later := unsent(log, pointer)
	for _, s := range segments[:max(0, len(segments)-1)] {
		if later -= s.Bytes; s.End > stable || !settings.IsUploadDue(now-s.Newest, later) {
			break
		}
		if s.Bytes > 0 {
			due = append(due, s)
		}
	}
	return due
}

// uploadDue returns what it has uploaded, also after an error.
func (t *turn) uploadDue(ctx context.Context) (added []segment, more bool, err error) {
	due, from, bytes := t.due(), t.pointer.Reach(), int64(0)
	if len(due) > 0 { // or a power cut could leave the log ending before the store's records do
		err = t.log.Sync()
	}
	for ; err == nil && len(due) > 0 && len(added) < turnSegments && bytes < turnBytes; due = due[1:] {
		var s segment
		if s, err = t.tier.upload(ctx, t.log, from, due[0], t.nextStamp().newName(t.folder, from)); err == nil {
			added, from, bytes = append(added, s), s.End, bytes+s.Bytes
		}
	}
	return added, len(due) > 0, err
}

func (t *turn) nextStamp() stamp { return stamp{t.pointer.Version + 1, t.Epoch} }

// publish commits a list with more segments and without the deleted ones, and then deletes those.
func (t *turn) publish(ctx context.Context, added []segment) error {
	last, start := t.list, max(t.list.Start, t.pointer.Start)
	next := &segmentList{
		Topic: t.Topic.Name, TopicID: t.Topic.ID, Partition: t.log.Partition, Partitions: int32(len(t.Topic.Partitions)),
		Config: t.Topic.Config, Written: time.Now().UTC(), Start: start, End: start, LastEpoch: t.Epoch,
		Pages: last.pagesFrom(start), Segments: slices.Concat(last.from(start), added),
	}
	if !t.owns(last.name) { // the cluster that it was restored from may yet replace them
		next.Pages = nil
	}
	if n := len(next.Segments); n > 0 {
		epochs := next.Segments[n-1].Epochs
		next.End, next.LastEpoch = next.Segments[n-1].End, epochs[len(epochs)-1].Epoch
	}
	at := t.nextStamp()
	if err := t.tier.storeList(ctx, next, t.folder, at); err != nil {
		return err
	}
	t.offered = at
	if err := t.Commit(ctx, next.pointer(at.version)); err != nil {
		return err
	}
	t.History.list.Store(next)
	t.deleteOwn(ctx, last.objectsBelow(start))
	return nil
}
