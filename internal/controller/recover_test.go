package controller

import (
	"errors"
	"testing"
	"time"

	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/uuid"
)

func TestASecondRecoveryFromOneBackupRepeatsNoLeaderEpoch(t *testing.T) {
	w, only := newWorld(t, meta.Supported()), []int32{1}
	w.bringUp(registration(1))
	w.apply(meta.CreateTopic(&meta.Topic{
		ID: uuid.UUID{1}, Name: "t", Partitions: []meta.Partition{{Leader: 1, MinISR: 1, Replicas: only, ISR: only}},
	})...)
	epochAt := func(now time.Time) int32 {
		snapshot, err := RecoveredSnapshot(w.image, now)
		builder := meta.NewBuilder(&meta.Image{})
		if err = errors.Join(err, builder.Apply(1, snapshot)); err != nil {
			t.Fatal(err)
		}
		return builder.Image().Topic("t").Partitions[0].LeaderEpoch
	}
	const elections = 100
	now := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	if first, second := epochAt(now), epochAt(now.Add(10*time.Minute)); second <= first+elections {
		t.Errorf("the recoveries start at the leader epochs %d and %d", first, second)
	}
}
