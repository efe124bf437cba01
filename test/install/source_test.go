package install_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/test/internal/broker"
)

const module = "github.com/klamm-io/klamm"

// clone has what is committed, on a branch even if the checkout is on none.
func clone(t *testing.T) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "klamm")
	run(t, "git", "clone", "--quiet", inCheckout(t, "."), path)
	run(t, "git", "-C", path, "checkout", "--quiet", "-B", "main")
	return path
}

// compile has no deadline but the suite's. With -trimpath it finds the packages that `make dist` has compiled.
func compile(t *testing.T, dir string, env []string, args ...string) {
	t.Helper()
	command := exec.CommandContext(t.Context(), args[0], args[1:]...)
	flags := strings.TrimSpace(run(t, "go", "env", "GOFLAGS")) + " -trimpath -modcacherw"
	command.Dir, command.Env = dir, append(append(os.Environ(), "GOFLAGS="+flags), env...)
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", command, err, output)
	}
}

func TestMakeInstall(t *testing.T) {
	stage := filepath.Join(t.TempDir(), "with space")
	compile(t, clone(t), nil, "make", "install", "PGO=off", "PREFIX=/opt/klamm", "DESTDIR="+stage)
	tryPrograms(t, filepath.Join(stage, "opt/klamm/bin"))
}

func TestGoInstallInAClone(t *testing.T) {
	bin := t.TempDir()
	compile(t, clone(t), []string{"GOBIN=" + bin}, "go", "install", "./cmd/...")
	tryPrograms(t, bin)
}

// The module goes into a cache of its own, and the machine's cache is the proxy for all that it depends on.
func TestGoInstallOfTheModule(t *testing.T) {
	bin, origin := t.TempDir(), clone(t)
	cache := strings.TrimSpace(run(t, "go", "env", "GOMODCACHE"))
	compile(t, t.TempDir(), []string{
		"GOBIN=" + bin, "GOMODCACHE=" + t.TempDir(), "GOPRIVATE=" + module, "GOSUMDB=off",
		"GOPROXY=file://" + filepath.Join(cache, "cache", "download"), "GIT_ALLOW_PROTOCOL=file",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://" + origin + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
	}, "go", "install", module+"/cmd/...@main")
	tryPrograms(t, bin)

	version, _, _ := strings.Cut(run(t, "git", "-C", origin, "tag", "--points-at", "HEAD", "--list", "v*"), "\n")
	if version == "" {
		version = run(t, "git", "-C", origin, "rev-parse", "HEAD")[:12]
	}
	broker.Contains(t, run(t, filepath.Join(bin, "klamm"), "version"), version)
}
