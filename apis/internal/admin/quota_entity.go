package admin

import (
	"net/netip"
	"strings"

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
func quotaName(partType string, name *string) meta.QuotaName {
	if name == nil {
		return meta.QuotaName{Kind: meta.Default}
	}
	if address, err := netip.ParseAddr(strings.Trim(*name, "[]")); err == nil && partType == ipPart {
		return meta.Named(address.Unmap().WithZone("").String())
	}
	return meta.Named(*name)
}

func checkCombination(entity meta.QuotaEntity) error {
	if entity.IP.Kind != meta.Absent && (entity.User.Kind != meta.Absent || entity.ClientID.Kind != meta.Absent) {
		return wire.Errorf(kerr.InvalidRequest, "An IP cannot be combined with a user or a client id.")
	}
	return nil
}
