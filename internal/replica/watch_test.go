package replica

import (
	"testing"

	"pgregory.net/rapid"
)

func TestWatcherCollectsEveryChangeAndWakesOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		partitions := []*Partition{nil, {}, {}}
		watches := []*Watch{{}, {}, {}, {}}
		marked, armed, wakes, wantWakes := map[*Watch]bool{}, false, 0, 0
		watcher := &Watcher{Wake: func() { wakes++ }}
		t.Repeat(map[string]func(*rapid.T){
			"follow": func(t *rapid.T) {
				watcher.Follow(watches[rapid.IntRange(0, 3).Draw(t, "watch")], partitions[rapid.IntRange(0, 2).Draw(t, "to")])
			},
			"change": func(t *rapid.T) {
				partition := partitions[rapid.IntRange(1, 2).Draw(t, "partition")]
				for _, watch := range partition.watches {
					watch.mark()
				}
				for _, watch := range watches {
					if watch.Partition() != partition || marked[watch] {
						continue
					}
					if marked[watch] = true; armed {
						armed, wantWakes = false, wantWakes+1
					}
				}
			},
			"rest": func(*rapid.T) { watcher.Rest(); armed = false },
			"collect": func(t *rapid.T) {
				for _, watch := range watcher.Collect() {
					if !marked[watch] {
						t.Fatal("collected a watch that saw no change, or one twice")
					}
					delete(marked, watch)
				}
				if armed = true; len(marked) > 0 {
					t.Fatalf("%d changes were lost", len(marked))
				}
			},
			"": func(t *rapid.T) {
				if wakes != wantWakes {
					t.Fatalf("%d wakes, want %d", wakes, wantWakes)
				}
			},
		})
	})
}
