package raft

import (
	"errors"
	"io/fs"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/klamm-io/klamm/internal/disk/memdisk"
	"github.com/klamm-io/klamm/internal/uuid"
)

// wantStuck checks that there is no leader for a long time, and that a node says why.
func (c *cluster) wantStuck(id int32, reason string) {
	c.t.Helper()
	time.Sleep(15 * time.Second)
	waiting := c.hosts[id].Status().Waiting
	if c.leader() != nil || !strings.Contains(waiting, reason) || !c.logged(reason) {
		c.t.Fatalf("there is a leader, or node %d waits for %q and not %q", id, waiting, reason)
	}
}

func (c *cluster) clusterID(id int32) string {
	c.t.Helper()
	c.await("a log", func() bool { return len(c.hosts[id].Status().Members) > 0 })
	return c.hosts[id].Status().ClusterID
}

func TestFoundingWaitsForAllAndAgreesOnAnID(t *testing.T) {
	for _, given := range []string{"", "given to one"} {
		inCluster(t, 1, []int32{1, 2, 3}, func(c *cluster) {
			c.hosts[3].ClusterID = given
			c.start(1, 2)
			c.wantStuck(1, "founding needs every voter, node 3 too")
			c.start(3)
			if took := c.commit(1); took > time.Second {
				c.t.Errorf("founding took %v", took)
			}
			id := c.clusterID(1)
			if id == "" || given != "" && id != given || c.clusterID(2) != id || c.clusterID(3) != id {
				c.t.Fatalf("%q, %q and %q", id, c.clusterID(2), c.clusterID(3))
			}
			c.crash(2, unplugged)
			options := c.hosts[2].options()
			options.ClusterID = "another"
			_, err := Open(options)
			wantError(c.t, err, `but this node to cluster "another"`)
		})
	}
}

func TestFoundersThatDisagreeSayWhy(t *testing.T) {
	for reason, disagree := range map[string]func(*cluster){
		"node 2 has the cluster id b, and node 3 has c": func(c *cluster) {
			c.hosts[2].ClusterID, c.hosts[3].ClusterID = "b", "c"
		},
		"node 3 at host3:9093 belongs to cluster c, and node 1 to cluster a": func(c *cluster) {
			c.hosts[1].ClusterID, c.hosts[3].ClusterID = "a", "c"
		},
		"node 3 lists the voters [1 3], and this node [1 2 3]": func(c *cluster) { c.hosts[3].Voters = listed(1, 3) },
		"host3:9093 is listed as node 3, but is node 4":        func(c *cluster) { c.hosts[3].NodeID = 4 },
	} {
		inCluster(t, 1, []int32{1, 2, 3}, func(c *cluster) {
			disagree(c)
			c.start(1, 2, 3)
			c.wantStuck(1, reason)
		})
	}
}

func TestFoundingSurvivesACrashAtEveryOperation(t *testing.T) {
	for _, left := range []func(*memdisk.Disk) *memdisk.Disk{killed, unplugged, wiped} {
		for _, victim := range []int32{1, 2} {
			for n, reached := int64(1), true; reached; n++ {
				inCluster(t, uint64(n), []int32{1, 2, 3}, func(c *cluster) {
					c.start(1, 2, 3)
					var count atomic.Int64
					release := make(chan struct{})
					c.hosts[victim].disk.Intercept(func(memdisk.Op) error {
						if count.Add(1) >= n {
							<-release
						}
						return nil
					})
					c.await("the operation", func() bool {
						reached = count.Load() >= n
						return reached || c.leader() != nil
					})
					c.crash(victim, left)
					close(release)
					c.start(victim)
					c.commit(1)
					c.converge(1, 2, 3)
				})
			}
		}
	}
}

func TestNothingIsDecidedUntilEveryFounderHasTheLog(t *testing.T) {
	inCluster(t, 1, []int32{1, 2, 3}, func(c *cluster) {
		c.start(1, 2, 3)
		release := hang(c.hosts[3])
		time.Sleep(10 * time.Second)
		if waiting := c.hosts[1].Status().Waiting; c.leader() != nil || !strings.Contains(waiting, "once node 3") {
			c.t.Errorf("there is a leader, or it waits for %q", waiting)
		}
		release()
		c.commit(1)
	})
}

func TestInitialControllers(t *testing.T) {
	inCluster(t, 1, nil, func(c *cluster) {
		founders := listed(1, 2, 3)
		for i := range founders {
			founders[i].DirectoryID = uuid.New()
		}
		for _, founder := range founders {
			must(c.t, Format(c.add(founder.NodeID, Options{Mode: JoinOnly, ClusterID: "a"}).options(), founders))
		}
		c.start(1, 2, 3)
		c.commit(3)

		before := c.hosts[1].Status().Self
		c.crash(1, wiped)
		must(c.t, Format(c.hosts[1].options(), founders))
		c.start(1)
		c.converge(1, 2, 3)
		after := c.hosts[1].Status().Self
		if after.RaftID == before.RaftID || after.DirectoryID != founders[0].DirectoryID {
			c.t.Fatalf("%+v, formatted again, is %+v", before, after)
		}
	})
}

func TestFormatRefusals(t *testing.T) {
	options := Options{Files: memdisk.New(), Dir: testDir, NodeID: 1, DirectoryID: uuid.New()}
	for want, founders := range map[string][]Member{
		"do not include this node, 1": listed(2, 3),
		"node 2 is listed twice":      listed(1, 2, 2),
		"controller 2 has no address": append(listed(1), Member{NodeID: 2}),
		"is listed with directory":    {{NodeID: 1, DirectoryID: uuid.New()}},
		"over the limit of 64":        make([]Member, maxMembers+1),
	} {
		wantError(t, Format(options, founders), want)
	}
	must(t, Format(options, nil))
	if err := Format(options, listed(1)); !errors.Is(err, fs.ErrExist) {
		t.Fatalf("formatting twice: %v", err)
	}
}
