package upgrade_test

import (
	"cmp"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/test/internal/broker"
)

// lastOfLevelThree is the last release that lacks klamm.version 4.
const lastOfLevelThree = "a64572fb2cbc6aa85412e4bcd197a2688b57315b"

var (
	from        = flag.String("upgrade.from", "", "the commit to upgrade from, by default the last release of level 3")
	readyBinary = flag.String("upgrade.binary", "", "an earlier release's program, in place of a build of that commit")
)

// earlierBinary builds a commit once, and keeps the program beside this release's.
func earlierBinary(t *testing.T) string {
	if *readyBinary != "" {
		return *readyBinary
	}
	commit := findCommit(t, cmp.Or(*from, lastOfLevelThree))
	path := filepath.Join(filepath.Dir(broker.Binary(t)), "klamm-"+commit)
	if _, err := os.Stat(path); err == nil {
		return path
	}
	source := t.TempDir()
	archive := filepath.Join(source, "source.tar")
	for _, step := range [][]string{
		{"git", "-C", "../..", "archive", "--output", archive, commit},
		{"tar", "-C", source, "-xf", archive},
		{"go", "build", "-C", source, "-buildvcs=false", "-o", path, "./cmd/klamm"},
	} {
		// A build can outlast broker.Patience.
		if output, err := exec.CommandContext(t.Context(), step[0], step[1:]...).CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", strings.Join(step, " "), err, output)
		}
	}
	return path
}

func findCommit(t *testing.T, name string) string {
	ask := func(args ...string) string {
		output, _ := exec.Command("git", append([]string{"rev-parse"}, args...)...).Output() // a failure prints nothing
		return strings.TrimSpace(string(output))
	}
	commit := ask("--verify", "--quiet", "--end-of-options", name+"^{commit}")
	if commit == "" {
		remedy := map[string]string{
			"true":  "This clone is shallow: run 'git fetch --unshallow'",
			"false": "Fetch it, or name another with FROM=",
		}[ask("--is-shallow-repository")]
		t.Fatalf("git has no commit %q to upgrade from. %s, or give a built program with FROM_BINARY=.",
			name, cmp.Or(remedy, "Install git and work in a clone"))
	}
	return commit
}
