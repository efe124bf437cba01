package tools_test

import (
	"fmt"
	"strings"

	"github.com/klamm-io/klamm/test/internal/broker"
	"github.com/klamm-io/klamm/test/internal/jvm"
)

func describeQuorum(r rig) {
	const tool = "metadata-quorum"
	for _, status := range []string{r.Ask(tool, "describe --status"), r.viaController(tool, "describe --status")} {
		r.equal("cluster", r.find(status, `ClusterId: +(\S+)`), r.clusterID())
		r.find(status, `LeaderId: +([123])\nLeaderEpoch: +[1-9]\d*\nHighWatermark: +[1-9]\d*\nMaxFollowerLag: +\d+\n`)
		for _, address := range r.Controllers {
			broker.Contains(r.T, status, `"endpoints": ["CONTROLLER://`+address+`"]`)
		}
	}
	const heading = "NodeId DirectoryId LogEndOffset Lag LastFetchTimestamp LastCaughtUpTimestamp Status"
	for flag, columns := range map[string]string{"": "* * * * 1* 1* ", "--human-readable": "* * * * * ms ago * ms ago "} {
		jvm.Table(r.T, r.Ask(tool, "describe --replication "+flag), heading, columns+"Leader", columns+"Follower", columns+"Follower")
	}
}

// fourthNode also has the steps that stop nodes, since only with a fourth can two brokers be down beside a quorum.
func fourthNode(r rig) {
	r.change("features", "upgrade --feature kraft.version=1", "kraft.version was upgraded to 1.")
	r.Controllers[4] = broker.FreeAddress(r.T)
	fourth := r.Add(4, clusterSettings("controller.quorum.bootstrap.servers="+r.Controllers[1])...)
	fourth.FormatFlags = []string{"--no-initial-controllers"}
	fourth.Start()
	broker.Await(r.T, "controller 4 to register", func() bool { return strings.Contains(r.controllers(), "\n4 ") })
	r.settle()
	changeVoters(r, r.file(strings.Join(fourth.Overrides, "\n")))

	r.create("on-3", "--replica-assignment 3")
	r.create("on-32", "--replica-assignment 3:2")
	r.create("on-321", "--replica-assignment 3:2:1")
	r.create("risky", "--replica-assignment 4:3 --config min.insync.replicas=1")
	r.fill("risky", 0, 2)
	broker.Contains(r.T, r.Refused("reassign-partitions", "--generate --broker-list 1,4"+topicsToMove(r, "risky")),
		"Not all brokers have rack information")
	_, proposed := r.generate("on-3", "--broker-list 4 --disable-rack-aware")
	r.equal("proposed", jsonLines[plan](r, proposed), "[{[{[4]}]}]")

	r.stop(3)
	troubledPartitions(r)
	uncleanElection(r)
	unregister(r)
}

func changeVoters(r rig, settings string) {
	const tool = "metadata-quorum"
	is := func(want string) {
		r.T.Helper()
		r.equal("node 4", r.find(r.Ask(tool, "describe --replication"), `(?m)^4 .*\s(\w+)\s*$`), want)
	}
	add := "--command-config " + settings + " add-controller"
	directory := r.find(r.Ask(tool, add+" --dry-run"), `DRY RUN of adding controller 4 with directory id (\S+)`)
	is("Observer")
	r.Shows(tool, add, fmt.Sprintf("Added controller 4 with directory id %s and endpoints: CONTROLLER://%s", directory, r.Controllers[4]))
	is("Follower")
	broker.Contains(r.T, r.Refused(tool, add), "DuplicateVoterException")

	remove := "remove-controller --controller-id 4 --controller-directory-id=" + directory
	r.Shows(tool, remove+" --dry-run", "DRY RUN of removing KRaft controller 4 with directory id "+directory)
	is("Follower")
	jvm.Table(r.T, r.viaController(tool, remove), "Removed KRaft controller 4 with directory id "+directory)
	r.until(tool, "describe --replication", `(?m)^4 .*Observer`)
	broker.Contains(r.T, r.Refused(tool, remove), "VoterNotFoundException")
}

// unregister needs node 4 stopped.
func unregister(r rig) {
	const list = "list-endpoints --include-fenced-brokers"
	r.equal("broker 4", r.find(r.cluster(list), `(?m)^4 .* (\w+) +broker`), "fenced")
	jvm.Table(r.T, r.Run("cluster", "unregister --id 4 --bootstrap-controller "+r.Controllers[1]), "Broker 4 is no longer registered.")
	jvm.Table(r.T, r.cluster("unregister-controller --id 4"), "Controller 4 is no longer registered.")
	r.settle()
	r.lacks(r.cluster(list), "\n4 ")
	r.lacks(r.controllers(), "\n4 ")
}

func (r rig) controllers() string {
	r.T.Helper()
	return r.Run("cluster", "list-endpoints --bootstrap-controller "+r.Controllers[1])
}
