package health

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/mirror"
	"github.com/klamm-io/klamm/internal/phrase"
)

// readMirrors finds none in a cluster that cannot have any.
func (c *checkup) readMirrors(ctx context.Context) ([]mirror.Status, error) {
	ctx, cancel := context.WithTimeout(ctx, answerWait)
	defer cancel()
	mirrors, err := mirror.Send(ctx, c.witness(), mirror.Command{Verb: mirror.Describe})
	if errors.Is(err, mirror.ErrNoMirrors) || errors.Is(err, kerr.UnsupportedVersion) {
		return nil, nil
	}
	return mirrors, err
}

func (c *checkup) checkMirrors(ctx context.Context) (findings []Finding) {
	// The first unfenced broker answers for all mirrors. If it does not, there is a finding about that.
	first := slices.IndexFunc(c.brokers, func(b kmsg.DescribeClusterResponseBroker) bool { return !b.IsFenced })
	if !c.isRunning(c.brokers[first].NodeID) {
		return nil
	}
	mirrors, err := c.readMirrors(ctx)
	if err != nil {
		return []Finding{unchecked("The mirrors", "Describe on the cluster", err)}
	}
	for _, status := range mirrors {
		if faults := status.Faults(); len(faults) > 0 {
			findings = append(findings, Finding{Warning, "mirror-failing",
				fmt.Sprintf("Mirror %q cannot copy all that its source has, for %s. The first: %s.", status.Name,
					phrase.Counted(int64(len(faults)), "reason"), phrase.Printable(strings.TrimSuffix(faults[0], "."), "")),
				fmt.Sprintf(`"klamm mirror status %s --partitions" shows them all. If the source is out of reach, `+
					"copying resumes by itself once it is back.", argument(status.Name, "NAME"))})
		}
	}
	return findings
}

// mirroredTopics is empty if the cluster cannot say, so that a transaction is then rather reported.
func (c *checkup) mirroredTopics(ctx context.Context) map[string]bool {
	topics := map[string]bool{}
	mirrors, _ := c.readMirrors(ctx)
	for _, status := range mirrors {
		for _, p := range status.Partitions {
			topics[p.Topic] = true
		}
	}
	return topics
}
