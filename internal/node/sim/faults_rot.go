package sim

import (
	"context"
	"fmt"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/disk/memdisk"
)

// scrubPassBytes is what a pass of the scrub counts for, however little it reads.
const scrubPassBytes = 32 << 30

// repairTime is longer than a replica tries to mend itself before it would begin again.
const repairTime = 6 * time.Second

// The bytes of a batch's header that no checksum covers. Of the offset only the first is flipped: a consumer can tell an
// offset that is past the high watermark, but nothing shows it one that is wrong by a little.
var uncheckedBytes = []int{0, 8, 10, 11, 12, 15, 16}

func (s *strike) flipBits() {
	s.rot(func(files *memdisk.Disk, name string, data batch.View) (string, error) {
		var starts []int
		for at := 0; data[at:].CheckHeader() == nil && at+data[at:].Size() <= len(data); at += data[at:].Size() {
			starts = append(starts, at)
		}
		if len(starts) == 0 {
			return "", disk.ErrCorrupt
		}
		const checksumAt = 17
		start := pick(s.random, starts...)
		at := pick(s.random, pick(s.random, uncheckedBytes...), checksumAt+s.random.IntN(batch.HeaderSize-checksumAt),
			checksumAt+s.random.IntN(data[start:].Size()-checksumAt))
		bit := byte(1) << s.random.IntN(7)
		return fmt.Sprintf("bit %#x flipped in byte %d of the batch at offset %d", bit, at, data[start:].BaseOffset()),
			files.Flip(name, int64(start+at), bit)
	})
}

func (s *strike) shortenFile() {
	s.rot(func(files *memdisk.Disk, name string, data batch.View) (string, error) {
		size := s.random.Int64N(int64(len(data)))
		return fmt.Sprintf("only %d of %d bytes left", size, len(data)), files.Shorten(name, size)
	})
}

// rotAlone stops all other brokers until one has found its rot, which it then cannot mend and must not give up on.
func (s *strike) rotAlone() {
	s.flipBits()
	rotten := s.victim(s.broker())
	var others sync.WaitGroup
	for _, m := range s.brokers {
		if m != rotten {
			others.Go(func() {
				s.note("%s is told to stop", m)
				m.shutDown()
				time.Sleep(s.scrubPass + repairTime)
				s.note("%s may start", m)
				m.resume()
			})
		}
	}
	others.Wait()
}

// rot spoils a few segments on one broker, whether it runs or not, and empties its page cache so that this shows.
func (s *strike) rot(spoil func(files *memdisk.Disk, name string, data batch.View) (string, error)) {
	m := s.victim(s.broker())
	m.spoiled.Store(true)
	s.rotten.Store(true)
	for range 1 + s.random.IntN(4) {
		m.mu.Lock()
		files := m.disk
		m.mu.Unlock()
		seen := files.Kill() // a copy, whose reads spring no traps
		if names := s.segmentNames(seen, s.anyPartition(s.random).String()); len(names) > 0 {
			name := pick(s.random, names[len(names)-1], pick(s.random, names...))
			if data, _ := disk.ReadFile(seen, name); len(data) > 0 {
				if what, err := spoil(files, name, data); err == nil {
					s.note("%s has %s in %s", m, what, name)
				}
			}
		}
		files.Evict()
		time.Sleep(between(s.random, 0, time.Second))
	}
}

func (l layout) segmentNames(files disk.FS, partition string) (paths []string) {
	for _, logDir := range l.logDirs {
		names, _ := files.List(path.Join(logDir, partition))
		for _, name := range names {
			if strings.HasSuffix(name, ".log") {
				paths = append(paths, path.Join(logDir, partition, name))
			}
		}
	}
	return paths
}

type requestor struct {
	client *client
	to     *machine
}

func (r requestor) Request(_ context.Context, request kmsg.Request) (kmsg.Response, error) {
	return ask[kmsg.Response](r.client, r.to, request)
}
