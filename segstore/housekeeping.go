package segstore

import (
	"errors"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/klamm-io/klamm/internal/await"
	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/uuid"
)

const (
	// A log or a file that goes unused for one to two idleIntervals gives up its space and its descriptor.
	idleInterval = 30 * time.Second
	cleanName    = "clean-stop"
)

// cleanFile says that the catalog describes every segment in full. It is written after the last sync, and removed
// before the next write. Its token is in the catalog too, which a stale copy of either would not match.
var cleanFile = disk.Document{Kind: "clean-stop", Version: 1}

type cleanStop struct {
	Token       uuid.UUID `json:"token"`
	BrokerEpoch int64     `json:"brokerEpoch"`
	Directories int       `json:"directories"`
}

// keepHouse is the directory's standing goroutine, beside the scrubber's. Every error is logged where it arises, and
// work that fails is tried again in the next round.
func (d *directory) keepHouse() {
	settings := d.store.settings.Load()
	checkpoints, retention := time.NewTicker(settings.CheckpointInterval), time.NewTicker(settings.RetentionCheckInterval)
	idle := time.NewTicker(idleInterval)
	defer checkpoints.Stop()
	defer retention.Stop()
	defer idle.Stop()
	for d.isOnline() {
		select {
		case <-d.stop:
			return
		case <-d.urgent:
		case <-checkpoints.C:
		case <-d.dirty.heavy:
			if !d.dirty.isHeavy() {
				continue
			}
		case <-retention.C:
			if !d.expire(d.store.clock.now()) {
				continue
			}
		case <-idle.C:
			d.restIdle()
			continue
		}
		if d.checkpoint() != nil && d.unsynced() {
			time.Sleep(retryPause)
			await.Signal(d.urgent)
		}
	}
}

// expire applies retention and producer expiry, and reports whether there are files to delete.
func (d *directory) expire(now time.Time) (dropped bool) {
	silentSince := now.Add(-d.store.settings.Load().ProducerExpiry).UnixMilli()
	for _, log := range d.all() {
		log.expireProducers(silentSince)
		dropped = log.enforceRetention(now.UnixMilli()) || dropped
	}
	return dropped
}

func (d *directory) restIdle() {
	restAll(slices.DeleteFunc(d.all(), func(log *Log) bool { return !log.isIdle() }))
	// The files are the store's, so the first directory that is online sees to them.
	if dirs := d.store.dirs; !slices.ContainsFunc(dirs[:slices.Index(dirs, d)], (*directory).isOnline) {
		d.store.handles.CloseIdle()
	}
	_ = d.judge(d.takeReserve())
}

// restAll reports whether every log has come to rest.
func restAll(logs []*Log) bool {
	var failed atomic.Bool
	_ = inParallel(logs, func(log *Log) error {
		if log.rest() != nil {
			failed.Store(true)
		}
		return nil // the others go on
	})
	return !failed.Load()
}

func (d *directory) isStopping() bool {
	select {
	case <-d.stop:
		return true
	default:
		return false
	}
}

func (d *directory) close() error {
	if d.unopened {
		d.background.Wait()
		d.catalog.close()
		return nil
	}
	logs := d.all()
	for _, log := range logs {
		log.appending.Lock()
		log.stopFlushTimer()
		log.appending.Unlock()
	}
	close(d.stop)
	d.background.Wait()
	defer d.background.Wait()
	defer d.catalog.close()
	clean := restAll(logs)
	for _, log := range logs {
		clean = log.unlinkReplaced() == nil && log.Err() == nil && !log.IsFuture() && clean
		log.keepCommitted()
	}
	token := uuid.New()
	d.round.changes.putToken(token)
	err := d.checkpoint()
	if err == nil && clean {
		mark := cleanStop{token, d.store.brokerEpoch, len(d.store.dirs)}
		err = d.judge(cleanFile.Store(d.store.files, filepath.Join(d.path, cleanName), mark))
	}
	if errors.Is(err, ErrFull) { // the records are synced, and the next start scans for them
		return nil
	}
	return err
}
