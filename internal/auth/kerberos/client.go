package kerberos

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana/chksumtype"
	"github.com/jcmturner/gokrb5/v8/iana/flags"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"
	franzsasl "github.com/twmb/franz-go/pkg/sasl"

	"github.com/klamm-io/klamm/internal/config"
)

// Client logs a node or a command in, and has the server prove itself. Any goroutine may call it.
type Client struct {
	tickets *tickets
}

// NewClient does not call the KDC until the first login.
func NewClient(settings config.Kerberos, module config.JAAS) (*Client, error) {
	login, err := readLogin(settings, module)
	switch {
	case err != nil:
	case settings.ServiceName == "":
		err = errors.New("GSSAPI needs sasl.kerberos.service.name, or serviceName in the Krb5LoginModule")
	case login.keytabFile != "":
		_, err = login.keys()
	case login.cacheFile == "":
		err = errors.New("the Krb5LoginModule needs useKeyTab=true or useTicketCache=true")
	}
	if err != nil {
		return nil, err
	}
	fetch := func(host string) (ticket, error) { return login.serviceTicket(settings.ServiceName, host) }
	return &Client{newTickets(fetch)}, nil
}

// Name is the mechanism's.
func (*Client) Name() string { return config.GSSAPI }

// Authenticate begins a login at host:port.
func (c *Client) Authenticate(ctx context.Context, address string) (franzsasl.Session, []byte, error) {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return nil, nil, err
	}
	t, err := c.tickets.get(ctx, strings.ToLower(host))
	if err != nil {
		return nil, nil, fmt.Errorf("getting a Kerberos ticket for %s: %w", host, err)
	}
	proof, err := types.NewAuthenticator(t.client.realm, t.client.principal())
	if err != nil {
		return nil, nil, err
	}
	proof.Cksum = types.Checksum{CksumType: chksumtype.GSSAPI, Checksum: make([]byte, checksumBytes)}
	proof.Cksum.Checksum[0] = 16 // the length of the channel binding, which is all zeros
	proof.Cksum.Checksum[flagsAt] = gssapi.ContextFlagMutual | gssapi.ContextFlagInteg
	request, err := messages.NewAPReq(t.Ticket, t.key, proof)
	if err != nil {
		return nil, nil, err
	}
	types.SetFlag(&request.APOptions, flags.APOptionMutualRequired)
	message, err := request.Marshal()
	session := &session{proof: proof, context: securityContext{key: t.key, sequence: proof.SeqNumber}}
	return session, frame(requestPrefix, message), err
}

type session struct {
	proof        types.Authenticator
	context      securityContext
	serverProved bool
}

func (s *session) Challenge(fromServer []byte) (done bool, toServer []byte, err error) {
	if !s.serverProved {
		err = contained(func() error { return s.checkReply(fromServer) })
		s.serverProved = err == nil
		return false, []byte{}, err
	}
	if _, err := s.context.unwrapLayers(fromServer); err != nil {
		return false, nil, err
	}
	toServer, err = s.context.wrap(noLayer)
	return err == nil, toServer, err
}

func (s *session) checkReply(token []byte) error {
	message, err := unframe(replyPrefix, token)
	if err != nil {
		return err
	}
	var reply messages.APRep
	if err := reply.Unmarshal(message); err != nil {
		return err
	}
	var part messages.EncAPRepPart
	plain, err := crypto.DecryptEncPart(reply.EncPart, s.context.key, keyusage.AP_REP_ENCPART)
	if err != nil || part.Unmarshal(plain) != nil ||
		part.CTime.Unix() != s.proof.CTime.Unix() || part.Cusec != s.proof.Cusec {
		return errors.New("the server has not proved that it holds the service's key")
	}
	if len(part.Subkey.KeyValue) > 0 {
		s.context.key, s.context.flags = part.Subkey, acceptorSubkey
	}
	return requireAES(s.context.key.KeyType)
}
