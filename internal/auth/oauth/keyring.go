package oauth

import (
	"context"
	"crypto/ecdsa"
	"crypto/rsa"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/klamm-io/klamm/internal/auth/endpoint"
	"github.com/klamm-io/klamm/internal/await"
	"github.com/klamm-io/klamm/internal/config"
)

const (
	// issuerTimeout bounds one call to the issuer.
	issuerTimeout = 10 * time.Second
	// demandGap is the least time between two fetches that tokens cause. Anyone can make up a key id.
	demandGap = 10 * time.Second
	// leastPause keeps a setting of 0 from fetching without a break.
	leastPause = 10 * time.Millisecond
	minRSABits = 2048
)

// keyring is the issuer's public keys. One goroutine fetches them, and a failed fetch leaves the last ones in use.
type keyring struct {
	source  *endpoint.Endpoint
	logger  *slog.Logger
	demand  chan struct{}
	stop    context.CancelFunc
	stopped chan struct{}

	mu         sync.Mutex
	keys       []jose.JSONWebKey
	loaded     bool
	fetched    chan struct{} // closed when the fetch that is due or under way ends; nil if there is none
	demandedAt time.Time
}

func startKeyring(source *endpoint.Endpoint, settings config.OAuth, logger *slog.Logger) *keyring {
	ctx, stop := context.WithCancel(context.Background())
	k := &keyring{
		source: source, logger: logger, demand: make(chan struct{}, 1), stop: stop, stopped: make(chan struct{}),
		fetched: make(chan struct{}),
	}
	go k.run(ctx, settings)
	return k
}

func (k *keyring) close() {
	k.stop()
	<-k.stopped
	k.source.Close()
}

func (k *keyring) run(ctx context.Context, settings config.OAuth) {
	defer close(k.stopped)
	backoff := settings.RetryBackoff
	for ctx.Err() == nil {
		pause := settings.KeysRefresh
		if err := k.fetch(ctx); err == nil {
			backoff = settings.RetryBackoff
		} else if ctx.Err() == nil {
			k.logger.Warn("Cannot fetch the keys of OAuth tokens", "url", k.source.String(), "error", err)
			pause, backoff = min(backoff, pause), min(2*backoff, settings.MaxRetryBackoff)
		}
		select {
		case <-time.After(max(pause, leastPause)):
		case <-k.demand:
		case <-ctx.Done():
		}
	}
}

func (k *keyring) fetch(ctx context.Context) error {
	var keys []jose.JSONWebKey
	document, err := k.source.Get(ctx)
	if err == nil {
		keys, err = parseKeys(document)
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.fetched != nil {
		close(k.fetched)
		k.fetched = nil
	}
	select {
	case <-k.demand: // this fetch has met it
	default:
	}
	if err != nil {
		return err
	}
	// A set without keys is believed too: that is how the last one is withdrawn.
	if k.keys, k.loaded = keys, true; len(keys) == 0 {
		return fmt.Errorf("none is a signing key of RSA with at least %d bits, or of an elliptic curve", minRSABits)
	}
	return nil
}

// find returns the keys with an id, or all of them for a token that names none.
func (k *keyring) find(ctx context.Context, id string) ([]jose.JSONWebKey, error) {
	keys, err := k.lookUp(id)
	if err == nil {
		return keys, nil
	}
	if fetched := k.demandFetch(); fetched != nil {
		select {
		case <-fetched:
		case <-k.stopped:
		case <-ctx.Done():
		}
	}
	return k.lookUp(id)
}

func (k *keyring) lookUp(id string) ([]jose.JSONWebKey, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	keys := k.keys
	if id != "" {
		keys = (&jose.JSONWebKeySet{Keys: keys}).Key(id)
	}
	switch {
	case !k.loaded:
		return nil, errors.New("the issuer's keys have not been fetched yet")
	case len(keys) == 0:
		return nil, fmt.Errorf("the issuer has no signing key %.100q", id)
	}
	return keys, nil
}

// demandFetch returns the end of the next fetch, or nil if it is too soon for another.
func (k *keyring) demandFetch() <-chan struct{} {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.fetched == nil && time.Since(k.demandedAt) >= demandGap {
		k.fetched, k.demandedAt = make(chan struct{}), time.Now()
		await.Signal(k.demand)
	}
	return k.fetched
}

// parseKeys passes over the keys that cannot check a token, as RFC 7517 asks.
func parseKeys(document []byte) ([]jose.JSONWebKey, error) {
	var set struct{ Keys []json.RawMessage }
	if json.Unmarshal(document, &set) != nil || set.Keys == nil {
		return nil, errors.New("the answer is not a JSON Web Key Set")
	}
	var keys []jose.JSONWebKey
	for _, raw := range set.Keys {
		if key, ok := parseKey(raw); ok {
			keys = append(keys, key)
		}
	}
	return keys, nil
}

func parseKey(raw []byte) (key jose.JSONWebKey, ok bool) {
	var purpose struct {
		Operations []string `json:"key_ops"`
	}
	if key.UnmarshalJSON(raw) != nil || json.Unmarshal(raw, &purpose) != nil ||
		key.Use != "" && key.Use != "sig" ||
		purpose.Operations != nil && !slices.Contains(purpose.Operations, "verify") {
		return key, false
	}
	switch public := key.Key.(type) {
	case *rsa.PublicKey:
		return key, public.N.BitLen() >= minRSABits
	case *ecdsa.PublicKey:
		return key, true
	}
	return key, false
}
