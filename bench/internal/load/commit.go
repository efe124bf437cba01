package load

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
)

// commitInterval is far shorter than a client's default of 5 s, so that a short phase holds many commits.
const commitInterval = 100 * time.Millisecond

// committer commits the offsets of one host's consumers. They assign their partitions themselves, and join no group.
type committer struct {
	*share
	admin *kadm.Client
}

// newCommitter commits once, so that finding the coordinators is not timed.
func newCommitter(ctx context.Context, s *share) (*committer, error) {
	client, err := newClient(Target{Bootstrap: []string{s.Live.Partitions[0].Leader}, TLS: s.secure})
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, client.Close)
	c := &committer{share: s, admin: kadm.NewClient(client)}
	return c, persist(ctx, s.Timeout, "finding the groups' coordinators", c.commit)
}

// run commits until the consumers have finished, and then once more.
func (c *committer) run(ctx context.Context, finished <-chan struct{}) error {
	ticker := time.NewTicker(commitInterval)
	defer ticker.Stop()
	for last := false; !last; {
		select {
		case <-ticker.C:
		case <-finished:
			last = true
		}
		if err := within(ctx, c.Timeout, "committing offsets", c.commit); err != nil {
			return err
		}
	}
	return nil
}

func (c *committer) commit(ctx context.Context) error {
	offsets := make([]kadm.Offsets, len(c.Groups))
	for _, each := range c.consumers {
		for slot, partition := range each.partitions {
			offsets[each.group].AddOffset(c.Live.Name, partition, each.positions[slot].Load(), -1)
		}
	}
	for i, group := range c.Groups {
		if err := c.admin.CommitAllOffsets(ctx, group, offsets[i]); err != nil {
			return fmt.Errorf("group %s: %w", group, err)
		}
	}
	return nil
}
