package servers

import (
	"context"
	"fmt"
	"strings"

	"github.com/klamm-io/klamm/bench/internal/child"
)

// Klamm is a klamm binary.
type Klamm struct {
	path, version string
}

// FindKlamm checks that path is the program.
func FindKlamm(ctx context.Context, path string) (*Klamm, error) {
	version, err := child.Output(ctx, path, "version")
	if err != nil {
		return nil, fmt.Errorf("%s does not run; 'make compare' and 'make profile' build theirs: %w", path, err)
	}
	if !strings.HasPrefix(version, "klamm ") {
		return nil, fmt.Errorf("%s is not Klamm: its version is %q", path, child.Tail(version))
	}
	return &Klamm{path, "Klamm " + strings.Fields(version)[1]}, nil
}

// Version names the build.
func (k *Klamm) Version() string { return k.version }

func (k *Klamm) prepare(_ context.Context, n *node) (line []string, ready string, err error) {
	return []string{k.path, "serve", n.file()}, " is ready.", nil
}
