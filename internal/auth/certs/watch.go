package certs

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"

	"github.com/klamm-io/klamm/internal/config"
)

// maxStoreBytes is a hundred times Java's own trust store.
const maxStoreBytes = 16 << 20

// watched is a store, and the last good thing that was read from it.
type watched[T any] struct {
	store config.Store
	parse func(config.Store, []byte) (T, error)
	value T

	seen   reading // at the last look
	judged reading // the last that was taken or refused
	early  bool    // judged was refused only because its time has not come
}

// A reading is a file's content, or why there is none.
type reading struct{ content, failure string }

func watch[T any](name string, store config.Store, parse func(config.Store, []byte) (T, error)) (*watched[T], error) {
	w := &watched[T]{store: store, parse: parse}
	if !store.IsSet() && store.PrivateKey == "" {
		return w, nil
	}
	if store.Location != "" {
		name, w.seen = fmt.Sprintf("%s.location %q", name, store.Location), readFile(store.Location)
	}
	var err error
	if w.value, err = w.interpret(w.seen); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	w.judged = w.seen
	return w, nil
}

// reload reports whether there is a new value. It waits for two looks to agree, since the first certificates of a
// PEM file that is still being written are a valid store too.
func (w *watched[T]) reload(logger *slog.Logger, check func(T) error) bool {
	if w.store.Location == "" {
		return false
	}
	before := w.seen
	w.seen = readFile(w.store.Location)
	repeated := w.seen == w.judged
	if w.seen != before || repeated && !w.early {
		return false
	}
	value, err := w.interpret(w.seen)
	if err == nil {
		err = check(value)
	}
	w.judged, w.early = w.seen, errors.Is(err, errNotYetValid)
	switch {
	case err == nil:
		w.value = value
		logger.Info("Reloaded certificates", "file", w.store.Location)
	case !repeated:
		logger.Warn("Cannot use a changed file; its earlier certificates stay in use",
			"file", w.store.Location, "reason", err)
	}
	return err == nil
}

func (w *watched[T]) interpret(r reading) (none T, err error) {
	if r.failure != "" {
		return none, errors.New(r.failure)
	}
	if inline := w.store.PrivateKey + w.store.Certificates; inline != "" { // a command may give both
		r.content += "\n" + inline
	}
	return w.parse(w.store, []byte(r.content))
}

func readFile(path string) reading {
	file, err := os.Open(path)
	if err != nil {
		return reading{failure: err.Error()}
	}
	defer func() { _ = file.Close() }() // it was only read
	content, err := io.ReadAll(io.LimitReader(file, maxStoreBytes+1))
	switch {
	case err != nil:
		return reading{failure: err.Error()}
	case len(content) > maxStoreBytes:
		return reading{failure: fmt.Sprintf("it is larger than the limit of %d bytes", maxStoreBytes)}
	}
	return reading{content: string(content)}
}
