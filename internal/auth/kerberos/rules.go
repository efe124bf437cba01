package kerberos

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/klamm-io/klamm/internal/auth/java"
)

const rulesSetting = "sasl.kerberos.principal.to.local.rules"

var (
	ruleSyntax = regexp.MustCompile(
		`^RULE:\[(\d{1,4}):([^\]]*)\](\(([^)]*)\))?(s/([^/]*)/([^/]*)/(g)?)?/?([LU]?)$`)
	parameter = regexp.MustCompile(`\$\d*`)
)

// rules turn a Kerberos name into a user's. The first that applies decides.
type rules []rule

// rule returns the user's name if it applies.
type rule func(name) (user string, applies bool)

func parseRules(texts []string, defaultRealm string) (rules, error) {
	if len(texts) == 0 {
		texts = []string{"DEFAULT"}
	}
	parsed := make(rules, len(texts))
	for i, text := range texts {
		var err error
		if text == "DEFAULT" {
			parsed[i] = func(n name) (string, bool) { return n.parts[0], n.realm == defaultRealm }
		} else if parsed[i], err = parseRule(text); err != nil {
			return nil, fmt.Errorf("%s: %q: %w", rulesSetting, text, err)
		}
	}
	return parsed, nil
}

// translation is a rule other than DEFAULT.
type translation struct {
	parts              int
	format             string        // $0 is the realm, and $1 and $2 are the parts of the name
	filter, substitute *java.Rewrite // either may be nil
	everyMatch         bool
	letterCase         string
}

func parseRule(text string) (_ rule, err error) {
	match := ruleSyntax.FindStringSubmatch(text)
	if match == nil {
		return nil, errors.New("a rule is DEFAULT or RULE:[parts:format](filter)s/pattern/replacement/g/L")
	}
	t := translation{format: match[2], everyMatch: match[8] != "", letterCase: match[9]}
	t.parts, _ = strconv.Atoi(match[1]) // the syntax has checked it
	for _, reference := range parameter.FindAllString(t.format, -1) {
		if index, err := strconv.Atoi(reference[1:]); err != nil || index > t.parts {
			return nil, fmt.Errorf("%s in the format is not $0 to $%d", reference, t.parts)
		}
	}
	if match[3] != "" {
		if t.filter, err = java.NewRewrite(match[4], ""); err != nil {
			return nil, err
		}
	}
	if match[5] != "" {
		if t.substitute, err = java.NewRewrite(match[6], match[7]); err != nil {
			return nil, err
		}
	}
	return t.apply, nil
}

func (t translation) apply(n name) (user string, applies bool) {
	if len(n.parts) != t.parts {
		return "", false
	}
	values := append([]string{n.realm}, n.parts...)
	user = parameter.ReplaceAllStringFunc(t.format, func(reference string) string {
		index, _ := strconv.Atoi(reference[1:]) // parseRule has checked it
		return values[index]
	})
	switch {
	case t.filter != nil && !t.filter.Matches(user):
		return "", false
	case t.everyMatch:
		user = t.substitute.All(user)
	case t.substitute != nil:
		user = t.substitute.First(user)
	}
	return java.Recase(user, t.letterCase), true
}

func (r rules) user(n name) (string, error) {
	// A separator inside a part could make the name pass for another in a rule's format.
	if len(n.parts) < 1 || len(n.parts) > 2 || !isSimple(n.realm) ||
		slices.ContainsFunc(n.parts, func(part string) bool { return !isSimple(part) }) {
		return "", fmt.Errorf("%.200q is neither name@REALM nor name/host@REALM", n)
	}
	for _, rule := range r {
		if user, applies := rule(n); applies && isSimple(user) {
			return user, nil
		} else if applies {
			return "", fmt.Errorf("%s turns %.200q into %.200q, which is empty or holds / or @", rulesSetting, n, user)
		}
	}
	return "", fmt.Errorf("none of %s applies to %.200q", rulesSetting, n)
}

func isSimple(text string) bool { return text != "" && !strings.ContainsAny(text, "/@") }
