package sim

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/disk/memdisk"
)

const (
	clientPort, controllerPort = ":9092", ":9093"

	voters            = 3
	replicationFactor = 3
	topic             = "events"
	partitions        = 2
)

// layout is the shape of a cluster and its topic.
type layout struct {
	// Nodes are numbered from 1, brokers first. The voters are the first three, or three more if they are separate.
	brokerCount int
	separate    bool
	logDirs     []string
	latency     time.Duration
	// synced is flush.messages=1, under which a power cut loses nothing.
	synced bool
	// leastISR is the lowest that min.insync.replicas is set to. With 1, no fault may take data from a disk.
	leastISR  int
	overrides []string
}

func chooseLayout(random *rand.Rand) layout {
	return layout{
		brokerCount: pick(random, 3, 3, 4),
		separate:    random.IntN(3) == 0,
		logDirs:     []string{"/a", "/b"}[:pick(random, 1, 1, 2)],
		latency:     pick(random, 0, time.Millisecond, 5*time.Millisecond, 30*time.Millisecond),
		synced:      random.IntN(3) == 0,
		leastISR:    pick(random, 1, 2, 2, 2, 2, 2),
		overrides: []string{
			fmt.Sprint("log.roll.ms=", pick(random, 1000, 5000, 600_000)),
			fmt.Sprint("log.flush.offset.checkpoint.interval.ms=", pick(random, 1000, 5000, 60_000)),
			fmt.Sprint("metadata.log.max.record.bytes.between.snapshots=", pick(random, 500, 5000, 20<<20)),
			fmt.Sprint("leader.imbalance.check.interval.seconds=", pick(random, 5, 300)),
			fmt.Sprint("klamm.replica.stall.ms=", pick(random, 1000, 1000, 5000)),
			fmt.Sprint("klamm.fast.failover.enable=", random.IntN(10) > 0),
		},
	}
}

func (l layout) describe() string {
	return fmt.Sprintf("%d brokers, separate controllers %v, log directories %v, latency up to %v, synced %v, %s",
		l.brokerCount, l.separate, l.logDirs, l.latency, l.synced, strings.Join(l.overrides, ", "))
}

func hostOf(id int) string { return fmt.Sprint("10.0.0.", id) }

// build makes the machines and switches them on.
func (w *world) build() error {
	nodes, firstVoter := w.brokerCount, 1
	if w.separate {
		nodes, firstVoter = nodes+voters, nodes+1
	}
	for id := 1; id <= nodes; id++ {
		settings, err := config.Load(config.Input{Overrides: w.properties(id, firstVoter)})
		if err != nil {
			return err
		}
		w.machines = append(w.machines, &machine{
			world: w, id: int32(id), host: hostOf(id), settings: settings,
			disk: memdisk.New(), outages: 1, traps: map[*trap]struct{}{},
		})
	}
	w.brokers = w.machines[:w.brokerCount]
	for _, m := range w.machines {
		m.resume()
	}
	return nil
}

func (l layout) properties(id, firstVoter int) []string {
	var quorum, roles, listeners []string
	if id <= l.brokerCount {
		roles, listeners = append(roles, "broker"), append(listeners, "PLAINTEXT://"+hostOf(id)+clientPort)
	}
	for voter := firstVoter; voter < firstVoter+voters; voter++ {
		if quorum = append(quorum, fmt.Sprint(voter, "@", hostOf(voter), controllerPort)); voter == id {
			roles, listeners = append(roles, "controller"), append(listeners, "CONTROLLER://"+hostOf(id)+controllerPort)
		}
	}
	return append([]string{
		fmt.Sprint("node.id=", id),
		"process.roles=" + strings.Join(roles, ","),
		"listeners=" + strings.Join(listeners, ","),
		"controller.listener.names=CONTROLLER",
		"controller.quorum.voters=" + strings.Join(quorum, ","),
		"log.dirs=" + strings.Join(l.logDirs, ","),
		"klamm.http.listener=",
		"auto.create.topics.enable=false",
	}, l.overrides...)
}
