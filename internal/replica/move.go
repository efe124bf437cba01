package replica

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/await"
	"github.com/klamm-io/klamm/segstore"
)

const (
	concurrentMoves = 4
	// handOverBytes is the most that is left to copy when appends are paused.
	handOverBytes = 4 << 20
	// maxPreferences is how many directories are remembered for replicas that have yet to arrive.
	maxPreferences = 100_000
)

var errSourceChanged = errors.New("the log has been cut or replaced")

// moves is a broker's moves between log directories.
type moves struct {
	turns    chan struct{}
	throttle await.Throttle

	mu          sync.Mutex
	preferences map[segstore.Key]string
}

// move is a local follower: a second log in another directory, which takes over once it has caught up.
type move struct {
	dir    string
	cancel context.CancelFunc
	done   chan struct{}
}

// Move starts to move a replica to a log directory, in place of any move that is under way. For one that is not here
// yet it remembers the directory, as Kafka's reassignment tool expects.
func (m *Manager) Move(topic string, index int32, dir string) error {
	dir, err := m.options.Store.CheckDestination(dir)
	p := m.Topic(topic).Replica(index)
	switch {
	case errors.Is(err, segstore.ErrNoSuchDirectory):
		return kerr.LogDirNotFound
	case errors.Is(err, segstore.ErrCordoned):
		return kerr.InvalidReplicaAssignment
	case err != nil:
		return err
	case p == nil:
		m.moves.prefer(topic, index, dir)
		return kerr.ReplicaNotAvailable
	case p.Log().Err() != nil:
		return p.Log().Err()
	}
	if current := p.move.Load(); current != nil && current.dir == dir {
		return nil
	}
	ctx, cancel := context.WithCancel(m.stopping)
	next := &move{dir: dir, cancel: cancel, done: make(chan struct{})}
	previous := p.move.Swap(next)
	// Even a move to where the log is needs a goroutine, to follow one that may be about to finish.
	m.background.Go(func() {
		defer close(next.done)
		defer p.move.CompareAndSwap(next, nil)
		defer cancel()
		previous.end()
		if err := p.runMove(ctx, dir); err != nil && ctx.Err() == nil {
			m.warn("Could not move a partition to another directory", "partition", p.Log().String(), "dir", dir, "error", err)
		}
	})
	return nil
}

func (m *moves) prefer(topic string, index int32, dir string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.preferences == nil || len(m.preferences) >= maxPreferences {
		m.preferences = map[segstore.Key]string{}
	}
	m.preferences[segstore.Key{Topic: topic, Partition: index}] = dir
}

func (m *moves) takePreference(topic string, index int32) string {
	m.mu.Lock()
	defer m.mu.Unlock()
	key := segstore.Key{Topic: topic, Partition: index}
	defer delete(m.preferences, key)
	return m.preferences[key]
}

func (m *move) end() {
	if m != nil {
		m.cancel()
		<-m.done
	}
}

func (p *Partition) endMove() { p.move.Load().end() }

func (p *Partition) runMove(ctx context.Context, dir string) error {
	for p.Log().Dir() != dir {
		source := p.Log()
		if err := source.Err(); err != nil {
			return err
		}
		c := copier{partition: p, source: source, truncations: source.Truncations(), future: source.BeginMove(dir)}
		c.cursor.Offset = c.future.End()
		c.future.Configure(p.role.Load().settings)
		err := c.run(ctx)
		if err == nil {
			p.manager.options.Logger.Info("Moved a partition to another directory", "partition", source.String(), "dir", dir)
			return nil
		}
		if c.future.Discard(true); !errors.Is(err, errSourceChanged) {
			return err
		}
	}
	return nil
}

type copier struct {
	partition      *Partition
	source, future *segstore.Log
	truncations    int64
	cursor         segstore.Cursor
	buffer         []byte
}

func (c *copier) run(ctx context.Context) error {
	p, manager := c.partition, c.partition.manager
	select {
	case manager.moves.turns <- struct{}{}:
		defer func() { <-manager.moves.turns }()
	case <-ctx.Done():
		return ctx.Err()
	}
	// The second pass takes in what arrived during the first one's sync, so that little is left for the hand-over.
	for range 2 {
		for goal := c.source.End(); c.cursor.Offset < goal || c.lag() > handOverBytes; {
			copied, err := c.step()
			if err == nil {
				err = manager.moves.throttle.Pay(ctx, copied, func() int64 { return manager.replication().MoveRate })
			}
			if err != nil {
				return err
			}
		}
		if err := c.future.Sync(); err != nil {
			return err
		}
	}
	p.writers.Lock()
	defer p.writers.Unlock()
	for copied := int64(1); copied > 0; {
		var err error
		if copied, err = c.step(); err != nil {
			return err
		}
	}
	if err := c.future.FinishMove(c.source); err != nil {
		return err
	}
	p.adopt(c.future)
	c.source.Discard(true)
	if err := c.future.DeleteBefore(c.source.Start()); err != nil { // a follower's deletion may have slipped in
		manager.warn("Cannot delete records of a partition that has moved", "partition", c.future.String(), "error", err)
	}
	p.logChanged()
	return nil
}

// lag is how many bytes are left to copy.
func (c *copier) lag() int64 { return c.source.BytesAfter(c.cursor) }

func (c *copier) step() (copied int64, err error) {
	offset := c.cursor.Offset
	records, err := c.source.ReadBatches(&c.cursor, pushBytes)
	defer records.Release()
	if err == nil && records.Length > 0 {
		c.buffer = slices.Grow(c.buffer[:0], int(records.Length))[:records.Length]
		if n, readErr := records.File.ReadAt(c.buffer, records.Position); n < len(c.buffer) {
			err = readErr
		} else {
			err = c.future.AppendCopy(c.buffer, c.source.LastEpoch(), time.Now().UnixMilli())
		}
	}
	if c.partition.Log() != c.source || c.source.Truncations() != c.truncations || errors.Is(err, segstore.ErrOutOfRange) {
		return 0, errSourceChanged
	}
	if err != nil {
		c.source.Suspect(offset)
	}
	return records.Length, err
}
