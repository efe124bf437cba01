package health

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/phrase"
	"github.com/klamm-io/klamm/internal/survey"
)

const (
	groupsPerQuestion = 500
	// maxReads bounds the fetches of one check.
	maxReads = 100
)

// A backlog is the offsets of a partition that a group has not committed. Those before recent are older than allowed.
type backlog struct {
	survey.Partition
	first, recent, end int64
}

// overdue is negative if a recent record has been read already. Timestamps need not rise, so the rest may still be old.
func (b backlog) overdue() int64 { return b.recent - b.first }

// A laggard is a group with its backlogs, the most overdue first.
type laggard struct {
	kmsg.ListGroupsResponseGroup
	backlogs []backlog
}

func (c *checkup) checkGroups(ctx context.Context) (findings []Finding, _ error) {
	laggards, err := c.findLaggards(ctx)
	reads := 0
	for _, group := range laggards {
		for _, b := range group.backlogs {
			// Offsets alone mislead: a transaction's marker takes one, and a consumer need not commit past it.
			age, known := time.Duration(0), false
			if reads++; reads <= maxReads {
				age, known = c.ageOfFirstRecord(ctx, b)
			}
			if known && age > c.maxLag || !known && b.overdue() > 1 {
				findings = append(findings, c.stalled(group, b, age))
				break
			}
		}
	}
	return findings, err
}

// findLaggards returns what it could learn, with any error.
func (c *checkup) findLaggards(ctx context.Context) ([]laggard, error) {
	groups, noGroups := c.listGroups(ctx)
	committed, noOffsets := c.committedOffsets(ctx, groups)
	read, unread := map[survey.Partition]bool{}, map[survey.Partition]bool{}
	for _, offsets := range committed {
		for at := range offsets {
			read[at] = true
		}
	}
	cutoff := time.Now().Add(-c.maxLag).UnixMilli()
	ends, noEnds := c.listOffsets(ctx, read, survey.End)
	for _, offsets := range committed {
		for at, offset := range offsets {
			unread[at] = unread[at] || offset < ends[at]
		}
	}
	starts, noStarts := c.listOffsets(ctx, unread, survey.Start)
	recents, noRecents := c.listOffsets(ctx, unread, max(cutoff, 0))

	var laggards []laggard
	for name, offsets := range committed {
		group := laggard{ListGroupsResponseGroup: groups[name]}
		for at, offset := range offsets {
			b := backlog{at, max(offset, starts[at]), recents[at], ends[at]}
			if b.recent < 0 { // no record is that new
				b.recent = b.end
			}
			if b.first < b.end && b.overdue() != 0 {
				group.backlogs = append(group.backlogs, b)
			}
		}
		if len(group.backlogs) > 0 {
			slices.SortFunc(group.backlogs, byOverdue)
			laggards = append(laggards, group)
		}
	}
	slices.SortFunc(laggards, func(a, b laggard) int {
		return cmp.Or(byOverdue(a.backlogs[0], b.backlogs[0]), strings.Compare(a.Group, b.Group))
	})
	return laggards, survey.Gravest(noGroups, noOffsets, noEnds, noStarts, noRecents)
}

func byOverdue(a, b backlog) int {
	return cmp.Or(cmp.Compare(b.overdue(), a.overdue()), strings.Compare(a.Topic, b.Topic),
		cmp.Compare(a.Partition.Partition, b.Partition.Partition))
}

func (c *checkup) listGroups(ctx context.Context) (map[string]kmsg.ListGroupsResponseGroup, error) {
	answers, err := askEach(ctx, c, c.running,
		func(ctx context.Context, _ int32, broker kmsg.Requestor) ([]kmsg.ListGroupsResponseGroup, error) {
			response, err := kmsg.NewPtrListGroupsRequest().RequestWith(ctx, broker)
			if err != nil {
				return nil, err
			}
			return response.Groups, kerr.ErrorForCode(response.ErrorCode)
		})
	groups := map[string]kmsg.ListGroupsResponseGroup{}
	for _, listed := range answers {
		for _, group := range listed {
			groups[group.Group] = group
		}
	}
	return groups, err
}

// committedOffsets gives for a share group its first unfinished record.
func (c *checkup) committedOffsets(
	ctx context.Context, listed map[string]kmsg.ListGroupsResponseGroup,
) (_ map[string]map[survey.Partition]int64, err error) {
	var groups []survey.Group
	for name, group := range listed {
		groups = append(groups, survey.Group{Name: name, Type: strings.ToLower(group.GroupType)})
	}
	committed := map[string]map[survey.Partition]int64{}
	for asked := range slices.Chunk(groups, groupsPerQuestion) {
		for name, progress := range survey.Positions(ctx, c.client, asked...) {
			if !errors.Is(progress.Err, kerr.GroupIDNotFound) {
				err = survey.Gravest(err, progress.Err)
			}
			committed[name] = map[survey.Partition]int64{}
			for at, position := range progress.Positions {
				committed[name][at] = position.Offset
			}
		}
	}
	return committed, err
}

// stalled takes an age of 0 for one that is not known.
func (c *checkup) stalled(group laggard, b backlog, age time.Duration) Finding {
	behind := "over " + c.maxLag.String()
	if age > 0 {
		behind = age.Round(time.Second).String()
	}
	name := argument(group.Group, "GROUP")
	f := Finding{Severity: Warning, Kind: "group-behind", Cause: fmt.Sprintf("Group %q is %s and %s behind on %s",
		group.Group, behind, phrase.Counted(b.end-b.first, "offset"), b.Name())}
	switch group.GroupState {
	case "Empty":
		f.Cause += ", and has no members."
		f.Remedy = fmt.Sprintf(`Start its consumers. If it is no longer used, run "klamm group delete %s".`, name)
	case "Stable":
		f.Cause += ", although it has members."
		f.Remedy = fmt.Sprintf(`"klamm group describe %s" shows the member that owns the partition. Restart that one if `+
			"it is stuck, or add consumers if it is too slow. "+
			`If the group no longer reads the topic, run "klamm group delete %[1]s --topic %s".`, name, argument(b.Topic, "TOPIC"))
	default:
		f.Cause += ", and is rebalancing."
		f.Remedy = fmt.Sprintf(`Look in "klamm group describe %s" for members that come and go, or that take longer than `+
			"max.poll.interval.ms between polls.", name)
	}
	return f
}
