package kerberos

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"sync"
	"time"
)

// The logins that one generation holds. Past a limit they are refused, for forgetting one would let it be replayed.
const (
	maxLogins         = 1 << 20
	maxLoginsOfClient = maxLogins / 4
)

// Replays remembers authenticators for as long as their time could pass the check, which is twice the clock skew. The
// listeners of a node share one, since a login that is overheard on one would work on another. The zero value is ready.
type Replays struct {
	mu                sync.Mutex
	began             time.Time
	current, previous map[[16]byte]bool
	byClient          map[string]int // of the current generation
}

// admit takes an authenticator's cipher text, which cannot be changed without the ticket's key.
func (r *Replays) admit(client string, authenticator []byte, skew time.Duration) error {
	span, sum := 2*skew, sha256.Sum256(authenticator)
	id := [16]byte(sum[:])
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.began) > span {
		r.began, r.previous, r.current, r.byClient = time.Now(), r.current, map[[16]byte]bool{}, map[string]int{}
	}
	switch {
	case r.current[id] || r.previous[id]:
		return errors.New("the authenticator has been used before")
	case len(r.current) >= maxLogins || r.byClient[client] >= maxLoginsOfClient:
		return fmt.Errorf("over %d logins of one principal, or %d in all, within %s", maxLoginsOfClient, maxLogins, span)
	}
	r.current[id] = true
	r.byClient[client]++
	return nil
}
