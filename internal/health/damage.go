package health

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/inspect"
	"github.com/klamm-io/klamm/internal/phrase"
)

func (c *checkup) checkDamage(ctx context.Context) (findings []Finding, _ error) {
	damaged, err := askEach(ctx, c, c.running, func(ctx context.Context, _ int32, broker kmsg.Requestor) ([]inspect.Damaged, error) {
		replicas, err := inspect.DamagedReplicas(ctx, broker)
		if errors.Is(err, inspect.ErrUnanswered) || errors.Is(err, kerr.InvalidRequest) { // it does not look for any
			return nil, nil
		}
		return replicas, err
	})
	for _, id := range c.running {
		slices.SortFunc(damaged[id], func(a, b inspect.Damaged) int {
			return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
		})
		for _, replica := range damaged[id] {
			findings = append(findings, judgeDamage(id, replica))
		}
	}
	return findings, err
}

func judgeDamage(broker int32, replica inspect.Damaged) Finding {
	const giveUp = `restore the file from a backup, or give up the records up to its end with "klamm topic trim".`
	finding := Finding{Warning, "replica-damaged",
		fmt.Sprintf("The replica of %s-%d on broker %d is damaged: %s.",
			phrase.Printable(replica.Topic, ""), replica.Partition, broker, phrase.Printable(replica.Found, "")),
		"It is out of service and repairs itself from the other replicas. Check the disk."}
	switch replica.Obstacle {
	case inspect.OnlyReplica:
		finding.Severity, finding.Remedy = Critical, "It is the only replica. Check the disk; then stop the broker and "+giveUp
	case inspect.Needed:
		finding.Severity, finding.Remedy = Critical, "No other replica has given it those records, and too few sound ones are in "+
			"sync to do without it. Bring the others back, or lower min.insync.replicas, and it repairs itself. If they cannot copy "+
			`past the damage, stop its broker and run "klamm partition recover". If all are damaged, `+giveUp
	case inspect.NoRoom:
		finding.Remedy = "It is out of service, and its disk has no room for a second copy. Make room, or move the replica " +
			`with "klamm partition move".`
	}
	return finding
}
