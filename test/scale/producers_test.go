package scale_test

import (
	"cmp"
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/test/internal/broker"
)

func BenchmarkProducers(b *testing.B) {
	compare(b, "%d producer ids, over 100 partitions", 1_000_000, func(r *run) {
		const partitions = 100
		node := r.startNode(noCheckpoints)
		l := r.create(node.Address, 1, partitions, 1)
		// Each job is one producer for each partition.
		jobs, ids, offsets := r.size/partitions, make([]int64, r.size), slices.Repeat([]int64{-1}, r.size)
		r.measure("Hand out the ids", func() {
			broker.Must(r, share(node.Address, jobs, func(c conn, job int) error {
				return takeIDs(c, ids[job*partitions:][:partitions])
			}))
		})
		if distinct := len(slices.Compact(slices.Sorted(slices.Values(ids)))); distinct != r.size {
			r.Fatalf("%d of %d ids are distinct", distinct, r.size)
		}
		// A batch that is sent again must get the offset that it had.
		write := func() {
			broker.Must(r, share(node.Address, jobs, func(c conn, job int) error {
				response, err := ask[*kmsg.ProduceResponse](c, produceRequest(l.partitions, func(i int, _ *partition) []byte {
					return batchOf(ids[job*partitions+i], 0, "once")
				}))
				if err != nil {
					return err
				}
				for _, result := range response.Topics[0].Partitions {
					had := &offsets[job*partitions+int(result.Partition)]
					if result.ErrorCode != 0 || *had >= 0 && *had != result.BaseOffset {
						return cmp.Or(kerr.ErrorForCode(result.ErrorCode), fmt.Errorf("the batch at %d is at %d too", *had, result.BaseOffset))
					}
					*had = result.BaseOffset
				}
				return nil
			}))
		}
		r.measure("Write a batch from each", write)
		node.Kill()
		r.measure("Start after `kill -9`, before any checkpoint", node.Start)
		r.measure("Stop", node.Stop)
		r.measure("Start after that clean stop", node.Start)
		r.measure("Recognise each batch when it is sent again", write)
	})
}

func takeIDs(c conn, ids []int64) error {
	request := &kmsg.InitProducerIDRequest{Version: 1}
	if err := c.send(slices.Repeat([]kmsg.Request{request}, len(ids))...); err != nil {
		return err
	}
	for i := range ids {
		response, err := receive[*kmsg.InitProducerIDResponse](c, request)
		if err := cmp.Or(err, kerr.ErrorForCode(response.ErrorCode)); err != nil {
			return err
		}
		ids[i] = response.ProducerID
	}
	return nil
}
