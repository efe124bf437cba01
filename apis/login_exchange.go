package apis

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/auth/sasl"
)

var errLoginFailed = errors.New("its login failed")

// loginTurn is a frame of an exchange. A worker answers it, and the session then applies what came of it.
type loginTurn struct {
	request *request // nil for a raw token
	reply   []byte
	// fault closes the connection at once. A failure does so once the reply has been held back until it is due.
	fault, failure error
	due            time.Time

	proved   *sasl.Login
	lifetime time.Duration // of the session that was proved; 0 for no bound
}

// answer encodes the reply to a request.
func (t *loginTurn) answer(response kmsg.Response) {
	response.SetVersion(t.request.Version)
	t.reply, t.fault = encode(t.request, response, smallReplyBytes)
}

// loginCall makes a row's start function of a handler that takes part in a login.
func loginCall[Request any, Pointer requestPointer[Request]](
	handle func(*session, *loginTurn, Pointer),
) func(*session, request) error {
	return func(s *session, r request) error {
		s.takeTurn(&r, func(turn *loginTurn) {
			// A login must not wait behind other requests, so it may have only as many items as need no turn.
			if _, turn.fault = r.countItems(freeItems); turn.fault != nil {
				return
			}
			message := Pointer(new(Request))
			if err := decode(&r, message); err != nil {
				turn.fault = r.malformed(err)
				return
			}
			handle(s, turn, message)
		})
		return nil
	}
}

func (s *session) takeTurn(r *request, work func(*loginTurn)) {
	l, turn := &s.login, &loginTurn{request: r}
	l.turn, s.now = turn, time.Time{}
	l.watchful.Store(true)
	s.conn.Offload(func() {
		reported := l.foretold != nil
		work(turn)
		failure := cmp.Or(turn.failure, l.foretold)
		if failure == nil || reported {
			return
		}
		if turn.due = time.Now().Add(l.door.FailureDelay); r == nil {
			s.reportFailure("SaslAuthenticate", "", failure)
		} else {
			s.reportFailure(r.route.name, string(r.clientID), failure)
		}
	})
}

func (s *session) finishTurn(now time.Time) error {
	l, turn := &s.login, s.login.turn
	switch {
	case turn.fault != nil:
		return turn.fault
	case now.Before(turn.due):
		s.conn.WakeBy(now, turn.due)
		return nil
	}
	if len(turn.reply) > 0 {
		out := s.conn.Output()
		out.Bytes = append(out.Bytes, turn.reply...)
	}
	if turn.request != nil {
		turn.request.answered(now)
	}
	switch {
	case turn.failure != nil:
		return errLoginFailed
	case turn.proved != nil:
		s.beginSession(turn.proved, turn.lifetime)
	}
	l.turn = nil
	l.relax()
	return nil
}

func (s *session) beginSession(proved *sasl.Login, lifetime time.Duration) {
	l, who := &s.login, *s.identity
	who.Principal, who.Mechanism, who.Proved, who.ByToken = proved.Principal, l.mechanism, true, proved.ByToken
	s.become(&who)
	s.conn.Unrestrict()
	l.counts().successful.Inc()
	l.admitted, l.exchange, l.raw = true, nil, false
	if l.stopExpiry(); lifetime > 0 {
		l.expires = time.Now().Add(lifetime)
		l.expiry = time.AfterFunc(lifetime, func() { l.watchful.Store(true) })
	}
}

// saslHandshake: after version 0 the tokens come raw, and after v1 in SaslAuthenticate. A session that will expire may
// begin another login (KIP-368).
func (s *session) saslHandshake(turn *loginTurn, request *kmsg.SASLHandshakeRequest) {
	l, response := &s.login, &kmsg.SASLHandshakeResponse{ErrorCode: kerr.IllegalSaslState.Code}
	switch {
	case l.admitted && l.expires.IsZero():
	case l.exchange != nil:
		turn.failure = errors.New("it sent a second SaslHandshake in one login")
	case l.door.Mechanisms[request.Mechanism] == nil:
		response.ErrorCode, response.SupportedMechanisms = kerr.UnsupportedSaslMechanism.Code, l.door.offered
		turn.failure = fmt.Errorf("the listener has no SASL mechanism %.32q", request.Mechanism)
	default:
		response.ErrorCode, response.SupportedMechanisms = 0, l.door.offered
		l.mechanism, l.raw = request.Mechanism, request.Version == 0
		l.exchange = l.door.Mechanisms[l.mechanism].Begin()
	}
	turn.answer(response)
}

// saslAuthenticate: version 1 adds the session's lifetime.
func (s *session) saslAuthenticate(turn *loginTurn, request *kmsg.SASLAuthenticateRequest) {
	l, response := &s.login, &kmsg.SASLAuthenticateResponse{ErrorCode: kerr.IllegalSaslState.Code}
	switch {
	case l.exchange != nil:
		response.ErrorCode, response.SASLAuthBytes = 0, s.step(turn, request.SASLAuthBytes)
		response.SessionLifetimeMillis = turn.lifetime.Milliseconds()
		if turn.failure != nil {
			response.ErrorCode, response.ErrorMessage = kerr.SaslAuthenticationFailed.Code, new(l.tell(turn.failure))
		}
	case l.admitted:
		response.ErrorMessage = new("SaslAuthenticate request received after successful authentication")
	default:
		response.ErrorMessage = new("SaslAuthenticate request received before SaslHandshake")
		turn.failure = errors.New("it sent SaslAuthenticate before SaslHandshake")
	}
	turn.answer(response)
}

// stepRaw has no way to report a failure but to close the connection.
func (s *session) stepRaw(turn *loginTurn, token []byte) {
	if answer := s.step(turn, token); answer != nil {
		turn.reply = append(binary.BigEndian.AppendUint32(nil, uint32(len(answer))), answer...)
	}
}

// step gives a token to the mechanism, and returns its answer unless the login has failed.
func (s *session) step(turn *loginTurn, token []byte) []byte {
	l, was := &s.login, s.identity
	switch {
	case l.foretold != nil:
		turn.failure = l.foretold
		return nil
	case len(token) > l.door.MaxFrameBytes:
		turn.failure = sasl.OpenFailure("", "The SASL token has %d bytes, and the limit is %d",
			len(token), l.door.MaxFrameBytes)
		return nil
	case l.admitted && l.mechanism != was.Mechanism:
		turn.failure = sasl.OpenFailure(was.Principal.Name,
			"SASL mechanism '%s' requested by client is not supported for re-authentication of mechanism '%s'",
			l.mechanism, was.Mechanism)
		return nil
	}
	answer, proved, err := l.exchange.Step(s.server.stopping, token)
	switch {
	case err != nil && answer != nil:
		l.foretold = err
		return answer
	case err != nil:
		turn.failure = err
		return nil
	case proved == nil:
		return answer
	case l.admitted && proved.Principal != was.Principal:
		turn.failure = sasl.OpenFailure(proved.Principal.Name,
			"Cannot change principals during re-authentication from %s.%s: %s.%s",
			was.Principal.Type, clip(was.Principal.Name), proved.Principal.Type, clip(proved.Principal.Name))
		return nil
	default:
		turn.proved, turn.lifetime = proved, sessionLifetime(l.door.MaxSession[l.mechanism], proved.Expires)
		return answer
	}
}

// sessionLifetime is 0 for no bound, so a session that has one lasts at least a millisecond.
func sessionLifetime(limit time.Duration, credentialExpires time.Time) time.Duration {
	if limit <= 0 || credentialExpires.IsZero() {
		return max(limit, 0)
	}
	return max(min(limit, time.Until(credentialExpires)), time.Millisecond)
}

// tell returns the client's message for a failure, in Kafka's words.
func (l *login) tell(err error) string {
	if failure, ok := errors.AsType[*sasl.Failure](err); ok && failure.Told != "" {
		return failure.Told
	}
	during := "authentication"
	if l.admitted {
		during = "re-authentication"
	}
	return fmt.Sprintf("Authentication failed during %s due to invalid credentials with SASL mechanism %s",
		during, l.mechanism)
}
