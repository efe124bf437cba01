package meta_test

import (
	"encoding/hex"
	"testing"

	"github.com/klamm-io/klamm/internal/meta"
)

func TestSubscriptionsAreFrozenAndNeedLevel3(t *testing.T) {
	batch := encode(t, meta.Subscribe("s", map[string]string{"k": "v"}))
	if got := hex.EncodeToString(batch); got != "0801120eca010b0a017312060a016b120176" {
		t.Errorf("the record now encodes as %s", got)
	}
	level2 := replay(t, &meta.Image{}, encode(t, meta.RaiseLevel(2))).Image
	if meta.NewBuilder(level2).Apply(2, batch) == nil {
		t.Error("the record was replayed at level 2")
	}
	image := replay(t, replay(t, level2, encode(t, meta.RaiseLevel(3))).Image, batch).Image
	if replay(t, image, encode(t, meta.Subscribe("s", nil))).Image.SubscriptionCount() != 0 {
		t.Error("a subscription without settings is kept")
	}
	if got := replay(t, &meta.Image{}, snapshot(t, image)).Image.Subscription("s"); got["k"] != "v" {
		t.Errorf("a snapshot restores the settings as %v", got)
	}
}
