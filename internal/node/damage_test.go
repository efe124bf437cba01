package node_test

import (
	"os"
	"path/filepath"
	"testing"
)

func TestADamagedReplicaIsSetAsideAndCopiedAgain(t *testing.T) {
	c := startCluster(t, 3, "min.insync.replicas=2")
	c.fill()
	c.Stop(1)
	segments := filepath.Join(c.Dir(1), "orders-0", "*.log")
	names, err := filepath.Glob(segments)
	must(t, err)
	whole, err := os.ReadFile(names[0])
	must(t, err)
	must(t, os.Truncate(names[0], 10))
	must(t, os.Remove(filepath.Join(c.Dir(1), "clean-stop"))) // so that the start reads the files

	c.Restart(1) // which waits until it is in sync
	if kept, _ := filepath.Glob(filepath.Join(c.Dir(1), "*.stray", "*.log")); len(kept) != 1 {
		t.Errorf("the files set aside are %v", kept)
	}
	if copied, err := os.ReadFile(names[0]); err != nil || string(copied) != string(whole) {
		t.Errorf("the segment has %d bytes of %d: %v", len(copied), len(whole), err)
	}
}
