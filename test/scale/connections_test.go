package scale_test

import (
	"cmp"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/test/internal/broker"
)

func BenchmarkConnections(b *testing.B) {
	compare(b, "%d connections", 10_000, func(r *run) {
		const rounds = 10
		node := r.startNode()
		l := r.create(node.Address, 1, 100, 1)
		l.write(l.partitions)
		conns := make([]conn, r.size)
		each := func(act func(conn, *partition) error) {
			for i, c := range conns {
				broker.Must(r, act(c, l.partitions[i%len(l.partitions)]))
			}
		}
		park := func() {
			each(func(c conn, p *partition) error {
				request := fetchRequest([]*partition{p}, int64(p.written))
				request.MinBytes, request.MaxWaitMillis = 1, 10*timeoutMillis
				return c.send(request)
			})
		}
		r.measure("Connect, and ask for the API versions", func() {
			for i := range conns {
				c, err := dial(node.Address)
				broker.Must(r, err)
				conns[i] = c
				r.Cleanup(func() { broker.Must(r, c.Close()) })
				broker.Must(r, c.send(&kmsg.ApiVersionsRequest{}))
			}
			each(func(c conn, _ *partition) error {
				response, err := receive[*kmsg.ApiVersionsResponse](c, &kmsg.ApiVersionsRequest{})
				return cmp.Or(err, kerr.ErrorForCode(response.ErrorCode))
			})
		})
		park()
		r.idle("Idle, with a fetch waiting on each", shortWatch)
		r.measure("Deliver 10 records to each, one at a time", func() {
			for range rounds {
				l.write(l.partitions)
				each(func(c conn, p *partition) error {
					response, err := receive[*kmsg.FetchResponse](c, fetchRequest(nil, 0))
					if err != nil {
						return err
					}
					return p.check(response.Topics[0].Partitions[0].RecordBatches, p.written-1)
				})
				park()
			}
		})
		r.measure("Stop", node.Stop)
	})
}
