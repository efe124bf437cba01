// Package broker builds the klamm program and runs it as real processes, which end with their test.
package broker

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

// Binary returns the path of the program, built from the sources around this module.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := Build()
	Must(t, err)
	return path
}

// Build is Binary for a TestMain. Each suite is one folder below this module's root, and gets a copy of its own since
// suites may run at once.
var Build = sync.OnceValues(func() (string, error) {
	suite, err := os.Getwd()
	if err != nil {
		return "", err
	}
	root := filepath.Join(suite, "..", "..")
	path := filepath.Join(root, ".cache", filepath.Base(suite), "klamm")
	command := exec.Command("go", "build", "-o", path, "./cmd/klamm")
	command.Dir, command.Env = root, append(os.Environ(), "CGO_ENABLED=0")
	if output, err := command.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building klamm: %w\n%s", err, output)
	}
	return path, nil
})
