package quota

import (
	"time"

	"github.com/klamm-io/klamm/internal/meta"
)

// burstFraction is how much of a second's quota one reply may carry, so that many consumers together overshoot little.
const burstFraction = 0.1

// Meter is one connection's share of the quotas. Its zero value has none. One goroutine at a time may use it.
type Meter struct {
	ledger         *Ledger
	version        uint64
	user, clientID string
	accounts       [meta.ControllerMutationRate + 1]account
	// silentUntil is when the connection's own requests are paid for.
	silentUntil time.Time
}

type account struct {
	bucket *bucket // nil without a quota
	// joined says that the connection has waited out the debt that it found, which reconnecting must not escape.
	joined bool
}

// Follow makes a meter use the quotas of a user and a client id, as they are now. It allocates only after a change.
func (l *Ledger) Follow(m *Meter, user string, clientID []byte) {
	image := l.view.Image()
	if m.version == image.QuotasVersion() && (m.version == 0 || m.user == user && m.clientID == string(clientID)) {
		return
	}
	m.ledger, m.user, m.clientID = l, user, string(clientID)
	m.resolve(image)
}

func (m *Meter) resolve(image *meta.Image) {
	if m.version != image.QuotasVersion() { // debts that still hold are found in the buckets
		m.version, m.silentUntil = image.QuotasVersion(), time.Time{}
	}
	clear(m.accounts[:])
	now := time.Since(m.ledger.epoch)
	for _, entity := range byPrecedence(m.user, m.clientID) {
		for kind, rate := range image.Quota(entity).All {
			if int(kind) < len(m.accounts) && m.accounts[kind].bucket == nil {
				m.accounts[kind].bucket = m.ledger.open(m.ledger.key(kind, rate, m.owner(entity)), now)
			}
		}
	}
}

// byPrecedence is the entities whose quotas may apply, in Kafka's order.
func byPrecedence(userName, clientName string) [8]meta.QuotaEntity {
	user, client, anyone := meta.Named(userName), meta.Named(clientName), meta.QuotaName{Kind: meta.Default}
	return [...]meta.QuotaEntity{
		{User: user, ClientID: client}, {User: user, ClientID: anyone}, {User: user},
		{User: anyone, ClientID: client}, {User: anyone, ClientID: anyone}, {User: anyone},
		{ClientID: client}, {ClientID: anyone},
	}
}

// owner is who shares a bucket: a default gives each user or client id one of its own.
func (m *Meter) owner(entity meta.QuotaEntity) meta.QuotaEntity {
	if entity.User.Kind != meta.Absent {
		entity.User = meta.Named(m.user)
	}
	if entity.ClientID.Kind != meta.Absent {
		entity.ClientID = meta.Named(m.clientID)
	}
	return entity
}

// Active reports whether the meter may have anything to say.
func (m *Meter) Active() bool { return m.version != 0 }

// Limits reports whether a kind of quota applies.
func (m *Meter) Limits(kind meta.QuotaKey) bool { return m.accounts[kind].bucket != nil }

// Join comes before a request that will be charged. The first one takes on its bucket's debt.
func (m *Meter) Join(kind meta.QuotaKey, now time.Time) {
	if a := &m.accounts[kind]; a.bucket != nil && !a.joined {
		a.joined = true
		m.spend(kind, 0, now, false)
	}
}

// ChargeBytes charges a request or a reply to meta.ProducerByteRate or meta.ConsumerByteRate.
func (m *Meter) ChargeBytes(kind meta.QuotaKey, bytes int, now time.Time) {
	if m.Limits(kind) {
		m.spend(kind, float64(bytes), now, false)
	}
}

// ChargeTime charges work against a percentage of one core.
func (m *Meter) ChargeTime(busy time.Duration, now time.Time) {
	if m.Limits(meta.RequestPercentage) {
		m.spend(meta.RequestPercentage, 100*busy.Seconds(), now, false)
	}
}

// ChargeMutations charges partitions that are created or deleted. A strict charge is refused while there is a debt,
// and as in Kafka only a refusal silences it.
func (m *Meter) ChargeMutations(partitions int, strict bool) (wait time.Duration, ok bool) {
	if !m.Limits(meta.ControllerMutationRate) {
		return 0, true
	}
	return m.spend(meta.ControllerMutationRate, float64(partitions), time.Now(), strict)
}

func (m *Meter) spend(kind meta.QuotaKey, amount float64, now time.Time, onlyIfClear bool) (debt time.Duration, spent bool) {
	a := &m.accounts[kind]
	a.bucket, debt, spent = m.ledger.spend(a.bucket, amount, now, onlyIfClear)
	if debt > 0 && (!onlyIfClear || !spent) {
		m.ledger.overruns[kind].Add(1)
		if until := now.Add(debt); until.After(m.silentUntil) {
			m.silentUntil = until
		}
	}
	return debt, spent
}

// ReplyBytes is the most records that a fetch should return, unless one batch is larger.
func (m *Meter) ReplyBytes(wanted int64) int64 {
	if b := m.accounts[meta.ConsumerByteRate].bucket; b != nil {
		return int64(min(float64(wanted), max(1, b.rate*burstFraction)))
	}
	return wanted
}

// Silence is for how long the connection must not be served. A change of the quotas ends it.
func (m *Meter) Silence(now time.Time) time.Duration {
	if !m.silentUntil.After(now) {
		return 0
	}
	if image := m.ledger.view.Image(); m.version != image.QuotasVersion() {
		m.resolve(image)
		return 0
	}
	return m.silentUntil.Sub(now)
}

// ThrottleMillis is the silence as a reply names it, rounded up.
func (m *Meter) ThrottleMillis(now time.Time) int32 {
	return int32((m.Silence(now) + time.Millisecond - 1) / time.Millisecond)
}
