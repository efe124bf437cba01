package node_test

import (
	"errors"
	"fmt"
	"os"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/node/nodetest"
)

func TestTheFirstReleasesDataStaysAtLevel1UntilRaised(t *testing.T) {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS(storedDir)))
	c := connect(t, nodetest.Start(t, append([]string{"log.dirs=" + dir}, keepForever...)...))
	must(t, c.FindGroupCoordinators(c.ctx, "g").Error())
	early := c.FindTxnCoordinators(c.ctx, "t")["t"]
	if !errors.Is(early.Err, kerr.UnsupportedVersion) {
		t.Fatalf("a transaction at level 1: %v", early.Err)
	}
	contains(t, early.ErrMessage, meta.RaiseCommand)

	raise := kmsg.NewPtrUpdateFeaturesRequest()
	raise.FeatureUpdates = []kmsg.UpdateFeaturesRequestFeatureUpdate{
		{Feature: meta.Feature, MaxVersionLevel: meta.LevelCoordinators, UpgradeType: 1},
	}
	raised, err := raise.RequestWith(c.ctx, c.raw)
	must(t, err)
	must(t, kerr.ErrorForCode(raised.ErrorCode))
	must(t, c.FindTxnCoordinators(c.ctx, "t").Error())
}

func TestTheOffsetsTopicGainsAReplicaWhenABrokerReturns(t *testing.T) {
	c := startCluster(t, 3, "offsets.topic.num.partitions=3")
	c.Stop(3)
	admin := kadm.NewClient(c.client(c.Node(1).Listeners()[0].Bound))
	awaitReplicas := func(want int) {
		nodetest.Eventually(t, func() error {
			leaders := map[int32]bool{}
			topics, err := admin.ListTopicsWithInternal(t.Context())
			for _, p := range topics[meta.OffsetsTopic].Partitions {
				if len(p.Replicas) == want && len(p.ISR) == want {
					leaders[p.Leader] = true
				}
			}
			if err == nil && len(leaders) != want {
				err = fmt.Errorf("the topic is %+v", topics[meta.OffsetsTopic])
			}
			return err
		})
	}
	nodetest.Eventually(t, func() error { return admin.FindGroupCoordinators(t.Context(), "g").Error() })
	awaitReplicas(2)
	c.Restart(3)
	awaitReplicas(3)
}
