package meta_test

import (
	"encoding/hex"
	"testing"

	"github.com/klamm-io/klamm/internal/meta"
)

func TestGroupSettingsAreFrozenAndNeedLevel2(t *testing.T) {
	batch := encode(t, meta.ConfigureGroup("g", map[string]string{"k": "v"}))
	if got := hex.EncodeToString(batch); got != "0801120e8a010b0a016712060a016b120176" {
		t.Errorf("the record now encodes as %s", got)
	}
	level1 := replay(t, &meta.Image{}, encode(t, meta.RaiseLevel(1))).Image
	if meta.NewBuilder(level1).Apply(2, batch) == nil {
		t.Error("the record was replayed at level 1")
	}
	image := replay(t, replay(t, level1, encode(t, meta.RaiseLevel(2))).Image, batch).Image
	if replay(t, image, encode(t, meta.ConfigureGroup("g", nil))).Image.ConfiguredGroupCount() != 0 {
		t.Error("a group without settings is kept")
	}
	if got := replay(t, &meta.Image{}, snapshot(t, image)).Image.GroupConfig("g"); got["k"] != "v" {
		t.Errorf("a snapshot restores the settings as %v", got)
	}
}

func TestKeysHashAsInJava(t *testing.T) {
	topic := &meta.Topic{Partitions: make([]meta.Partition, 50)}
	for key, want := range map[string]int32{
		"":                   0,
		"hello":              99162322 % 50,
		"😀":                  1772899 % 50,
		"Hello World":        862545276 % 50, // its hash is negative
		"polygenelubricants": 0,              // its hash is the lowest int32
	} {
		if got := topic.PartitionOf(key); got != want {
			t.Errorf("%q is in partition %d, want %d", key, got, want)
		}
	}
}
