package batch

import (
	"testing"
	"testing/synctest"
)

func TestOnlyAFewWorkspacesAreHugeAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		validator, grown := NewValidator(4*keptBufferBytes), make(chan *workspace, maxHugeCalls+1)
		for range cap(grown) {
			go func() {
				w := validator.workspaces.Get().(*workspace)
				w.grow(keptBufferBytes + 1)
				w.grow(keptBufferBytes + 2)
				grown <- w
			}()
		}
		if synctest.Wait(); len(grown) != maxHugeCalls {
			t.Fatalf("%d have grown", len(grown))
		}
		(<-grown).shrink()
		if synctest.Wait(); len(grown) != maxHugeCalls {
			t.Fatal("a buffer that is dropped does not let the next one grow")
		}
	})
}
