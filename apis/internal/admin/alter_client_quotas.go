package admin

import (
	"cmp"
	"context"
	"math"
	"net/netip"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/wire"
)

// AlterClientQuotas serves versions 0 and 1. An entity that comes twice is refused, and left as it was.
func (h *Handlers) AlterClientQuotas(
	ctx context.Context, _ Caller, request *kmsg.AlterClientQuotasRequest,
) *kmsg.AlterClientQuotasResponse {
	asked, problems := make([]peer.QuotaChange, len(request.Entries)), make([]error, len(request.Entries))
	lookups, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	mentions := map[meta.QuotaEntity]int{}
	for i, entry := range request.Entries {
		asked[i], problems[i] = quotaChange(lookups, entry)
		mentions[asked[i].Entity]++
	}
	var changes change[peer.QuotaChange]
	refusal := h.requireSecurityLevel(ctx, "client quotas")
	for i, c := range asked {
		if problems[i] == nil && mentions[c.Entity] > 1 {
			problems[i] = wire.Errorf(kerr.InvalidRequest, "The request names this entity more than once.")
		}
		changes.add(c, cmp.Or(refusal, problems[i]))
	}
	results := changes.submit(ctx, h, 0, func(ctx context.Context, changes []peer.QuotaChange) (peer.Reply, error) {
		return h.Controller.AlterQuotas(ctx, changes, request.ValidateOnly)
	})
	response := &kmsg.AlterClientQuotasResponse{Version: request.Version}
	for i, result := range results {
		var entry kmsg.AlterClientQuotasResponseEntry
		entry.ErrorCode, entry.ErrorMessage = wire.Status(result.Err)
		for _, part := range request.Entries[i].Entity {
			entry.Entity = append(entry.Entity, kmsg.AlterClientQuotasResponseEntryEntity{Type: part.Type, Name: part.Name})
		}
		response.Entries = append(response.Entries, entry)
	}
	return response
}

func quotaChange(ctx context.Context, entry kmsg.AlterClientQuotasRequestEntry) (c peer.QuotaChange, err error) {
	if c.Entity, err = quotaEntity(ctx, entry.Entity); err != nil {
		return peer.QuotaChange{}, err
	}
	ops, repeated := distinct(entry.Ops, func(op kmsg.AlterClientQuotasRequestEntryOp) string { return op.Key })
	for _, op := range ops {
		key, known := meta.ParseQuotaKey(op.Key)
		switch fits := known && (key == meta.ConnectionCreationRate) == (c.Entity.IP.Kind != meta.Absent); {
		case repeated[op.Key]:
			return c, wire.Errorf(kerr.InvalidRequest, "Quota %q comes more than once for this entity.", op.Key)
		case op.Remove && fits:
			c.Remove = append(c.Remove, key)
		case op.Remove: // It cannot be set, so there is nothing to remove.
		case !fits:
			return c, wire.Errorf(kerr.InvalidRequest, "Quota %q is not one for this entity. An IP has %v; users and "+
				"client ids have %v, %v, %v and %v.", op.Key, meta.ConnectionCreationRate,
				meta.ProducerByteRate, meta.ConsumerByteRate, meta.RequestPercentage, meta.ControllerMutationRate)
		default:
			c.Set[key], err = op.Value, cmp.Or(err, checkQuota(key, op.Value))
		}
	}
	return c, err
}

func quotaEntity(
	ctx context.Context, parts []kmsg.AlterClientQuotasRequestEntryEntity,
) (entity meta.QuotaEntity, err error) {
	if len(parts) == 0 {
		return entity, wire.Errorf(kerr.InvalidRequest, "The entity has no user, client id or IP.")
	}
	for _, given := range parts {
		part := partOf(&entity, given.Type)
		if part == nil {
			return entity, wire.Errorf(kerr.InvalidRequest, "Entity type %q is not user, client-id or ip.", given.Type)
		}
		if *part = quotaName(ctx, given.Type, given.Name); *part == meta.Named("") {
			return entity, wire.Errorf(kerr.InvalidRequest, "The %s is empty; null stands for the default.", given.Type)
		}
	}
	if _, err := netip.ParseAddr(entity.IP.Name); err != nil && entity.IP.Kind == meta.Exact {
		return entity, wire.Errorf(kerr.InvalidRequest, "%q is neither an IP address nor a host name that resolves.", entity.IP.Name)
	}
	return entity, cmp.Or(checkCombination(entity),
		meta.CheckText(kerr.InvalidRequest, "The user or the client id", entity.User.Name, entity.ClientID.Name))
}

func checkQuota(key meta.QuotaKey, value float64) error {
	whole, highest := true, float64(math.MaxInt64)
	switch key {
	case meta.ConnectionCreationRate:
		highest = math.MaxInt32
	case meta.RequestPercentage, meta.ControllerMutationRate:
		whole, highest = false, math.MaxFloat64
	}
	switch {
	case math.IsNaN(value) || value <= 0 || value > highest:
		return wire.Errorf(kerr.InvalidRequest, "%v is %v, and must be above 0 and at most %.10g.", key, value, highest)
	case whole && value-math.Trunc(value) > 1e-6: // Kafka's tolerance
		return wire.Errorf(kerr.InvalidRequest, "%v is %v, and must be a whole number.", key, value)
	}
	return nil
}
