package client

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// stallChecks is how many times a Delivery looks for progress within its timeout.
const stallChecks = 10

// A Delivery follows produced records. It fails with the first record that does, or when records wait and none
// is acknowledged for delivery.timeout.ms; franz-go alone would retry an idempotent batch for ever.
type Delivery struct {
	client       *Client
	ctx          context.Context
	fail         context.CancelCauseFunc
	watched      chan struct{}
	acknowledged atomic.Int64
}

// StartDelivery returns a Delivery, which the caller must stop. It also fails when ctx ends.
func (c *Client) StartDelivery(ctx context.Context) *Delivery {
	d := &Delivery{client: c, watched: make(chan struct{})}
	d.ctx, d.fail = context.WithCancelCause(ctx)
	go d.watch()
	return d
}

// Context ends when the delivery fails, with the failure as its cause. Produce records under it.
func (d *Delivery) Context() context.Context { return d.ctx }

// Settle takes the outcome of a record. Pass it to Produce, or call it from the function passed.
func (d *Delivery) Settle(_ *kgo.Record, err error) {
	switch {
	case err == nil:
		d.acknowledged.Add(1)
	case d.ctx.Err() != nil:
	case errors.Is(err, kerr.MessageTooLarge):
		d.fail(fmt.Errorf("a record failed: %w; send smaller records, or raise the topic's max.message.bytes", err))
	case errors.Is(err, kerr.PolicyViolation):
		d.fail(fmt.Errorf(`a record failed: %w; Klamm keeps a topic read-only while "klamm mirror status" lists it`, err))
	default:
		d.fail(d.client.Explain(fmt.Errorf("a record failed: %w", err)))
	}
}

// Acknowledged counts the records written so far.
func (d *Delivery) Acknowledged() int64 { return d.acknowledged.Load() }

// Flush waits for every record produced so far, and returns the delivery's failure, if any.
func (d *Delivery) Flush() error {
	err := d.client.Flush(d.ctx)
	if d.ctx.Err() != nil {
		return context.Cause(d.ctx)
	}
	return err
}

// Stop ends the delivery and abandons records that still wait.
func (d *Delivery) Stop() {
	d.fail(nil)
	<-d.watched
}

func (d *Delivery) watch() {
	defer close(d.watched)
	ticker := time.NewTicker(d.client.deliveryTimeout / stallChecks)
	defer ticker.Stop()
	var seen int64
	for stalled := 0; stalled <= stallChecks; stalled++ {
		select {
		case <-d.ctx.Done():
			return
		case <-ticker.C:
		}
		if now := d.Acknowledged(); now != seen || d.client.BufferedProduceRecords() == 0 {
			seen, stalled = now, 0
		}
	}
	d.fail(d.client.Explain(fmt.Errorf("no record was acknowledged for %s", d.client.deliveryTimeout)))
}
