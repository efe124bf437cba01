package health

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/survey"
)

func (c *checkup) checkTransactions(ctx context.Context) (findings []Finding, _ error) {
	var led kadm.TopicsSet
	for at, p := range c.partitions {
		if c.isRunning(p.Leader) {
			led.Add(at.Topic, at.Partition)
		}
	}
	if len(led) == 0 {
		return nil, nil
	}
	open, err := survey.OpenTransactions(ctx, c.client, led)
	if errors.Is(err, kerr.UnsupportedVersion) { // the cluster's level has no transactions
		return nil, nil
	}
	reported, mirrored := map[string]bool{}, sync.OnceValue(func() map[string]bool { return c.mirroredTopics(ctx) })
	for _, o := range open {
		if o.Status == survey.StatusHanging && mirrored()[o.Topic] { // its coordinator is the source's
			continue
		}
		if o.Status == survey.StatusHanging {
			findings = append(findings, Finding{Critical, "transaction-hanging",
				fmt.Sprintf("A transaction of producer %d hangs on %s: no coordinator will end it. "+
					"Retention, compaction and read_committed consumers stop at offset %d.", o.ProducerID, o.At().Name(), o.FirstOffset),
				fmt.Sprintf(`Run "klamm txn abort --topic %s:%d --producer %d".`, argument(o.Topic, "TOPIC"), o.Partition, o.ProducerID)})
		} else if age := time.Since(time.UnixMilli(o.Owner.StartTimestamp)); age > c.maxLag && !reported[*o.ID] {
			reported[*o.ID] = true
			findings = append(findings, slowTransaction(o, age))
		}
	}
	return findings, err
}

func slowTransaction(o survey.OpenTransaction, age time.Duration) Finding {
	id := argument(*o.ID, "ID")
	f := Finding{Warning, "transaction-slow",
		fmt.Sprintf("The transaction of %q has been open for %s, and holds up read_committed consumers of %s.",
			*o.ID, age.Round(time.Second), o.At().Name()),
		fmt.Sprintf(`Check its producer. Its timeout of %s will abort it, or "klamm txn abort %s" does now.`,
			time.Duration(o.Owner.TimeoutMillis)*time.Millisecond, id)}
	if survey.IsEnding(*o.Owner) {
		f.Remedy = fmt.Sprintf(`It is decided, and ends once each partition in "klamm txn describe %s" has a leader `+
			"and enough replicas in sync.", id)
	}
	return f
}
