package install_test

import (
	"debug/elf"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/test/internal/broker"
)

var machines = map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64}

// nameOf takes apart the name of an artefact.
func nameOf(path string) (version, arch string) {
	version, rest, _ := strings.Cut(strings.TrimPrefix(filepath.Base(path), "klamm-"), "-linux-")
	arch, _, _ = strings.Cut(rest, ".")
	return version, arch
}

func expectStatic(t *testing.T, arch, bin string, names ...string) {
	t.Helper()
	for _, name := range names {
		file, err := elf.Open(filepath.Join(bin, name))
		broker.Must(t, err)
		dynamic := slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP })
		if dynamic || file.Machine != machines[arch] {
			t.Errorf("%s for %s is for %v; dynamic: %v", name, arch, file.Machine, dynamic)
		}
		broker.Must(t, file.Close())
	}
}

func unpack(t *testing.T, tarball string) string {
	t.Helper()
	dir := t.TempDir()
	run(t, "tar", "-xf", tarball, "-C", dir)
	return filepath.Join(dir, strings.TrimSuffix(filepath.Base(tarball), ".tar.gz"))
}

func TestEveryArtefactHasItsChecksum(t *testing.T) {
	checked := broker.Command{Args: []string{"sha256sum", "--check", "SHA256SUMS"}, Dir: inCheckout(t, "dist")}.Run(t)
	for _, path := range artefacts(t, "klamm-*") {
		broker.Contains(t, checked, filepath.Base(path)+": OK")
	}
}

func TestTarball(t *testing.T) {
	tarball := artefact(t, ".tar.gz")
	tree := unpack(t, tarball)
	tryPrograms(t, filepath.Join(tree, "bin"))
	version, _ := nameOf(tarball)
	broker.Contains(t, strings.ReplaceAll(run(t, filepath.Join(tree, "bin/klamm"), "version"), "+", "-"), "klamm v"+version+" ")
	broker.Contains(t, readFile(t, tree, "deploy/systemd/klamm.service"), "ExecStart=")
	broker.Contains(t, readFile(t, tree, "THIRD-PARTY-LICENSES"), "github.com/cockroachdb/pebble", "The Go Authors")
}

func TestTarballsAreStaticAndForTheirArchitecture(t *testing.T) {
	for _, tarball := range artefacts(t, "*.tar.gz") {
		_, arch := nameOf(tarball)
		expectStatic(t, arch, filepath.Join(unpack(t, tarball), "bin"), programs(t)...)
	}
}
