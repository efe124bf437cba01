package peer_test

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/uuid"
)

// FuzzAnswers covers what a controller answers. Whatever is read must be written again as it was understood.
func FuzzAnswers(f *testing.F) {
	topic := &meta.Topic{ID: uuid.UUID{1}, Name: "a", Partitions: []meta.Partition{{Leader: 1, Replicas: []int32{1}, ISR: []int32{1}}}}
	builder := meta.NewBuilder(&meta.Image{})
	if err := builder.Replay(meta.CreateTopic(topic)...); err != nil {
		f.Fatal(err)
	}
	for _, seed := range []any{
		peer.Update{Image: builder.Image()}, peer.Update{Entries: []peer.Entry{{Index: 3, Batch: []byte{5}}}},
		peer.Result{Topic: topic, ACLs: []meta.ACL{{}}, Token: &meta.Token{}}, peer.Result{Err: bytes.ErrTooLarge},
	} {
		encoded, err := json.Marshal(seed)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(encoded)
	}
	f.Fuzz(func(t *testing.T, encoded []byte) {
		if update, read := settles[peer.Update](t, encoded); read {
			_, _ = update.Delta(&meta.Image{}) // it may refuse the entries, but not panic
		}
		settles[peer.Result](t, encoded)
	})
}

func settles[Answer any](t *testing.T, encoded []byte) (first Answer, read bool) {
	var second Answer
	if json.Unmarshal(encoded, &first) != nil {
		return first, false
	}
	once, err := json.Marshal(first)
	if err == nil {
		err = json.Unmarshal(once, &second)
	}
	if twice, _ := json.Marshal(second); err != nil || !bytes.Equal(once, twice) {
		t.Fatalf("%s came back as %s, %v", once, twice, err)
	}
	return first, true
}
