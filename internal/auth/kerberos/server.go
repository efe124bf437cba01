// Package kerberos is SASL GSSAPI (RFC 4752) with Kerberos 5.
package kerberos

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/auth/sasl"
	"github.com/klamm-io/klamm/internal/config"
)

// Server is the mechanism of one listener. It needs its keytab, and never calls a KDC.
type Server struct {
	login   login
	rules   rules
	replays *Replays
}

// NewServer fails if the rules do not parse, or if the keytab has no key of the module's principal.
func NewServer(settings config.Kerberos, module config.JAAS, replays *Replays) (*Server, error) {
	login, err := readLogin(settings, module)
	if err != nil {
		return nil, err
	}
	if login.keytabFile == "" {
		return nil, errors.New("the Krb5LoginModule of a listener needs useKeyTab=true, keyTab and principal")
	}
	if _, err := login.keys(); err != nil {
		return nil, err
	}
	rules, err := parseRules(settings.PrincipalRules, cmp.Or(login.krb5.LibDefaults.DefaultRealm, login.principal.realm))
	if err != nil {
		return nil, err
	}
	return &Server{login, rules, replays}, nil
}

// Begin starts a login.
func (s *Server) Begin() sasl.Exchange {
	e := &exchange{server: s}
	e.next = e.acceptTicket
	return e
}

type exchange struct {
	server  *Server
	next    func(token []byte) ([]byte, error) // nil when the client is in
	client  name
	user    string
	context securityContext
}

func (e *exchange) Step(_ context.Context, fromClient []byte) (toClient []byte, done *sasl.Login, err error) {
	err = contained(func() (err error) {
		toClient, err = e.next(bytes.Clone(fromClient))
		return err
	})
	switch {
	case err != nil:
		return nil, nil, &sasl.Failure{Claimed: e.user, Reason: err}
	case e.next == nil:
		return nil, &sasl.Login{Principal: auth.User(e.user)}, nil
	}
	return toClient, nil, nil
}

func (e *exchange) acceptTicket(token []byte) ([]byte, error) {
	request, err := e.server.openRequest(token)
	if err != nil {
		return nil, err
	}
	e.client = request.client()
	if e.user, err = e.server.rules.user(e.client); err != nil {
		return nil, err
	}
	if err := e.server.checkFresh(request); err != nil {
		return nil, err
	}
	e.context = request.context()
	if !request.wantsReply() {
		return e.offerLayers(nil)
	}
	e.next = e.offerLayers
	return request.reply()
}

func (e *exchange) offerLayers([]byte) ([]byte, error) {
	e.next = e.acceptChoice
	return e.context.wrap(noLayer)
}

func (e *exchange) acceptChoice(token []byte) ([]byte, error) {
	id, err := e.context.unwrapLayers(token)
	if err != nil {
		return nil, err
	}
	if !slices.Contains([]string{"", e.client.String(), e.client.withoutRealm(), e.user}, string(id)) {
		return nil, errors.New("the authorization id is not the ticket's principal")
	}
	e.next = nil
	return nil, nil
}
