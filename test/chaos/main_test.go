//go:build linux

// Package chaos_test runs a cluster of real processes and real clients, under faults or for long.
package chaos_test

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/klamm-io/klamm/test/internal/broker"
)

var (
	duration = flag.Duration("chaos.duration", 30*time.Second, "how long faults strike, or the soak lasts")
	seed     = flag.Uint64("chaos.seed", 0, "what the faults follow from; 0 picks one")
	devices  = flag.Bool("chaos.devices", true, "use ext4 on loop devices, which needs root, and not tmpfs, which cannot fail")
)

const (
	// enclosed marks the process that has namespaces of its own.
	enclosed = "KLAMM_CHAOS_ENCLOSED"
	// memoryLimit has the collector work harder as an hour's history comes near it.
	memoryLimit = 5 << 30
)

// program is this run's own copy of the binary, which a build for another run cannot replace between two starts of a node.
var program string

func TestMain(m *testing.M) {
	flag.Parse()
	log.SetFlags(0)
	binary, err := broker.Build() // first where modules can still be downloaded
	if err == nil && os.Getenv(enclosed) == "" {
		err = enclose()
	}
	if err == nil {
		err = mountScratch(filepath.Join(filepath.Dir(binary), "scratch"))
	}
	if err == nil {
		program = filepath.Join(os.TempDir(), "klamm")
		err = exec.Command("cp", binary, program).Run()
	}
	if err != nil {
		log.Fatal(err)
	}
	debug.SetMemoryLimit(memoryLimit)
	m.Run()
}

// enclose starts this program over in new namespaces. All that it mounts and wires ends with it, however it ends.
func enclose() error {
	unshare, err := exec.LookPath("unshare")
	if err != nil {
		return err
	}
	command := []string{unshare, "--mount", "--net"}
	if !*devices {
		command = append(command, "--map-root-user")
	} else if err := syscall.Access(loopControl, syscall.O_RDWR); err != nil || os.Geteuid() != 0 {
		return errors.New("failing disks need root and " + loopControl + "; make chaos-quick has all the other faults")
	}
	return syscall.Exec(unshare, slices.Concat(command, os.Args), append(os.Environ(), enclosed+"=1"))
}

// mountScratch gives t.TempDir a file system that goes with the namespace.
func mountScratch(dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, ""); err != nil {
		return fmt.Errorf("mounting a tmpfs on %s: %w", dir, err)
	}
	return os.Setenv("TMPDIR", dir)
}
