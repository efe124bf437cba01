package node

import (
	"errors"
	"fmt"
	"io"

	"github.com/klamm-io/klamm/internal/config"
)

// CheckCredentials reads the stores, keytabs and rules that a start would, and has a line for each that would stop it.
// It writes nothing and calls nobody, so it leaves out OAuth issuers.
func CheckCredentials(settings *config.Settings) error {
	n := newNode(Options{Settings: settings, Log: io.Discard})
	n.security.init(n.logger)
	var problems []error
	for _, listener := range allListeners(settings.Broker) {
		_, err := n.openTLS(listener.Name, func(*config.Broker) *config.TLS { return listener.TLS })
		if err == nil && listener.Offers(config.GSSAPI) {
			_, err = n.openMechanism(config.GSSAPI, listener.SASL, nil)
		}
		if err != nil {
			problems = append(problems, fmt.Errorf("listener %s: %w", listener.Name, err))
		}
	}
	if len(problems) == 0 { // or they would repeat what the listeners have said
		_, err := n.openHTTPTLS()
		problems = append(problems, err, n.openDialers())
	}
	return errors.Join(append(problems, n.Close())...)
}
