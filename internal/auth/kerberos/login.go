package kerberos

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	krbconfig "github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/iana/nametype"
	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/jcmturner/gokrb5/v8/types"

	"github.com/klamm-io/klamm/internal/config"
)

// name is a Kerberos principal.
type name struct {
	parts []string
	realm string
}

func parseName(text, defaultRealm string) name {
	parts, realm, _ := strings.Cut(text, "@")
	return name{strings.Split(parts, "/"), cmp.Or(realm, defaultRealm)}
}

func (n name) withoutRealm() string { return strings.Join(n.parts, "/") }

func (n name) String() string { return n.withoutRealm() + "@" + n.realm }

func (n name) principal() types.PrincipalName {
	return types.PrincipalName{NameType: nametype.KRB_NT_PRINCIPAL, NameString: n.parts}
}

// login is krb5.conf and the options of a Krb5LoginModule. The files of keys and tickets are read at each use, so that
// they can be replaced.
type login struct {
	krb5       *krbconfig.Config
	principal  name
	keytabFile string // empty without useKeyTab
	cacheFile  string // empty without useTicketCache
}

func readLogin(settings config.Kerberos, module config.JAAS) (l login, err error) {
	err = contained(func() (err error) {
		l.krb5, err = krbconfig.Load(settings.ConfigFile)
		return err
	})
	// An unsupported directive is one of Kerberos 4, and the rest of the file has been read.
	if _, partly := errors.AsType[krbconfig.UnsupportedDirective](err); err != nil && !partly {
		return l, fmt.Errorf("reading %s: %w", settings.ConfigFile, err)
	}
	options := module.Options
	l.principal = parseName(options["principal"], l.krb5.LibDefaults.DefaultRealm)
	if strings.EqualFold(options["useKeyTab"], "true") {
		l.keytabFile = withoutScheme(cmp.Or(options["keyTab"], l.krb5.LibDefaults.DefaultKeytabName))
		if options["principal"] == "" {
			return l, errors.New("the Krb5LoginModule has useKeyTab=true but no principal")
		}
	}
	if strings.EqualFold(options["useTicketCache"], "true") {
		usual := fmt.Sprintf("/tmp/krb5cc_%d", os.Getuid())
		l.cacheFile = withoutScheme(cmp.Or(options["ticketCache"], os.Getenv("KRB5CCNAME"), usual))
	}
	return l, nil
}

func withoutScheme(path string) string {
	return strings.TrimPrefix(strings.TrimPrefix(path, "FILE:"), "file:")
}

// anyPrincipal is Java's way to serve under every name in the keytab.
func (l login) anyPrincipal() bool { return l.principal.withoutRealm() == "*" }

// keys returns the keytab, which has a key of the principal.
func (l login) keys() (*keytab.Keytab, error) {
	content, err := os.ReadFile(l.keytabFile)
	if err != nil {
		return nil, fmt.Errorf("reading the keytab: %w", err)
	}
	keys := keytab.New()
	if contained(func() error { return keys.Unmarshal(content) }) != nil {
		return nil, fmt.Errorf("%s is not a keytab", l.keytabFile) // the cause may quote the keys
	}
	for _, entry := range keys.Entries {
		if l.anyPrincipal() || entry.Principal.String() == l.principal.String() {
			return keys, nil
		}
	}
	return nil, fmt.Errorf("the keytab %s has no key of %s", l.keytabFile, l.principal)
}

// contained turns a panic into an error, because gokrb5 slices what it parses and decrypts without checking lengths.
func contained(call func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("malformed Kerberos data: %v", cause)
		}
	}()
	return call()
}
