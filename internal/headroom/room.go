// Package headroom keeps a broker's coordinators within its memory.
package headroom

import (
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"golang.org/x/time/rate"

	"github.com/klamm-io/klamm/internal/wire"
)

// leastMemory is what a smaller node counts as, so that any has room for 10,000 groups.
const leastMemory = 256 << 20

// Room bounds the memory of all of their machines together, by those machines' own estimates. It only refuses requests:
// whatever is stored loads. A nil Room has no bound.
//
// New groups and ids are refused first, so that a flood of them leaves room for the members of the others, and so that
// those of a failed broker fit on the two that remain of three. Members are refused last, since a client
// does not survive that, and their size varies by itself: with what they own, and after each load.
type Room struct {
	newLimit, growthLimit, memberLimit int64
	taken                              atomic.Int64
	logger                             *slog.Logger
	warnings                           rate.Sometimes
}

// New takes the memory that the node is held to.
func New(memory int64, logger *slog.Logger) *Room {
	memory = max(memory, leastMemory)
	return &Room{
		newLimit: memory / 3, growthLimit: memory / 2, memberLimit: memory / 3 * 2,
		logger: logger, warnings: rate.Sometimes{Interval: time.Minute},
	}
}

// Take counts bytes in or, if they are negative, out.
func (r *Room) Take(bytes int64) {
	if r != nil && bytes != 0 {
		r.taken.Add(bytes)
	}
}

// CheckNew returns why there cannot be another group or transactional id, under the code that its API has for that.
func (r *Room) CheckNew(code *kerr.Error) error {
	if r == nil || r.taken.Load() < r.newLimit {
		return nil
	}
	return r.refuse(code, "new groups and transactional ids", r.newLimit)
}

// CheckGrowth is CheckNew for whatever makes one that exists larger.
func (r *Room) CheckGrowth(code *kerr.Error) error {
	if r == nil || r.taken.Load() < r.growthLimit {
		return nil
	}
	return r.refuse(code, "new members, offsets and metadata", r.growthLimit)
}

// CheckMember is CheckGrowth for what a member that is there, or the producer of a transactional id, needs to go on.
func (r *Room) CheckMember(code *kerr.Error) error {
	if r == nil || r.taken.Load() < r.memberLimit {
		return nil
	}
	return r.refuse(code, "larger members and transactions", r.memberLimit)
}

func (r *Room) refuse(code *kerr.Error, what string, limit int64) error {
	r.warnings.Do(func() {
		r.logger.Warn("The coordinators' memory is full; delete groups not in use, lower transactional.id.expiration.ms, "+
			"or give the node more", "refusing", what, "bytes", r.taken.Load(), "limitBytes", limit)
	})
	return wire.Errorf(code, "The coordinator refuses %s, since its groups and transactional ids take over %d MiB. "+
		"Delete those not in use, or give the broker more memory.", what, limit>>20)
}
