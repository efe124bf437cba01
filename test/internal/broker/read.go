package broker

import (
	"errors"
	"maps"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// ReadCommitted returns a topic's committed records, once no transaction is open on it.
func ReadCommitted(t testing.TB, seeds, topic string) (records []*kgo.Record) {
	t.Helper()
	client := Client(t, seeds, kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.KeepControlRecords(), kgo.FetchMaxWait(100*time.Millisecond))
	defer client.Close()
	ctx := Context(t)
	ends, err := kadm.NewClient(client).ListEndOffsets(ctx, topic)
	Must(t, errors.Join(err, ends.Error()))
	unread := ends[topic]
	maps.DeleteFunc(unread, func(_ int32, end kadm.ListedOffset) bool { return end.Offset == 0 })
	for len(unread) > 0 {
		fetches := client.PollFetches(ctx)
		Must(t, fetches.Err())
		for record := range fetches.RecordsAll() {
			if record.Offset+1 >= unread[record.Partition].Offset {
				delete(unread, record.Partition)
			}
			if !record.Attrs.IsControl() {
				records = append(records, record)
			}
		}
	}
	return records
}
