package controller

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/meta/record"
	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/wire"
)

// A stock is all that the cluster holds of one kind of thing from meta.LevelSecurity. Together the limits leave the
// whole state small enough to be sent to a broker.
type stock struct {
	name  string
	usage func(*meta.Image) meta.Usage
	limit meta.Usage
}

func aclStock() stock {
	return stock{"ACLs", (*meta.Image).ACLUsage, meta.Usage{Count: 1_000_000, Bytes: 128 << 20}}
}

func credentialStock() stock {
	return stock{"SCRAM credentials", (*meta.Image).CredentialUsage, meta.Usage{Count: 200_000, Bytes: 48 << 20}}
}

func quotaStock() stock {
	return stock{"client quotas", (*meta.Image).QuotaUsage, meta.Usage{Count: 200_000, Bytes: 16 << 20}}
}

func tokenStock() stock {
	return stock{"delegation tokens", (*meta.Image).TokenUsage, meta.Usage{Count: 100_000, Bytes: 16 << 20}}
}

// A plan is what a request comes to, before any of it is written.
type plan struct {
	results []peer.Result
	records []*record.Record
}

// restock makes a request's changes in one step, or none of them: half of a set of ACLs can allow what the whole denies.
func restock[Args any](s stock, args Args, decide func(*decision, Args) (plan, error)) request {
	return func(d *decision) ([]peer.Result, error) {
		if err := d.image().RequireLevel(meta.LevelSecurity, s.name); err != nil {
			return nil, err
		}
		p, err := decide(d, args)
		if err == nil && len(p.records) > 0 {
			err = d.emit(p.records...)
		}
		if err == nil {
			err = s.check(d.image())
		}
		if err != nil {
			d.discard()
			return nil, err
		}
		return p.results, nil
	}
}

func (s stock) check(image *meta.Image) error {
	if used := s.usage(image); used.Count > s.limit.Count || used.Bytes > s.limit.Bytes {
		return wire.Errorf(kerr.PolicyViolation,
			"The request would leave %d %s in %d bytes, and the limits are %d and %d bytes; delete some first.",
			used.Count, s.name, used.Bytes, s.limit.Count, s.limit.Bytes)
	}
	return nil
}
