package queues

import (
	"runtime"
	"testing"
	"weak"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/meta"
)

func TestCachedSettingsFollowTheMetadataAndKeepNoOldImageAlive(t *testing.T) {
	var s Service
	apply := func(lockMillis string) weak.Pointer[meta.Image] {
		settings, err := config.Load(config.Input{Overrides: []string{"group.share.record.lock.duration.ms=" + lockMillis}})
		if err != nil {
			t.Fatal(err)
		}
		image := new(meta.Image)
		s.Apply(&meta.Delta{Image: image}, settings)
		return weak.Make(image)
	}
	var idle groupSettings
	old := apply("20000")
	before := idle.current(&s, "g").LockDuration
	apply("40000")
	if runtime.GC(); old.Value() != nil {
		t.Error("the old image is still in memory")
	}
	if after := idle.current(&s, "g").LockDuration; after != 2*before {
		t.Errorf("a lock lasts %v, and then %v", before, after)
	}
}
