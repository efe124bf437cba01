//go:build linux

package chaos_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
)

// enoughTries is so many that chance cannot explain why none had an effect.
const enoughTries = 20

// tally counts what was tried, by its kind, and how often that was seen to have its effect.
type tally struct {
	mu    sync.Mutex
	kinds map[string]count
}

type count struct{ tried, effective int }

func (t *tally) add(kind string, effective bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.kinds == nil {
		t.kinds = map[string]count{}
	}
	c := t.kinds[kind]
	if c.tried++; effective {
		c.effective++
	}
	t.kinds[kind] = c
}

func (t *tally) counts() map[string]count {
	t.mu.Lock()
	defer t.mu.Unlock()
	return maps.Clone(t.kinds)
}

// check keeps a run from passing whose faults or clients have quietly stopped working.
func (t *tally) check() error {
	for kind, c := range t.counts() {
		if c.tried >= enoughTries && c.effective == 0 {
			return fmt.Errorf("%q was tried %d times, and never had an effect", kind, c.tried)
		}
	}
	return nil
}

func (t *tally) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%-28s %8s %12s", "", "tried", "took effect")
	counts := t.counts()
	for _, kind := range slices.Sorted(maps.Keys(counts)) {
		fmt.Fprintf(&text, "\n%-28s %8d %12d", kind, counts[kind].tried, counts[kind].effective)
	}
	return text.String()
}
