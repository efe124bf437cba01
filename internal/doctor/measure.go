package doctor

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/phrase"
)

const (
	recordBytes = 4 << 10
	maxSyncs    = 500
	// A step is what is written between two syncs. It starts at one chunk and doubles, so that a slow disk overruns
	// the time by little. Its limit is all that a broker beside it loses of the page cache and the dirty limit.
	chunkBytes, maxStepBytes = 1 << 20, 32 << 20

	slowBytesPerSecond = 100 << 20
	slowSync           = 50 * time.Millisecond
)

// A Budget bounds the measuring of one file system.
type Budget struct {
	Bytes int64         // for the sequential write
	Time  time.Duration // for that, and again for the syncs
}

// DefaultBudget is small enough to spend beside a running broker.
var DefaultBudget = Budget{Bytes: 512 << 20, Time: 2 * time.Second}

// Measurement is the speed of one file system.
type Measurement struct {
	Mount          string `json:"mount"`
	WrittenBytes   int64  `json:"written_bytes"`
	BytesPerSecond int64  `json:"bytes_per_second"`
	Syncs          int    `json:"syncs"`
	SyncP50Micros  int64  `json:"sync_p50_us"`
	SyncP99Micros  int64  `json:"sync_p99_us"`
}

func (e *examination) checkSpeed(ctx context.Context, dir directory, m mount) {
	f, path := e.begin("disk speed", m.point, "not measured"), e.host.path(dir.nearest)
	space, err := e.host.space(path)
	if err == nil && space.Free-e.Budget.Bytes-maxSyncs*recordBytes < e.spare(space.Total) {
		f.advise(Unknown, "writing %s would leave less than %s free", phrase.Bytes(e.Budget.Bytes), phrase.Bytes(e.spare(space.Total)))
		return
	}
	measured := Measurement{Mount: m.point}
	if err == nil {
		err = measured.take(ctx, path, e.Budget)
	}
	switch {
	case errors.Is(err, fs.ErrPermission):
		f.advise(Unknown, "%v; run this as root, or as the node's user", err)
	case errors.Is(err, errors.ErrUnsupported):
		f.advise(Unknown, "the file system has no O_TMPFILE, and a file with a name could be left behind")
	case err != nil:
		f.advise(Warning, "%v; the node's writes would fail too, so look at the disk and dmesg", err)
	default:
		e.report.Measurements = append(e.report.Measurements, measured)
		measured.judge(f)
	}
}

func (m *Measurement) judge(f *Finding) {
	p50, p99 := time.Duration(m.SyncP50Micros)*time.Microsecond, time.Duration(m.SyncP99Micros)*time.Microsecond
	f.Value = fmt.Sprintf("%s/s; sync p50 %s, p99 %s", phrase.Bytes(m.BytesPerSecond), p50, p99)
	if m.BytesPerSecond < slowBytesPerSecond || p99 > slowSync {
		f.advise(Notice, "producers are held to this rate, and each change of metadata waits for a sync; look for other load, or use a faster disk")
	}
}

func (m *Measurement) take(ctx context.Context, dir string, budget Budget) error {
	chunk := make([]byte, chunkBytes)
	_, _ = rand.Read(chunk) // it never fails; a drive may compress zeros
	for _, phase := range []func(context.Context, disk.File, []byte, Budget) error{m.timeSyncs, m.timeWrites} {
		file, err := openNameless(dir)
		if err != nil {
			return err
		}
		if err := errors.Join(phase(ctx, file, chunk, budget), file.Close(), ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

// timeSyncs appends and syncs as a topic with flush.messages=1 does.
func (m *Measurement) timeSyncs(ctx context.Context, file disk.File, chunk []byte, budget Budget) error {
	if err := file.Preallocate(0, maxSyncs*recordBytes); err != nil {
		return err
	}
	var times []time.Duration
	for began := time.Now(); len(times) == 0 || len(times) < maxSyncs && time.Since(began) < budget.Time && ctx.Err() == nil; {
		before := time.Now()
		if err := errors.Join(file.WriteAt(int64(len(times))*recordBytes, [][]byte{chunk[:recordBytes]}), file.Sync()); err != nil {
			return err
		}
		times = append(times, time.Since(before))
	}
	slices.Sort(times)
	m.Syncs, m.SyncP50Micros, m.SyncP99Micros = len(times), times[len(times)/2].Microseconds(), times[len(times)*99/100].Microseconds()
	return nil
}

func (m *Measurement) timeWrites(ctx context.Context, file disk.File, chunk []byte, budget Budget) error {
	began := time.Now()
	for step := int64(chunkBytes); ; step = min(2*step, maxStepBytes) {
		end := min(m.WrittenBytes+step, budget.Bytes)
		err := file.Preallocate(m.WrittenBytes, end-m.WrittenBytes)
		for err == nil && m.WrittenBytes < end {
			part := chunk[:min(chunkBytes, end-m.WrittenBytes)]
			err = file.WriteAt(m.WrittenBytes, [][]byte{part})
			m.WrittenBytes += int64(len(part))
		}
		if err := errors.Join(err, file.Sync(), file.DropCache()); err != nil {
			return err
		}
		if took := time.Since(began); end == budget.Bytes || took >= budget.Time || ctx.Err() != nil {
			m.BytesPerSecond = int64(float64(end) / took.Seconds())
			return nil
		}
	}
}
