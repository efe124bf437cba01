package quota

import (
	"cmp"
	"math"
	"net"
	"sync/atomic"
	"time"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/meta"
)

const (
	// A connection that is over a rate is held for at most maxHold, as in Kafka.
	maxHold = time.Second
	// maxHeld is how many refused connections of a listener are held. Others are closed at once.
	maxHeld = 64
)

// Pace holds a listener to max.connection.creation.rate, by accepting more slowly, and each address to its
// connection_creation_rate, by closing its surplus after a pause that slows its retries.
func (l *Ledger) Pace(name string, listener net.Listener) net.Listener {
	return &pacedListener{Listener: listener, ledger: l, name: name}
}

type pacedListener struct {
	net.Listener
	ledger *Ledger
	name   string
	held   atomic.Int32
}

func (p *pacedListener) Accept() (net.Conn, error) {
	for {
		socket, err := p.Listener.Accept()
		if err != nil {
			return nil, err
		}
		if debt, admitted := p.chargeAddress(socket.RemoteAddr()); !admitted {
			p.refuse(socket, debt)
			continue
		}
		time.Sleep(min(maxHold, p.chargeListener(p.ledger.view.Settings().Broker)))
		return socket, nil
	}
}

func (p *pacedListener) chargeAddress(remote net.Addr) (debt time.Duration, admitted bool) {
	image := p.ledger.view.Image()
	tcp, ok := remote.(*net.TCPAddr)
	if !ok || !image.HasQuotas() {
		return 0, true
	}
	const kind = meta.ConnectionCreationRate
	address := meta.QuotaEntity{IP: meta.Named(tcp.AddrPort().Addr().Unmap().WithZone("").String())}
	rate := cmp.Or(image.Quota(address)[kind], image.Quota(meta.QuotaEntity{IP: meta.QuotaName{Kind: meta.Default}})[kind])
	if rate == 0 {
		return 0, true
	}
	if debt, admitted = p.charge(rate, address, true); !admitted {
		p.ledger.overruns[kind].Add(1)
	}
	return debt, admitted
}

// chargeListener spares the listener between brokers the broker's rate, if clients have another.
func (p *pacedListener) chargeListener(settings *config.Broker) (debt time.Duration) {
	limit := func(rate int, owner meta.QuotaName) {
		if rate < math.MaxInt32 {
			owed, _ := p.charge(float64(rate), meta.QuotaEntity{ClientID: owner}, false)
			debt = max(debt, owed)
		}
	}
	if p.name != settings.InterBrokerListener || len(settings.Listeners) == 1 {
		limit(settings.Security.Quota.MaxConnectionRate, meta.QuotaName{})
	}
	for _, listener := range settings.Listeners {
		if listener.Name == p.name {
			limit(listener.MaxConnectionRate, meta.Named(p.name))
		}
	}
	if debt > 0 {
		p.ledger.overruns[meta.ConnectionCreationRate].Add(1)
	}
	return debt
}

func (p *pacedListener) charge(rate float64, owner meta.QuotaEntity, onlyIfClear bool) (debt time.Duration, spent bool) {
	l, now := p.ledger, time.Now()
	_, debt, spent = l.spend(l.open(l.key(meta.ConnectionCreationRate, rate, owner), now.Sub(l.epoch)), 1, now, onlyIfClear)
	return debt, spent
}

func (p *pacedListener) refuse(socket net.Conn, debt time.Duration) {
	if p.held.Add(1) > maxHeld {
		debt = 0
	}
	time.AfterFunc(min(debt, maxHold), func() {
		_ = socket.Close()
		p.held.Add(-1)
	})
}
