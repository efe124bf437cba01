package admin

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/wire"
)

// anyName is, in a filter, a part that may have any name or be the default.
const anyName = meta.Exact + 1

// DescribeClientQuotas serves versions 0 and 1. A strict filter leaves out entities with parts that it does not name.
func (h *Handlers) DescribeClientQuotas(
	ctx context.Context, _ Caller, request *kmsg.DescribeClientQuotasRequest,
) *kmsg.DescribeClientQuotasResponse {
	response := &kmsg.DescribeClientQuotasResponse{Version: request.Version}
	lookups, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	filter, err := quotaFilter(lookups, request.Components)
	if response.ErrorCode, response.ErrorMessage = wire.Status(err); err != nil {
		return response
	}
	fits := func(wanted, part meta.QuotaName) bool {
		return wanted == part || wanted.Kind == meta.Absent && !request.Strict ||
			wanted.Kind == anyName && part.Kind != meta.Absent
	}
	h.refresh(ctx)
	response.Entries = []kmsg.DescribeClientQuotasResponseEntry{} // Null is for errors.
	for quota := range h.View.Image().Quotas() {
		if e := quota.Entity; fits(filter.User, e.User) && fits(filter.ClientID, e.ClientID) && fits(filter.IP, e.IP) {
			response.Entries = append(response.Entries, quotaEntry(quota))
		}
	}
	return response
}

func quotaFilter(
	ctx context.Context, components []kmsg.DescribeClientQuotasRequestComponent,
) (filter meta.QuotaEntity, err error) {
	for _, c := range components {
		part := partOf(&filter, c.EntityType)
		switch {
		case c.EntityType == "":
			return filter, wire.Errorf(kerr.InvalidRequest, "The filter has an empty entity type.")
		case part == nil:
			return filter, wire.Errorf(kerr.UnsupportedVersion, "Entity type %q is not user, client-id or ip.", c.EntityType)
		case part.Kind != meta.Absent:
			return filter, wire.Errorf(kerr.InvalidRequest, "The filter has entity type %s more than once.", c.EntityType)
		case c.MatchType < kmsg.QuotasMatchTypeExact || c.MatchType > kmsg.QuotasMatchTypeAny:
			return filter, wire.Errorf(kerr.InvalidRequest, "Match type %d is not known.", c.MatchType)
		case (c.MatchType == kmsg.QuotasMatchTypeExact) != (c.Match != nil):
			return filter, wire.Errorf(kerr.InvalidRequest, "An exact match needs a name, and no other match takes one.")
		case c.MatchType == kmsg.QuotasMatchTypeAny:
			part.Kind = anyName
		default:
			*part = quotaName(ctx, c.EntityType, c.Match)
		}
	}
	return filter, checkCombination(filter)
}

func quotaEntry(quota meta.Quota) (entry kmsg.DescribeClientQuotasResponseEntry) {
	for _, partType := range []string{userPart, clientPart, ipPart} {
		if part := partOf(&quota.Entity, partType); part.Kind != meta.Absent {
			entry.Entity = append(entry.Entity,
				kmsg.DescribeClientQuotasResponseEntryEntity{Type: partType, Name: nullIfEmpty(part.Name)})
		}
	}
	for key, value := range quota.Values.All {
		entry.Values = append(entry.Values, kmsg.DescribeClientQuotasResponseEntryValue{Key: key.String(), Value: value})
	}
	return entry
}
