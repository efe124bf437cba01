package operator

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	"github.com/klamm-io/klamm/internal/cli/client"
	"github.com/klamm-io/klamm/internal/resources"
	"github.com/klamm-io/klamm/internal/survey"
)

const pingGap = 2 * time.Second

// brokers keeps a client connected. Each new one reads the settings again, so a changed login needs no restart.
type brokers struct {
	options Options
	logger  *slog.Logger
	current atomic.Pointer[connection]
}

// A connection is a client, or the reason that there is none.
type connection struct {
	client *client.Client
	err    error
	// protected has the users that no resource may manage.
	protected map[string]bool
}

// newBrokers fails for settings that could never work.
func newBrokers(options Options, logger *slog.Logger) (*brokers, error) {
	b := &brokers{options: options, logger: logger}
	b.current.Store(&connection{err: errors.New("not tried yet")})
	_, _, err := b.settings()
	return b, err
}

func (b *brokers) settings() (properties client.Properties, protected map[string]bool, err error) {
	if properties, err = client.LoadProperties(b.options.CommandConfig, nil); err != nil {
		return nil, nil, fmt.Errorf("--command-config: %w", err)
	}
	if b.options.Bootstrap != "" {
		properties["bootstrap.servers"] = b.options.Bootstrap
	}
	properties.Default("client.id", program)
	names, err := ownNames(properties)
	protected = map[string]bool{}
	for _, name := range append(names, b.options.ProtectedUsers...) {
		protected[strings.TrimPrefix(strings.TrimSpace(name), "User:")] = true
	}
	return properties, protected, err
}

// ownNames returns what the operator's login may be called: rules often map a subject to its common name.
func ownNames(properties client.Properties) ([]string, error) {
	_, security, err := properties.Connection()
	if err != nil {
		return nil, err
	}
	dialer, err := properties.Dialer(io.Discard)
	if err != nil {
		return nil, err
	}
	defer dialer.Close()
	names := []string{security.Login.Options["username"]}
	if source := dialer.Certificates(); source != nil {
		for _, own := range source.Client("").Certificates {
			leaf, err := x509.ParseCertificate(own.Certificate[0])
			if err != nil {
				return nil, err
			}
			names = append(names, leaf.Subject.CommonName, resources.SubjectPrefix+leaf.Subject.CommonName)
		}
	}
	return names, nil
}

func (b *brokers) connect(ctx context.Context) (reached bool) {
	next := &connection{}
	var properties client.Properties
	if properties, next.protected, next.err = b.settings(); next.err == nil {
		warnings := slog.NewLogLogger(b.logger.Handler(), slog.LevelWarn).Writer()
		next.client, next.err = client.Connect(ctx, client.Config{Properties: properties, Timeout: client.DefaultTimeout, Warnings: warnings})
	}
	if b.current.Store(next); next.err == nil {
		b.logger.Info("Reached the brokers", "bootstrap", next.client.Bootstrap())
	} else if ctx.Err() == nil {
		b.logger.Warn("Cannot reach the brokers", "error", next.err)
	}
	return next.err == nil
}

// keepConnected returns when ctx ends. It calls back whenever the brokers have returned.
func (b *brokers) keepConnected(ctx context.Context, returned func()) {
	for ctx.Err() == nil {
		c := b.current.Load().client
		if c == nil {
			if pause(ctx, reconnectGap) && b.connect(ctx) {
				returned()
			}
			continue
		}
		for pause(ctx, pingGap) {
			if c.Ask(ctx, func(ctx context.Context) error { _, err := survey.Topics(ctx, c); return err }) != nil && ctx.Err() == nil {
				reached := b.connect(ctx)
				if c.Close(); reached {
					returned()
				}
				break
			}
		}
	}
}

func (b *brokers) close() {
	if c := b.current.Load().client; c != nil {
		c.Close()
	}
}

// reach returns the connection for one resource's work.
func (b *brokers) reach() (*connection, error) {
	c := b.current.Load()
	if c.client == nil {
		return nil, notReady("BrokersUnreachable", "%w", c.err)
	}
	return c, nil
}
