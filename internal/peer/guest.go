package peer

import (
	"context"
	"encoding/json"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/klamm-io/klamm/internal/auth"
)

// maxIntroductionBytes leaves room for the long name in a certificate.
const maxIntroductionBytes = 64 << 10

// An introduction follows the hello of a guest's connection, which then goes back to Kafka's protocol. It cannot say
// that the principal was proved, so a broker's word gets nobody a delegation token.
type introduction struct {
	PrincipalType string     `json:"principalType"`
	PrincipalName string     `json:"principalName"`
	Address       netip.Addr `json:"address"`
	Listener      string     `json:"listener"`
	Protocol      string     `json:"protocol"`
	Mechanism     string     `json:"mechanism"`
}

func introductionOf(who *auth.Identity) introduction {
	return introduction{who.Principal.Type, who.Principal.Name, who.Address, who.Listener, who.Protocol, who.Mechanism}
}

// A Guest is a client's connection that a broker has opened for someone who has logged in there.
type Guest struct {
	net.Conn
	who    introduction
	leave  sync.Once
	isGone chan struct{}
}

// Identity is who the broker has vouched for.
func (g *Guest) Identity() *auth.Identity {
	return &auth.Identity{
		Principal: auth.Principal{Type: g.who.PrincipalType, Name: g.who.PrincipalName},
		Address:   g.who.Address, Listener: g.who.Listener, Protocol: g.who.Protocol, Mechanism: g.who.Mechanism,
	}
}

// RemoteAddr is the address from which the guest logged in.
func (g *Guest) RemoteAddr() net.Addr {
	return net.TCPAddrFromAddrPort(netip.AddrPortFrom(g.who.Address, 0))
}

// Close implements net.Conn.
func (g *Guest) Close() error {
	defer g.leave.Do(func() { close(g.isGone) })
	return g.Conn.Close()
}

// A Lobby is a net.Listener whose connections are guests, of this broker and of others.
type Lobby struct {
	guests   chan *Guest
	shut     sync.Once
	isClosed chan struct{}
}

// NewLobby returns a lobby in which guests wait until they are accepted.
func NewLobby() *Lobby { return &Lobby{guests: make(chan *Guest), isClosed: make(chan struct{})} }

// Accept implements net.Listener.
func (l *Lobby) Accept() (net.Conn, error) {
	select {
	case guest := <-l.guests:
		return guest, nil
	case <-l.isClosed:
		return nil, net.ErrClosed
	}
}

// Close implements net.Listener.
func (l *Lobby) Close() error {
	l.shut.Do(func() { close(l.isClosed) })
	return nil
}

// Addr implements net.Listener.
func (*Lobby) Addr() net.Addr { return &net.TCPAddr{} }

func (l *Lobby) admit(socket net.Conn, who introduction) (*Guest, error) {
	guest := &Guest{Conn: socket, who: who, isGone: make(chan struct{})}
	select {
	case l.guests <- guest:
		return guest, nil
	case <-l.isClosed:
		return nil, net.ErrClosed
	}
}

// Dial returns a connection to this broker, in memory.
func (l *Lobby) Dial(who *auth.Identity) (net.Conn, error) {
	near, far := net.Pipe()
	if _, err := l.admit(far, introductionOf(who)); err != nil {
		return nil, err
	}
	return near, nil
}

// Serve is the service ForGuest.
func (l *Lobby) Serve(socket net.Conn) {
	var who introduction
	frame, err := readFrame(socket, maxIntroductionBytes, patience)
	if err != nil || json.Unmarshal(frame, &who) != nil || socket.SetDeadline(time.Time{}) != nil {
		return
	}
	if guest, err := l.admit(socket, who); err == nil {
		<-guest.isGone
	}
}

// DialAs returns a connection to another broker's inter-broker listener, on which requests count as a guest's.
func (h *Host) DialAs(ctx context.Context, broker int32, address string, who *auth.Identity) (net.Conn, error) {
	frame, err := json.Marshal(introductionOf(who))
	if err != nil {
		return nil, err
	}
	socket, err := h.Dial(ctx, broker, address, ForGuest)
	if err != nil {
		return nil, err
	}
	if err = writeFrame(socket, frame); err == nil {
		err = socket.SetDeadline(time.Time{})
	}
	if err != nil {
		hangUp(socket)
		return nil, err
	}
	return socket, nil
}
