package peer

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/await"
)

const surveyInterval = 500 * time.Millisecond

// CheckCluster greets the controllers at some addresses until it is clear whether this node is in their cluster, and
// returns their refusal if most are in another. One refusal proves nothing: that controller may be the stranger.
func (h *Host) CheckCluster(ctx context.Context, addresses []string) error {
	for len(addresses) > 0 && *h.clusterID.Load() != "" {
		agreed, refusals := h.survey(ctx, addresses)
		if 2*len(refusals) > len(addresses) {
			return refusals[0]
		}
		if 2*agreed >= len(addresses) || !await.Sleep(ctx, surveyInterval) {
			break
		}
	}
	return nil
}

func (h *Host) survey(ctx context.Context, addresses []string) (agreed int, refusals []error) {
	replies, errs := make([]welcome, len(addresses)), make([]error, len(addresses))
	var asking sync.WaitGroup
	for i, address := range addresses {
		asking.Go(func() {
			link := link{host: h, address: address, purpose: ForControl}
			defer link.close()
			errs[i] = link.connect(ctx)
			replies[i] = link.welcome
		})
	}
	asking.Wait()
	for i, reply := range replies {
		if errs[i] == nil && reply.ClusterID != "" {
			agreed++
		}
	}
	return agreed, slices.DeleteFunc(errs, func(err error) bool { return !errors.Is(err, kerr.InconsistentClusterID) })
}
