package member

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/await"
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/uuid"
)

const (
	registerRetry = 250 * time.Millisecond
	// slowAnswer is about what an election takes.
	slowAnswer = time.Second
)

// register tries until the context ends or a refusal is final. Another run under the same id may be one that has
// died on a lost machine, so that refusal is final only once its session must have ended.
func register(ctx context.Context, options Options) (peer.Registered, error) {
	broker, registration := options.Settings.Broker, options.Registration
	registration.ID, registration.Rack, registration.PeerListener = broker.NodeID, broker.Rack, broker.InterBrokerListener
	registration.Incarnation, registration.Levels, registration.Cordoned = uuid.New(), meta.Supported(), cordoned(broker)
	registration.MinISR = options.Settings.Topic(nil).MinInSyncReplicas

	var refusedFor time.Duration
	for logged := ""; ; {
		began := time.Now()
		registered, err := options.Controller.RegisterBroker(ctx, registration)
		if err == nil {
			return registered, nil
		}
		// Any other error, or a slow answer, may mean a new controller, which counts that session from its own start.
		if refusedFor += registerRetry; !errors.Is(err, kerr.DuplicateBrokerRegistration) || time.Since(began) > slowAnswer {
			refusedFor = 0
		}
		if ctx.Err() != nil || refusedFor > 2*broker.Liveness.SessionTimeout ||
			errors.Is(err, kerr.InconsistentClusterID) || errors.Is(err, kerr.UnsupportedVersion) ||
			errors.Is(err, kerr.InvalidRegistration) {
			return registered, fmt.Errorf("broker %d cannot register: %w", broker.NodeID, err)
		}
		if err.Error() != logged {
			logged = err.Error()
			options.Logger.Warn("Cannot register with the controller yet", "reason", err)
		}
		await.Sleep(ctx, registerRetry)
	}
}

func cordoned(broker *config.Broker) bool { return len(broker.CordonedDirs) == len(broker.LogDirs) }
