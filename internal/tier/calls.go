package tier

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/klamm-io/klamm/internal/disk"
)

// The calls to the store, each with its deadline and its counts.

const (
	// callTimeout bounds a call that moves a block or less, and how long a longer one may make no progress.
	callTimeout = time.Minute
	// stallTimeout is how long a store may take for what it has read of a body, which can be several parts.
	stallTimeout = 5 * callTimeout
	// maxDocumentBytes has room for the index of a segment that is nothing but aborted transactions.
	maxDocumentBytes = 1 << 30
)

func (t *Tier) put(ctx context.Context, name string, content []byte) error {
	return t.putStream(ctx, name, bytes.NewReader(content), int64(len(content)))
}

// putStream holds an upload to the rate, and gives up one that stalls.
func (t *Tier) putStream(ctx context.Context, name string, body io.Reader, size int64) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stall := time.AfterFunc(stallTimeout, cancel)
	defer stall.Stop()
	return t.store.Put(ctx, name, &pacedBody{body, func(bytes int) error {
		stall.Stop()
		defer stall.Reset(stallTimeout)
		t.counts.uploaded.Add(int64(bytes))
		return t.uploads.Pay(ctx, int64(bytes), func() int64 { return t.settings().UploadRate })
	}}, size)
}

type pacedBody struct {
	io.Reader
	pay func(bytes int) error
}

func (b *pacedBody) Read(buffer []byte) (int, error) {
	n, err := b.Reader.Read(buffer)
	if stopped := b.pay(n); stopped != nil {
		return 0, stopped
	}
	return n, err
}

func (t *Tier) putDocument(ctx context.Context, kind disk.Document, name string, value any) error {
	content, err := kind.Encode(value)
	if err != nil {
		return err
	}
	return t.put(ctx, name, content)
}

// getDocument also returns the document's size.
func (t *Tier) getDocument(ctx context.Context, kind disk.Document, name string, value any) (int64, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	body, err := t.store.Get(ctx, name, 0, -1)
	if err != nil {
		return 0, err
	}
	defer body.Close() //nolint:errcheck // it was only read
	content, err := io.ReadAll(io.LimitReader(body, maxDocumentBytes))
	if t.counts.downloaded.Add(int64(len(content))); err == nil {
		err = kind.Decode(content, value)
	}
	if err != nil {
		return 0, fmt.Errorf("%s: %w", name, err)
	}
	return int64(len(content)), nil
}

func (t *Tier) delete(ctx context.Context, names []string) error {
	for _, name := range names {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		err := t.store.Delete(ctx, name)
		if cancel(); err != nil {
			return err
		}
		t.counts.deleted.Add(1)
	}
	return nil
}

func (t *Tier) abortPuts(ctx context.Context, folder string) error {
	ctx, cancel := context.WithTimeout(ctx, stallTimeout)
	defer cancel()
	return t.store.AbortPuts(ctx, folder, time.Now())
}

// names lists the objects below a folder.
func (t *Tier) names(ctx context.Context, folder string) (names []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, stallTimeout)
	defer cancel()
	for object, err := range t.store.List(ctx, folder) {
		if err != nil {
			return nil, err
		}
		names = append(names, object.Name)
	}
	return names, nil
}

// folders lists the folders directly below one, each whole and with its slash.
func (t *Tier) folders(ctx context.Context, parent string) (folders []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	for name, err := range t.store.Folders(ctx, parent) {
		if err != nil {
			return nil, err
		}
		folders = append(folders, parent+name+"/")
	}
	return folders, nil
}
