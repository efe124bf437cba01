package kerberos

import (
	"errors"
	"fmt"
	"time"

	"github.com/jcmturner/gofork/encoding/asn1"
	"github.com/jcmturner/gokrb5/v8/asn1tools"
	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana"
	"github.com/jcmturner/gokrb5/v8/iana/asnAppTag"
	"github.com/jcmturner/gokrb5/v8/iana/chksumtype"
	"github.com/jcmturner/gokrb5/v8/iana/flags"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/iana/msgtype"
	"github.com/jcmturner/gokrb5/v8/messages"
)

// request is an AP-REQ whose ticket and authenticator have been decrypted. The checks are made here because those of
// gokrb5 share one replay cache and its goroutine across the process, and do not compare the client's realm.
type request struct{ messages.APReq }

func (s *Server) openRequest(token []byte) (*request, error) {
	message, err := unframe(requestPrefix, token)
	if err != nil {
		return nil, err
	}
	r := new(request)
	if r.Unmarshal(message) != nil {
		return nil, errors.New("the AP-REQ is malformed")
	}
	if err := s.openTicket(&r.Ticket); err != nil {
		return nil, err
	}
	if r.DecryptAuthenticator(r.Ticket.DecryptedEncPart.Key) != nil {
		return nil, errors.New("the authenticator was not made with the ticket's key")
	}
	switch proof := r.Authenticator; {
	case !proof.CName.Equal(r.client().principal()) || proof.CRealm != r.client().realm:
		return nil, fmt.Errorf("the authenticator is not that of %.200q, whose ticket it is", r.client())
	case proof.Cksum.CksumType != chksumtype.GSSAPI || len(proof.Cksum.Checksum) < checksumBytes:
		return nil, errors.New("the authenticator is not one of GSSAPI")
	}
	return r, requireAES(r.context().key.KeyType)
}

func (s *Server) openTicket(ticket *messages.Ticket) error {
	service := name{ticket.SName.NameString, ticket.Realm}
	if !s.login.anyPrincipal() && service.String() != s.login.principal.String() {
		return fmt.Errorf("the ticket is for %.200q, and this listener is %s", service, s.login.principal)
	}
	sealed := ticket.EncPart
	if err := requireAES(sealed.EType); err != nil {
		return err
	}
	keys, err := s.login.keys()
	if err != nil {
		return err
	}
	key, _, err := keys.GetEncryptionKey(ticket.SName, ticket.Realm, sealed.KVNO, sealed.EType)
	if err != nil {
		return fmt.Errorf("the keytab has no key of %.200q with version %d and encryption type %d",
			service, sealed.KVNO, sealed.EType)
	}
	if ticket.Decrypt(key) != nil {
		return fmt.Errorf("the ticket was not made with version %d of the keytab's key", sealed.KVNO)
	}
	return nil
}

func (s *Server) checkFresh(r *request) error {
	skew := s.login.krb5.LibDefaults.Clockskew
	if _, err := r.Ticket.Valid(skew); err != nil {
		return err
	}
	if off := time.Since(r.Authenticator.CTime).Abs(); off > skew {
		return fmt.Errorf("the client's clock is %s off, and krb5.conf allows %s", off.Round(time.Second), skew)
	}
	return s.replays.admit(r.client().String(), r.EncryptedAuthenticator.Cipher, skew)
}

func (r *request) client() name {
	return name{r.Ticket.DecryptedEncPart.CName.NameString, r.Ticket.DecryptedEncPart.CRealm}
}

// context counts from the client's sequence number, as it must when there is no reply to carry another.
func (r *request) context() securityContext {
	key := r.Authenticator.SubKey
	if len(key.KeyValue) == 0 {
		key = r.Ticket.DecryptedEncPart.Key
	}
	return securityContext{key, fromAcceptor, r.Authenticator.SeqNumber}
}

func (r *request) wantsReply() bool {
	return r.APOptions.At(flags.APOptionMutualRequired) == 1 ||
		r.Authenticator.Cksum.Checksum[flagsAt]&gssapi.ContextFlagMutual != 0
}

// reply is the AP-REP that proves the server to the client.
func (r *request) reply() ([]byte, error) {
	proof := r.Authenticator
	part, err := asn1.Marshal(messages.EncAPRepPart{
		CTime: proof.CTime, Cusec: proof.Cusec, SequenceNumber: proof.SeqNumber,
	})
	if err != nil {
		return nil, err
	}
	part = asn1tools.AddASNAppTag(part, asnAppTag.EncAPRepPart)
	encrypted, err := crypto.GetEncryptedData(part, r.Ticket.DecryptedEncPart.Key, keyusage.AP_REP_ENCPART, 0)
	if err != nil {
		return nil, err
	}
	reply, err := asn1.Marshal(messages.APRep{PVNO: iana.PVNO, MsgType: msgtype.KRB_AP_REP, EncPart: encrypted})
	return frame(replyPrefix, asn1tools.AddASNAppTag(reply, asnAppTag.APREP)), err
}
