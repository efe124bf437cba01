package certs

import (
	"crypto/x509"
	"fmt"
	"regexp"
	"strings"

	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/auth/java"
)

// Rules is ssl.principal.mapping.rules. The first rule that matches a whole subject gives its user's name.
type Rules []rule

type rule struct {
	rewrite    *java.Rewrite // nil for DEFAULT
	letterCase string        // "L", "U" or empty
}

// ParseRules reads a list of DEFAULT and RULE:pattern/replacement/[LU], with commas between them.
func ParseRules(text string) (Rules, error) {
	const part = `((?:\\.|[^\\/])*)/`
	syntax := regexp.MustCompile(`^\s*(?:(DEFAULT)|(RULE):` + part + part + `([LU]?))?\s*(?:,|$)`)
	var rules Rules
	for text != "" {
		match := syntax.FindStringSubmatch(text)
		if match == nil {
			return nil, fmt.Errorf("ssl.principal.mapping.rules: %q does not start with DEFAULT or "+
				"RULE:pattern/replacement/, which L or U may follow", strings.TrimSpace(text))
		}
		text = text[len(match[0]):]
		switch {
		case match[1] != "":
			rules = append(rules, rule{})
		case match[2] != "":
			compiled, err := java.NewRewrite(match[3], match[4])
			if err != nil {
				return nil, fmt.Errorf("ssl.principal.mapping.rules: %q: %w", strings.Trim(match[0], " ,"), err)
			}
			rules = append(rules, rule{compiled, match[5]})
		}
	}
	return rules, nil
}

// Principal returns the user that a certificate stands for.
func (r Rules) Principal(certificate *x509.Certificate) (auth.Principal, error) {
	subject, err := distinguishedName(certificate.RawSubject)
	if err != nil {
		return auth.Principal{}, err
	}
	for _, rule := range r {
		if name, matches := rule.apply(subject); matches {
			return auth.User(name), nil
		}
	}
	return auth.Principal{}, fmt.Errorf("none of ssl.principal.mapping.rules matches %.1000q", subject)
}

func (r rule) apply(subject string) (name string, matches bool) {
	if r.rewrite == nil {
		return subject, true
	}
	if !r.rewrite.Matches(subject) {
		return "", false
	}
	return java.Recase(r.rewrite.All(subject), r.letterCase), true
}
