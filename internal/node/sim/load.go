package sim

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/klamm-io/klamm/internal/history"
)

// pace is the longest that a client rests between requests.
const pace = 400 * time.Millisecond

// startLoad starts the clients that work while faults strike. Finish returns once each has settled its last request.
func (w *world) startLoad(random *rand.Rand) (finish func()) {
	load, stop := context.WithCancel(context.Background())
	var working sync.WaitGroup
	start := func(c *client, work func(context.Context) error) {
		working.Go(func() {
			defer c.close()
			w.fail(work(load))
		})
	}
	var producers int32
	for index := range int32(partitions) {
		partition := history.Partition{Topic: topic, Index: index}
		newProducer := func() *producer {
			producers++
			return &producer{client: w.newClient(fork(random)), partition: partition, next: history.Value{Producer: producers}}
		}
		idempotent, plain := newProducer(), newProducer()
		start(idempotent.client, idempotent.produceIdempotently)
		start(plain.client, plain.produceOnce)
		// Deleting hides losses, so only one partition has it.
		reader := &consumer{client: w.newClient(fork(random)), name: "the consumer", partition: partition, deletes: index == 1}
		start(reader.client, reader.consume)
	}
	return func() {
		stop()
		working.Wait()
	}
}
