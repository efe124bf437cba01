package meta

import (
	"cmp"
	"fmt"
	"iter"
	"strings"

	"github.com/klamm-io/klamm/internal/meta/record"
)

// QuotaKey is what a quota limits.
type QuotaKey int8

// The keys. Only an IP has ConnectionCreationRate, and it has no other.
const (
	ProducerByteRate QuotaKey = iota
	ConsumerByteRate
	RequestPercentage
	ControllerMutationRate
	ConnectionCreationRate
	quotaKeys
)

// ParseQuotaKey finds a key by Kafka's name for it.
func ParseQuotaKey(name string) (key QuotaKey, known bool) {
	for key := range quotaKeys {
		if key.String() == name {
			return key, true
		}
	}
	return 0, false
}

func (k QuotaKey) String() string {
	return [quotaKeys]string{
		"producer_byte_rate", "consumer_byte_rate", "request_percentage", "controller_mutation_rate",
		"connection_creation_rate",
	}[k]
}

// QuotaValues is indexed by QuotaKey. A quota is above 0, so 0 means that there is none.
type QuotaValues [quotaKeys]float64

// All yields the quotas that are set.
func (v QuotaValues) All(yield func(QuotaKey, float64) bool) {
	for key := range quotaKeys {
		if v[key] != 0 && !yield(key, v[key]) {
			return
		}
	}
}

// NameKind says how an entity names its user, client id or IP.
type NameKind int8

// The kinds.
const (
	Absent  NameKind = iota // the entity has no such part
	Default                 // each one that has no quota of its own
	Exact
)

// A QuotaName is one part of an entity. Only an Exact one has a Name, which may be empty.
type QuotaName struct {
	Kind NameKind
	Name string
}

// Named returns the part that names exactly one user, client id or IP.
func Named(name string) QuotaName { return QuotaName{Exact, name} }

func (n QuotaName) compare(other QuotaName) int {
	return cmp.Or(cmp.Compare(n.Kind, other.Kind), strings.Compare(n.Name, other.Name))
}

// A QuotaEntity is a user, a client id, both, or an IP. A user is the name of a principal, without its type. An IP is
// spelled as netip.Addr.Unmap().String() does it, with no zone.
type QuotaEntity struct {
	User, ClientID, IP QuotaName
}

// A Quota is all the limits of one entity.
type Quota struct {
	Entity QuotaEntity
	Values QuotaValues
}

func (q Quota) compare(other Quota) int {
	a, b := q.Entity, other.Entity
	return cmp.Or(a.IP.compare(b.IP), a.User.compare(b.User), a.ClientID.compare(b.ClientID))
}

func (q Quota) size() int {
	return len(q.Entity.User.Name) + len(q.Entity.ClientID.Name) + len(q.Entity.IP.Name)
}

// Quota returns the quotas of exactly this entity. It does not allocate.
func (m *Image) Quota(entity QuotaEntity) QuotaValues {
	quota, _ := m.quotas.get(Quota{Entity: entity})
	return quota.Values
}

// Quotas yields every entity that has a quota, in order.
func (m *Image) Quotas() iter.Seq[Quota] { return m.quotas.all }

// QuotaUsage measures the entities that have a quota.
func (m *Image) QuotaUsage() Usage { return m.quotas.usage() }

// HasQuotas reports whether any entity has a quota.
func (m *Image) HasQuotas() bool { return m.QuotaUsage().Count > 0 }

// QuotasVersion is equal for images with the same quotas, and 0 for none. It does not rise: it is a digest.
func (m *Image) QuotasVersion() uint64 { return m.quotasVersion }

func (m *Image) setQuota(r *record.Quota) error {
	quota := Quota{Entity: QuotaEntity{quotaNameOf(r.GetUser()), quotaNameOf(r.GetClientId()), quotaNameOf(r.GetIp())}}
	for name, value := range r.GetValues() {
		key, known := ParseQuotaKey(name)
		if !known {
			return fmt.Errorf("quota %q is unknown, so a later release probably wrote it", name)
		}
		quota.Values[key] = value
	}
	if old, existed := m.quotas.remove(quota); existed {
		m.quotasVersion -= digest(old)
	}
	if quota.Values != (QuotaValues{}) {
		m.quotas.set(quota)
		m.quotasVersion += digest(quota)
	}
	return nil
}

// SetQuota is the record that replaces the quotas of an entity.
func SetQuota(quota Quota) *record.Record {
	entity := quota.Entity
	r := &record.Quota{
		User: entity.User.record(), ClientId: entity.ClientID.record(), Ip: entity.IP.record(),
		Values: map[string]float64{},
	}
	for key, value := range quota.Values.All {
		r.Values[key.String()] = value
	}
	return &record.Record{Type: &record.Record_Quota{Quota: r}}
}

func (n QuotaName) record() *record.QuotaName {
	if n.Kind == Absent {
		return nil
	}
	return &record.QuotaName{Name: n.Name, Default: n.Kind == Default}
}

func quotaNameOf(r *record.QuotaName) QuotaName {
	switch {
	case r == nil:
		return QuotaName{}
	case r.GetDefault():
		return QuotaName{Kind: Default}
	}
	return Named(r.GetName())
}
