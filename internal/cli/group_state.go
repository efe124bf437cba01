package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/cli/client"
	"github.com/klamm-io/klamm/internal/survey"
)

// readGroup fails with errNoGroup if there is none.
func readGroup(ctx context.Context, cluster *client.Client, name string) (group survey.Group, err error) {
	switch err := cluster.Ask(ctx, func(ctx context.Context) (err error) {
		group, err = survey.DescribeGroup(ctx, cluster.Client, name)
		return err
	}); {
	case errors.Is(err, kerr.GroupIDNotFound):
		return group, noGroup(name)
	case err != nil:
		return group, fmt.Errorf("describing group %q: %w", name, err)
	}
	return group, nil
}

// groupPositions has an entry only where the group has an offset. Only a share group's have their lags.
type groupPositions map[topicPartition]survey.Position

// readPositions needs only the group's name, and its type if it is a share group.
func readPositions(ctx context.Context, cluster *client.Client, group survey.Group) (groupPositions, error) {
	var progress survey.Progress
	if err := cluster.Ask(ctx, func(ctx context.Context) error {
		progress = survey.Positions(ctx, cluster.Client, group)[group.Name]
		return progress.Err
	}); err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return nil, fmt.Errorf("fetching the offsets of group %q: %w", group.Name, err)
	}
	return progress.Positions, nil
}

// offset is nil if there is none.
func (all groupPositions) offset(at topicPartition) *int64 {
	if position, found := all[at]; found {
		return &position.Offset
	}
	return nil
}

func (all groupPositions) partitions() (set kadm.TopicsSet) {
	for at := range all {
		set.Add(at.Topic, at.Partition)
	}
	return set
}
