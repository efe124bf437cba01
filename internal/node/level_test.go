package node_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/node/nodetest"
)

func TestTheFirstReleaseCanOpenDirectoriesOnlyUntilTheLevelIsRaised(t *testing.T) {
	dirs := []string{t.TempDir(), t.TempDir()}
	openAsFirstRelease := func(dir string) error {
		return disk.Document{Kind: "directory", Version: 1}.Load(disk.OS{}, filepath.Join(dir, "klamm.meta"), new(any))
	}
	settings := load(t, nil, "klamm.first.version=1", "log.dirs="+strings.Join(dirs, ","))
	running, err := startWith(t, settings, disk.OS{}, t.Output())
	must(t, err)
	must(t, errors.Join(openAsFirstRelease(dirs[0]), openAsFirstRelease(dirs[1])))

	c, raise := connect(t, running), kmsg.NewPtrUpdateFeaturesRequest()
	raise.FeatureUpdates = []kmsg.UpdateFeaturesRequestFeatureUpdate{
		{Feature: "klamm.version", MaxVersionLevel: 2, UpgradeType: 1},
	}
	reply, err := raise.RequestWith(c.ctx, c.raw)
	must(t, err)
	must(t, kerr.ErrorForCode(reply.ErrorCode))
	for _, dir := range dirs {
		nodetest.Eventually(t, func() error {
			if openAsFirstRelease(dir) == nil {
				return errors.New("the first release would still open " + dir)
			}
			return nil
		})
		marked, err := os.ReadFile(filepath.Join(dir, "klamm.meta"))
		must(t, err)
		contains(t, string(marked), "klamm directory v2 ", `"level":2`)
	}
}
