package token

import (
	"crypto/sha256"
	"sync"

	"github.com/klamm-io/klamm/internal/meta"
)

// A Finder finds tokens by their HMAC, as requests name them. It remembers a digest of each, which spares signing
// every id again and can be compared without giving the HMAC away. The zero value is ready, for one secret.
type Finder struct {
	mu      sync.Mutex
	digests map[string][sha256.Size]byte // by id
}

// Find returns the id of the token in an image that has this HMAC.
func (f *Finder) Find(image *meta.Image, signer *Signer, hmac []byte) (id string, found bool) {
	wanted := sha256.Sum256(hmac)
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.digests == nil || len(f.digests) > 2*image.TokenUsage().Count {
		f.digests = map[string][sha256.Size]byte{}
	}
	for token := range image.Tokens() {
		digest, known := f.digests[token.ID]
		if !known {
			digest = sha256.Sum256(signer.HMAC(token.ID))
			f.digests[token.ID] = digest
		}
		if digest == wanted {
			return token.ID, true
		}
	}
	return "", false
}
