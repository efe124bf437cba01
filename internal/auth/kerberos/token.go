package kerberos

import (
	"bytes"
	"encoding/asn1"
	"errors"
	"fmt"
	"slices"

	"github.com/jcmturner/gokrb5/v8/asn1tools"
	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/types"
)

// How the tokens that set up a context begin (RFC 4121, section 4.1): the OID of Kerberos 5, and a message's id.
const (
	mechanismOID  = "\x06\x09\x2a\x86\x48\x86\xf7\x12\x01\x02\x02"
	requestPrefix = mechanismOID + "\x01\x00"
	replyPrefix   = mechanismOID + "\x02\x00"
)

// The authenticator's checksum is 24 bytes or more, with the context's flags here, little-endian.
const (
	checksumBytes = 24
	flagsAt       = 20
)

// The flags of a wrap token.
const (
	fromAcceptor   = 1
	sealed         = 2
	acceptorSubkey = 4
)

// noLayer offers or chooses no security layer, and so no buffer (RFC 4752). Kafka has none either: that is TLS's job.
const noLayer = "\x01\x00\x00\x00"

func frame(prefix string, message []byte) []byte {
	return asn1tools.AddASNAppTag(append([]byte(prefix), message...), 0)
}

func unframe(prefix string, token []byte) ([]byte, error) {
	var outer asn1.RawValue
	_, err := asn1.Unmarshal(token, &outer)
	message, found := bytes.CutPrefix(outer.Bytes, []byte(prefix))
	if err != nil || outer.Class != asn1.ClassApplication || outer.Tag != 0 || !found {
		return nil, errors.New("the token is not the Kerberos 5 message that was due")
	}
	return message, nil
}

// requireAES refuses the ciphers that RFC 8429 retires, which Java has turned off too.
func requireAES(encryptionType int32) error {
	if encryptionType < etypeID.AES128_CTS_HMAC_SHA1_96 || encryptionType > etypeID.AES256_CTS_HMAC_SHA384_192 {
		return fmt.Errorf("the encryption type %d is not one of AES (17 to 20)", encryptionType)
	}
	return nil
}

// securityContext is one end of an established context. It sends one token and receives one, so order is not checked.
type securityContext struct {
	key      types.EncryptionKey
	flags    byte
	sequence int64
}

func sealUsage(flags byte) uint32 {
	if flags&fromAcceptor != 0 {
		return keyusage.GSSAPI_ACCEPTOR_SEAL
	}
	return keyusage.GSSAPI_INITIATOR_SEAL
}

func (c securityContext) wrap(payload string) ([]byte, error) {
	token := gssapi.WrapToken{Flags: c.flags, SndSeqNum: uint64(uint32(c.sequence)), Payload: []byte(payload)}
	if err := token.SetCheckSum(c.key, sealUsage(c.flags)); err != nil {
		return nil, err
	}
	token.EC = uint16(len(token.CheckSum))
	return token.Marshal()
}

// unwrapLayers reads the other end's word on security layers, and returns what follows it.
func (c securityContext) unwrapLayers(wrapped []byte) (rest []byte, err error) {
	var token gssapi.WrapToken
	if token.Unmarshal(wrapped, c.flags&fromAcceptor == 0) != nil || token.Flags&sealed != 0 {
		return nil, errors.New("the token is not a signed wrap token")
	}
	if body := wrapped[gssapi.HdrLen:]; len(body) > 0 { // Windows rotates it
		turn := int(token.RRC) % len(body)
		body = slices.Concat(body[turn:], body[:turn])
		token.Payload, token.CheckSum = body[:len(token.Payload)], body[len(token.Payload):]
	}
	if valid, _ := token.Verify(c.key, sealUsage(token.Flags)); !valid { // the error holds the right signature
		return nil, errors.New("the wrap token's signature is wrong")
	}
	if len(token.Payload) < len(noLayer) || token.Payload[0]&noLayer[0] == 0 {
		return nil, errors.New("the other end insists on a security layer")
	}
	return token.Payload[len(noLayer):], nil
}
