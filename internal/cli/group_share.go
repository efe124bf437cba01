package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/cli/client"
	"github.com/klamm-io/klamm/internal/survey"
)

// checkShareGroup refuses an id that a group of another kind has.
func checkShareGroup(ctx context.Context, cluster *client.Client, name string) error {
	if state, err := readGroup(ctx, cluster, name); err == nil && state.Type != survey.Share {
		return fmt.Errorf("group %q is a %s group, not a share group; choose another name", name, state.Type)
	}
	return nil // joining tells of any other trouble
}

func moveShareGroup(ctx context.Context, admin *kadm.Client, group string, offsets kadm.Offsets) error {
	responses, err := admin.AlterShareGroupOffsets(ctx, group, offsets)
	for _, partitions := range responses {
		err = cmp.Or(err, cmp.Or(slices.Collect(maps.Values(partitions))...))
	}
	return err
}

// deleteShareOffsets takes whole topics, as the protocol does.
func deleteShareOffsets(ctx context.Context, cluster *client.Client, group string, partitions kadm.TopicsSet) error {
	for topic, chosen := range partitions {
		if count, err := cluster.Partitions(ctx, topic, 0); err != nil || len(chosen) < count {
			return cmp.Or(err, fmt.Errorf("a share group forgets whole topics only; name %q without partitions", topic))
		}
	}
	responses, err := cluster.Admin.DeleteShareGroupOffsets(ctx, group, partitions.Topics()...)
	for topic, refused := range responses {
		if refused != nil && !errors.Is(refused, kerr.UnknownTopicOrPartition) { // which says that it had no offsets
			err = cmp.Or(err, refusal(topic, refused, ""))
		}
	}
	return err
}
