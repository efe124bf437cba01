package sasl

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
)

// maxSCRAMBytes holds the longest user name that Kafka's protocol can create, with room for nonces and extensions.
const maxSCRAMBytes = 36 << 10

// The errors repeat nothing of a message, since a client of another mechanism may have put a password in it.
var (
	errTooLong        = fmt.Errorf("a SCRAM message is over %d bytes", maxSCRAMBytes)
	errMalformedFirst = errors.New("the first SCRAM message is malformed")
	errMalformedFinal = errors.New("the last SCRAM message is malformed")
	errChannelBinding = errors.New("the client demands channel binding, which Kafka's SCRAM does not have")
)

// clientFirst is RFC 5802's client-first-message.
type clientFirst struct {
	// The message is its header and then its bare part, which the proof covers.
	header, bare       string
	actAs, user, nonce string
	byToken            bool
}

// clientFinal is RFC 5802's client-final-message.
type clientFinal struct {
	withoutProof  string
	header, nonce string
	proof         []byte
}

// attributes is the rest of a list of "key=value" with commas between.
type attributes struct {
	rest string
	bad  bool
}

// take returns the value of the next attribute, which must have that key and a value.
func (a *attributes) take(key string) string {
	var attribute string
	attribute, a.rest, _ = strings.Cut(a.rest, ",")
	value, found := strings.CutPrefix(attribute, key+"=")
	a.bad = a.bad || !found || value == ""
	return value
}

// name is take for a name, in which =2C stands for a comma and =3D for an equals sign.
func (a *attributes) name(key string) string {
	name := a.take(key)
	escapes := strings.Count(name, "=2C") + strings.Count(name, "=3D")
	a.bad = a.bad || escapes != strings.Count(name, "=") || strings.Contains(name, "\x00")
	return strings.Clone(strings.ReplaceAll(strings.ReplaceAll(name, "=2C", ","), "=3D", "="))
}

func (a *attributes) base64(key string) []byte {
	value, err := base64.StdEncoding.DecodeString(a.take(key))
	a.bad = a.bad || err != nil
	return value
}

func parseClientFirst(message string) (first clientFirst, err error) {
	parts := strings.SplitN(message, ",", 3)
	switch {
	case len(parts) < 3:
		return first, errMalformedFirst
	case strings.HasPrefix(parts[0], "p="):
		return first, errChannelBinding
	case parts[0] != "n": // as in Kafka, also "y", from a client that could bind to a channel
		return first, errMalformedFirst
	}
	header, bare := attributes{rest: parts[1]}, attributes{rest: parts[2]}
	if first.header, first.bare = message[:len(message)-len(bare.rest)], bare.rest; header.rest != "" {
		first.actAs = header.name("a")
	}
	first.user, first.nonce = bare.name("n"), bare.take("r")
	if header.bad || bare.bad || strings.ContainsFunc(first.nonce, func(r rune) bool { return r < '!' || r > '~' }) {
		return clientFirst{}, errMalformedFirst
	}
	for extension := range strings.SplitSeq(bare.rest, ",") { // those that are not known are ignored
		if value, found := strings.CutPrefix(extension, "tokenauth="); found {
			first.byToken = strings.EqualFold(value, "true")
		}
	}
	return first, nil
}

func parseClientFinal(message string) (clientFinal, error) {
	end := strings.LastIndexByte(message, ',')
	if end < 0 {
		return clientFinal{}, errMalformedFinal
	}
	start, last := attributes{rest: message[:end]}, attributes{rest: message[end+1:]}
	final := clientFinal{message[:end], string(start.base64("c")), start.take("r"), last.base64("p")}
	if start.bad || last.bad {
		return clientFinal{}, errMalformedFinal
	}
	return final, nil
}
