//go:build linux

package chaos_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/klamm-io/klamm/test/internal/broker"
)

// Where a batch has its length and its checksum, which covers only what follows.
const lengthAt, lengthEnd, checksumAt, batchHeaderBytes = 8, 12, 17, 61

// scrubSetting has a pass take 2 s, and more in a long run, which has more to read. One counts as at least 32 GiB.
func scrubSetting() string {
	pass := max(2*time.Second, *duration/360)
	return fmt.Sprint("klamm.log.scrub.bytes.per.second=", int64(32<<30/pass.Seconds()))
}

// flipBit damages one batch of one replica, and leaves the rest to the cluster. The undo only waits for the repair.
func (s strike) flipBit() undo {
	// Drawn first, so that the seed's later choices do not depend on the files.
	choice, found := s.random.Uint64(), s.metric("klamm_damage_found_total")
	file, content := s.anySegment(choice)
	position, ok := s.anyPosition(file, content, choice>>16)
	if !ok {
		return func() bool { return false }
	}
	s.note("has bit %d of byte %d flipped in %s", choice>>61, position, file.Name())
	s.rotten.Store(true)
	_, err := file.WriteAt([]byte{content[position] ^ 1<<(choice>>61)}, int64(position))
	broker.Must(s.t, err)
	return func() bool {
		s.awaitReady(s.members...)
		s.await("the repair of "+file.Name(), func() error { return checkRepair(file, position, content[position]) })
		broker.Must(s.t, file.Close())
		s.await("no damaged replica on "+s.m.String(), func() error {
			if left := s.metric("klamm_damaged_replicas"); left > 0 {
				return fmt.Errorf("it has %v", left)
			}
			return nil
		})
		return s.metric("klamm_damage_found_total") > found
	}
}

// metric is 0 while the node does not answer.
func (s strike) metric(name string) float64 {
	page, _ := s.m.get("/metrics")
	return sum(page, name)
}

// anySegment gives each partition the same chance. The file is nil if the node has just deleted it.
func (s strike) anySegment(choice uint64) (_ *os.File, content []byte) {
	byPartition := map[string][]string{}
	for _, d := range s.m.disks {
		for path, size := range d.segments() {
			if dir := filepath.Dir(path); size > 0 && filepath.Ext(dir) == "" {
				byPartition[dir] = append(byPartition[dir], path)
			}
		}
	}
	if len(byPartition) == 0 {
		return nil, nil
	}
	paths := byPartition[pick(slices.Sorted(maps.Keys(byPartition)), choice)]
	file, err := os.OpenFile(pick(paths, choice>>8), os.O_RDWR, 0)
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	broker.Must(s.t, err)
	content, err = io.ReadAll(file)
	broker.Must(s.t, err)
	return file, content
}

func pick[T any](all []T, choice uint64) T { return all[choice%uint64(len(all))] }

// anyPosition spares the fields that no checksum covers where a client has yet to read them, since it would believe them.
func (s strike) anyPosition(file *os.File, content []byte, choice uint64) (position int, ok bool) {
	var starts []int
	end := 0
	for end+batchHeaderBytes <= len(content) {
		next := end + lengthEnd + int(binary.BigEndian.Uint32(content[end+lengthAt:]))
		if next < end+batchHeaderBytes || next > len(content) {
			break
		}
		starts, end = append(starts, end), next
	}
	if len(starts) < 2 {
		if file != nil {
			broker.Must(s.t, file.Close())
		}
		return 0, false
	}
	i := int(choice % uint64(len(starts)-1))
	start, next := starts[i], starts[i+1]
	partition := filepath.Base(filepath.Dir(file.Name()))
	if consumed := s.consumed[partition]; consumed != nil && strings.HasPrefix(partition, synced) && choice>>20%2 == 0 &&
		consumed.Load() >= int64(binary.BigEndian.Uint64(content[next:])) {
		return start + int(choice>>24%checksumAt), true
	}
	return start + checksumAt + int(choice>>24%uint64(next-start-checksumAt)), true
}

// checkRepair wants the byte as it was, or else gone: the replica may be copied anew, or the segment have been deleted.
func checkRepair(file *os.File, position int, sound byte) error {
	held, err := file.Stat()
	if err != nil {
		return err
	}
	if named, err := os.Stat(file.Name()); err != nil || !os.SameFile(held, named) || held.Size() <= int64(position) {
		return nil //nolint:nilerr // it is gone
	}
	var now [1]byte
	if _, err := file.ReadAt(now[:], int64(position)); err != nil || now[0] == sound {
		return err
	}
	return fmt.Errorf("byte %d is still damaged", position)
}

// isRot tells the error of a consumer that has been sent a damaged batch, which it will ask for again.
func (l *load) isRot(err error) bool {
	return l.rotten.Load() && strings.Contains(err.Error(), "does not match calculated crc")
}
