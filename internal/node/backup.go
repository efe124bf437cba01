package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"path/filepath"
	"time"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/raft"
)

var backupFile = disk.Document{Kind: "backup", Version: 1}

// A Backup is a cluster's whole metadata at one point.
type Backup struct {
	Image *meta.Image
	Taken time.Time
	// term is the last that the source knew of, if it was a directory.
	term uint64
}

type storedBackup struct {
	ClusterID string    `json:"clusterId"` // for people: the snapshot has it too
	Taken     time.Time `json:"taken"`
	Index     uint64    `json:"index"`
	Term      uint64    `json:"term"`
	Snapshot  []byte    `json:"snapshot"`
}

// Encode returns the backup as a file, with a version and a checksum.
func (b *Backup) Encode() ([]byte, error) {
	snapshot, err := b.Image.Snapshot()
	if err != nil {
		return nil, err
	}
	return backupFile.Encode(storedBackup{b.Image.ClusterID, b.Taken.UTC(), b.Image.Index, b.term, snapshot})
}

// DecodeBackup reads what Encode wrote.
func DecodeBackup(file []byte) (*Backup, error) {
	var stored storedBackup
	if err := backupFile.Decode(file, &stored); err != nil {
		return nil, err
	}
	return replay(stored.Taken, stored.Term, peer.Entry{Index: stored.Index, Batch: stored.Snapshot})
}

func replay(taken time.Time, term uint64, entries ...peer.Entry) (*Backup, error) {
	delta, err := peer.Update{Entries: entries}.Delta(&meta.Image{})
	if err != nil {
		return nil, err
	}
	if delta.Image.ClusterID == "" {
		return nil, errors.New("it holds no cluster's metadata")
	}
	return &Backup{Image: delta.Image, Taken: taken, term: term}, nil
}

// FetchBackup asks running controllers: the active one or, if it is not to be had within the time, any. The result
// says which, since another may lag.
func FetchBackup(
	ctx context.Context, controllers []string, security peer.Securer, wait time.Duration,
) (b *Backup, current bool, err error) {
	host := peer.NewHost(peer.TCP{}, peer.NoNode, slog.New(slog.DiscardHandler))
	host.SecureWith(security, security)
	client := peer.NewClient(peer.ClientOptions{Host: host, Bootstrap: controllers})
	defer client.Close()
	for i, fetch := range []func(context.Context, uint64) (peer.Update, error){
		client.FetchMetadata, client.FetchCommitted,
	} {
		asking, cancel := context.WithTimeout(ctx, wait/2)
		var update peer.Update
		update, err = fetch(asking, 0)
		cancel()
		if err == nil && update.Image != nil {
			return &Backup{Image: update.Image, Taken: time.Now()}, i == 0, nil
		}
	}
	return nil, false, fmt.Errorf("no controller gave its metadata within %s: %w", wait, cmp.Or(client.Trouble(), err))
}

// ReadLog reads the metadata log in a controller's metadata.log.dir. It changes nothing, and the node may be running.
func ReadLog(files disk.FS, dir string) (*raft.Contents, error) {
	log, err := raft.Read(files, filepath.Join(dir, metadataName))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s holds no metadata log: name a controller's metadata.log.dir, which by default is the "+
			"first of its log.dirs", dir)
	}
	return log, err
}

// ReadBackup takes a backup from a controller's metadata.log.dir. It includes the entries that the controller does not
// know to be committed, since the others may have acted on them.
func ReadBackup(files disk.FS, dir string) (*Backup, error) {
	log, err := ReadLog(files, dir)
	if err != nil {
		return nil, err
	}
	var entries []peer.Entry
	if log.Snapshot.Index > 0 {
		entries = append(entries, peer.Entry{Index: log.Snapshot.Index, Batch: log.Snapshot.Data})
	}
	for _, entry := range log.Entries {
		if len(entry.Data) > 0 {
			entries = append(entries, peer.Entry{Index: entry.Index, Batch: entry.Data})
		}
	}
	backup, err := replay(time.Now(), log.Term, entries...)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", dir, err)
	}
	return backup, nil
}
