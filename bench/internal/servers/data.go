package servers

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"syscall"
	"time"

	"github.com/klamm-io/klamm/internal/await"
	"github.com/klamm-io/klamm/internal/disk"
)

const (
	// slackBytes is what metadata, offsets and the nodes' own logs may grow by in a round.
	slackBytes   = 8 << 20
	shrinkPoll   = 50 * time.Millisecond
	shrinkWait   = 10 * time.Second
	bytesOfBlock = 512
)

// eachFile passes over files that the nodes delete meanwhile.
func (c *Cluster) eachFile(visit func(path string, entry fs.DirEntry) error) error {
	return filepath.WalkDir(c.dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			err = visit(path, entry)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
}

// Stored returns the bytes that the nodes take on the disk.
func (c *Cluster) Stored() (bytes int64, err error) {
	err = c.eachFile(func(_ string, entry fs.DirEntry) error {
		info, err := entry.Info()
		if err == nil {
			bytes += info.Sys().(*syscall.Stat_t).Blocks * bytesOfBlock
		}
		return err
	})
	return bytes, err
}

// AwaitDeletion gives the nodes time to get back to what they had stored, so that they are idle in another's round.
func (c *Cluster) AwaitDeletion(ctx context.Context, before int64) error {
	ctx, cancel := context.WithTimeout(ctx, shrinkWait)
	defer cancel()
	for {
		if now, err := c.Stored(); err != nil || now <= before+slackBytes || !await.Sleep(ctx, shrinkPoll) {
			return err
		}
	}
}

// Evict writes the nodes' files to the disk, and drops them from the page cache.
func (c *Cluster) Evict() error {
	return c.eachFile(func(path string, _ fs.DirEntry) error {
		file, err := disk.OS{}.Open(path)
		if err != nil {
			return err
		}
		return errors.Join(file.Sync(), file.DropCache(), file.Close())
	})
}
