package admin

import (
	"context"
	"net"
	"net/netip"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/wire"
)

// Kafka's names for the parts of a quota's entity.
const (
	userPart   = "user"
	clientPart = "client-id"
	ipPart     = "ip"
)

// lookupTimeout bounds the look-ups of one request's host names.
const lookupTimeout = 5 * time.Second

// partOf returns nil for a type that is not known.
func partOf(entity *meta.QuotaEntity, partType string) *meta.QuotaName {
	switch partType {
	case userPart:
		return &entity.User
	case clientPart:
		return &entity.ClientID
	case ipPart:
		return &entity.IP
	}
	return nil
}

// quotaName reads a part's name, which is null for the default. An address gets the one spelling that lookups use.
func quotaName(ctx context.Context, partType string, name *string) meta.QuotaName {
	if name == nil {
		return meta.QuotaName{Kind: meta.Default}
	}
	if partType == ipPart {
		if address, found := addressOf(ctx, *name); found {
			return meta.Named(address.Unmap().WithZone("").String())
		}
	}
	return meta.Named(*name)
}

// addressOf also takes a host name, and then prefers IPv4, as Kafka does.
func addressOf(ctx context.Context, host string) (address netip.Addr, found bool) {
	if address, err := netip.ParseAddr(strings.Trim(host, "[]")); err == nil {
		return address, true
	}
	for _, network := range []string{"ip4", "ip6"} {
		if addresses, err := net.DefaultResolver.LookupNetIP(ctx, network, host); err == nil {
			return addresses[0], true
		}
	}
	return address, false
}

func checkCombination(entity meta.QuotaEntity) error {
	if entity.IP.Kind != meta.Absent && (entity.User.Kind != meta.Absent || entity.ClientID.Kind != meta.Absent) {
		return wire.Errorf(kerr.InvalidRequest, "An IP cannot be combined with a user or a client id.")
	}
	return nil
}
