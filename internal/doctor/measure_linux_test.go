package doctor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/disk"
)

// inventory would show a file that was made and removed again, by its directory's time.
func inventory(t *testing.T, root string) (lines []string) {
	t.Helper()
	must(t, filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		if err == nil {
			lines = append(lines, fmt.Sprint(path, info.Mode(), info.Size(), info.ModTime().UnixNano()))
		}
		return err
	}))
	return lines
}

func TestThisHostIsMeasuredWithinTheBudgetAndNothingIsChanged(t *testing.T) {
	dir := t.TempDir()
	must(t, os.Chtimes(dir, time.Time{}, time.Unix(1, 0)))
	settings, err := config.Load(config.Input{Overrides: []string{"log.dirs=" + dir + "/a/data," + dir + "/b"}})
	must(t, err)
	host, err := ThisHost(t.Context(), "")
	must(t, err)
	host.space = func(dir string) (disk.Space, error) { // the test must also pass on a disk that is nine tenths full
		space, err := disk.OS{}.Space(dir)
		return disk.Space{Total: space.Free, Free: space.Free}, err
	}
	before, budget := inventory(t, dir), Budget{Bytes: chunkBytes - 1, Time: 50 * time.Millisecond}
	report, err := Examine(t.Context(), host, Options{Settings: settings.Broker, Dirs: settings.Broker.LogDirs, Budget: budget})
	must(t, err)
	if after := inventory(t, dir); !slices.Equal(before, after) {
		t.Errorf("%q has become %q", before, after)
	}
	if m := report.Measurements; len(m) != 1 || m[0].WrittenBytes != budget.Bytes || m[0].BytesPerSecond <= 0 ||
		m[0].Syncs == 0 || m[0].SyncP50Micros > m[0].SyncP99Micros {
		t.Errorf("one file system gave %+v", report)
	}
	for _, found := range report.Findings {
		if found.Verdict == Unknown && slices.Contains([]string{"kernel", "file system", "free space"}, found.Check) {
			t.Errorf("found %+v", found)
		}
	}
}

func TestWritingEndsWithTheBytesOrTheTimeOrTheContext(t *testing.T) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for _, c := range []struct {
		ctx    context.Context
		budget Budget
		want   int64
	}{
		{t.Context(), Budget{Bytes: 4*chunkBytes + 5, Time: time.Hour}, 4*chunkBytes + 5},
		{t.Context(), Budget{Bytes: 64 * chunkBytes}, chunkBytes},
		{ended, Budget{Bytes: 64 * chunkBytes, Time: time.Hour}, chunkBytes},
	} {
		file, err := openNameless(t.TempDir())
		must(t, err)
		var m Measurement
		must(t, m.timeWrites(c.ctx, file, make([]byte, chunkBytes), c.budget))
		size, err := file.Size()
		if must(t, errors.Join(err, file.Close())); size != c.want || m.WrittenBytes != size {
			t.Errorf("%+v wrote %d bytes and counted %d, want %d", c.budget, size, m.WrittenBytes, c.want)
		}
	}
}

func TestADiskThatMeasuringWouldFillIsNotMeasured(t *testing.T) {
	f := newFake(t)
	f.free(100<<30 + DefaultBudget.Bytes)
	f.budget = DefaultBudget
	report := f.examine()
	last := report.Findings[len(report.Findings)-1]
	if len(report.Measurements) > 0 || last.Verdict != Unknown || !strings.Contains(last.Remedy, "less than 100.0 GiB free") {
		t.Errorf("found %+v, and measured %+v", last, report.Measurements)
	}
}

func TestASlowDiskIsANotice(t *testing.T) {
	for m, want := range map[Measurement]Verdict{
		{BytesPerSecond: 2 << 30, SyncP99Micros: 300}:     OK,
		{BytesPerSecond: 20 << 20, SyncP99Micros: 300}:    Notice,
		{BytesPerSecond: 2 << 30, SyncP99Micros: 300_000}: Notice,
	} {
		f := Finding{Verdict: OK}
		if m.judge(&f); f.Verdict != want {
			t.Errorf("%+v gave %+v", m, f)
		}
	}
}
