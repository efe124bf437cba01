package oauth

import (
	"errors"
	"regexp"
	"strings"
)

// The grammar of RFC 7628, section 3.1. Keys are wider than there, because Kafka's clients send extensions with
// digits and underscores in their names.
var (
	headerSyntax = regexp.MustCompile(`^[ny],(?:a=((?:[^\x00\x01=,]|=2C|=3D)+))?,$`)
	pairSyntax   = regexp.MustCompile(`^([A-Za-z][\w.-]*)=([\x20-\x7e\t\r\n]*)$`)
	bearerSyntax = regexp.MustCompile(`^(?i:bearer) +([\w.~+/-]+=*)$`)
)

// message is what a client sends first. Its extensions are checked and dropped, as no part of a login rests on them.
type message struct {
	authorizationID, token string
}

// parseMessage returns errors that quote nothing, for any part of the text may be a token.
func parseMessage(text string) (message, error) {
	text, ended := strings.CutSuffix(text, "\x01\x01")
	header, pairs, _ := strings.Cut(text, "\x01")
	id := headerSyntax.FindStringSubmatch(header)
	if !ended || id == nil {
		return message{}, errors.New("the first message is not that of OAUTHBEARER")
	}
	m := message{authorizationID: strings.NewReplacer("=2C", ",", "=3D", "=").Replace(id[1])}
	for pair := range strings.SplitSeq(pairs, "\x01") {
		parts := pairSyntax.FindStringSubmatch(pair)
		if parts == nil {
			return message{}, errors.New("the first message has a malformed key or value")
		}
		if parts[1] != "auth" {
			continue
		}
		bearer := bearerSyntax.FindStringSubmatch(parts[2])
		if bearer == nil || m.token != "" {
			return message{}, errors.New("the first message's auth is not one bearer token")
		}
		m.token = bearer[1]
	}
	if m.token == "" {
		return message{}, errors.New("the first message has no token")
	}
	return m, nil
}
