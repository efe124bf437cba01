package controller

import (
	"errors"
	"testing"
	"time"

	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/uuid"
)

func TestNoOrderOfRecoveriesRepeatsALeaderEpoch(t *testing.T) {
	w, only := newWorld(t, meta.Supported()), []int32{1}
	w.bringUp(registration(1))
	w.apply(meta.CreateTopic(&meta.Topic{
		ID: uuid.UUID{1}, Name: "t", Partitions: []meta.Partition{{Leader: 1, MinISR: 1, Replicas: only, ISR: only}},
	})...)
	const elections = 100
	backup, current, now := w.image, w.image, time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	epochOf := func(image *meta.Image) int32 { return image.Topic("t").Partitions[0].LeaderEpoch }
	recoverAfter := func(pause time.Duration, source, replaced *meta.Image) {
		t.Helper()
		now = now.Add(pause)
		snapshot, err := RecoveredSnapshot(source, replaced, now)
		builder := meta.NewBuilder(&meta.Image{})
		if err = errors.Join(err, builder.Apply(1, snapshot)); err != nil {
			t.Fatal(err)
		}
		if before, after := epochOf(current), epochOf(builder.Image()); after <= before+elections {
			t.Errorf("the leader epoch goes from %d to %d", before, after)
		}
		current = builder.Image()
	}
	recoverAfter(0, backup, backup)
	recoverAfter(10*time.Minute, backup, backup)
	recoverAfter(time.Second, current, current)
	recoverAfter(time.Second, backup, current)
	recoverAfter(time.Hour, backup, backup)
}
