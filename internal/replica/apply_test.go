package replica

import (
	"testing"

	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/meta/record"
	"github.com/klamm-io/klamm/internal/uuid"
)

func TestCoordinatorTopicsAreSyncedWhileAnyOtherIs(t *testing.T) {
	bubble(t, func(r *rig, b1, _, _ *broker) {
		create := func(id byte, name string, overrides map[string]string) []*record.Record {
			partitions := []meta.Partition{{Leader: 1, MinISR: 1, Replicas: []int32{1}, ISR: []int32{1}}}
			return meta.CreateTopic(&meta.Topic{ID: uuid.UUID{id}, Name: name, Partitions: partitions, Config: overrides})
		}
		after := func(want bool, records ...*record.Record) {
			t.Helper()
			r.commit(records...)
			settings := b1.Topic(meta.OffsetsTopic).Replica(0).role.Load().settings
			equal(t, "synced", settings.FlushMessages == 1, want)
		}
		synced := map[string]string{"flush.messages": "1"}
		after(false, create(101, meta.OffsetsTopic, nil)...)
		after(true, create(102, "ledger", synced)...)
		after(true, create(103, "audit", synced)...)
		after(true, meta.RemoveTopic(uuid.UUID{102}))
		after(false, meta.ConfigureTopic(uuid.UUID{103}, nil))
	})
}

func TestABrokerThatWasAwayServesNothingOldUnderARecreatedName(t *testing.T) {
	scenario(t, func(r *rig, b1, _, b3 *broker) {
		r.configure("flush.messages", "1")
		b1.put("old")
		left := b3.crash()
		r.commit(meta.RemoveTopic(topicID))
		all := []int32{1, 2, 3}
		r.commit(meta.CreateTopic(&meta.Topic{
			ID: uuid.UUID{2}, Name: topicName, Partitions: []meta.Partition{{Leader: 1, MinISR: 2, Replicas: all, ISR: all}},
		})...)
		b1.write("new")
		b3 = r.start(3, left)
		r.wantLogs("new")
		equal(r, "logs", len(b3.store.Logs()), 1)
	})
}
