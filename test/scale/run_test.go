// Package scale_test measures real brokers at the sizes that docs/scale.md names, and at a tenth of them.
package scale_test

import (
	"cmp"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/klamm-io/klamm/test/internal/broker"
)

const (
	openFiles = 20_000
	// A long watch of idle brokers takes in a round of the housekeeping of all logs.
	shortWatch, longWatch = 10 * time.Second, 30 * time.Second
)

var divisor = flag.Int("scale.divisor", 1, "divides every size, for a quicker look; targets are then not judged")

// dataDir is deleted only after the last case, since a file system is slow to reuse inodes that have just been freed.
var dataDir string

func TestMain(m *testing.M) {
	var err error
	if dataDir, err = os.MkdirTemp("", "klamm-scale-"); err != nil {
		log.Fatal(err)
	}
	m.Run()
	logDirs, _ := filepath.Glob(filepath.Join(dataDir, "*", "*")) // the pattern is sound
	var deleting errgroup.Group
	deleting.SetLimit(clients)
	for _, path := range logDirs {
		deleting.Go(func() error { return os.RemoveAll(path) })
	}
	if err := cmp.Or(deleting.Wait(), os.RemoveAll(dataDir)); err != nil {
		log.Fatal(err)
	}
}

// A run is one case at one size.
type run struct {
	*testing.B
	size    int
	nodes   []*broker.Node
	http    map[*broker.Node]string
	started []*broker.Process // every start of the nodes
	steps   []step
}

// A step is what one part of a run took. CPU time is that of all brokers, and the rest that of the largest.
type step struct {
	name string
	wall time.Duration
	broker.Usage
	targets []target
}

type target struct {
	text string
	met  func(step) bool
}

func within(limit time.Duration) target {
	return target{fmt.Sprintf("Within %v", limit), func(s step) bool { return s.wall <= limit }}
}

var (
	underOneGiB      = target{"Under 1 GiB", func(s step) bool { return s.ResidentMiB < 1024 }}
	underFivePercent = target{"Under 5% of a core", func(s step) bool { return s.CPU < s.wall/20 }}
)

// compare runs a case at a tenth and in full, once each whatever b.N is, and prints the table. The title takes the size.
func compare(b *testing.B, title string, size int, script func(*run)) {
	broker.Binary(b)
	size /= *divisor
	tenth, full := &run{size: size / 10}, &run{size: size}
	for i, r := range []*run{tenth, full} {
		b.Run([]string{"tenth", "full"}[i], func(b *testing.B) {
			r.B, r.http, r.nodes, r.started, r.steps = b, map[*broker.Node]string{}, nil, nil, nil
			script(r)
		})
	}
	printTable(fmt.Sprintf(title, size), tenth.steps, full.steps)
}

// adopt has nodes measured. They have not been started.
func (r *run) adopt(nodes ...*broker.Node) {
	for _, node := range nodes {
		r.nodes, r.http[node] = append(r.nodes, node), broker.FreeAddress(r)
		dir, err := os.MkdirTemp(dataDir, "")
		broker.Must(r, err)
		node.Overrides = append(node.Overrides, "log.dirs="+dir, "klamm.http.listener="+r.http[node])
		node.Wrapper = []string{"sh", "-c", fmt.Sprintf(`ulimit -n %d && exec "$@"`, openFiles), "sh"}
	}
}

func (r *run) startNode(overrides ...string) *broker.Node {
	node := broker.OurBroker.New(r, overrides...)
	r.adopt(node)
	node.Start()
	return node
}

func (r *run) measure(name string, act func(), targets ...target) {
	saveProfiles := r.profile()
	before, began := r.usage(), time.Now()
	act()
	s := step{name, time.Since(began), r.usage(), targets}
	s.CPU -= before.CPU
	r.steps = append(r.steps, s)
	saveProfiles()
	if testing.Verbose() {
		fmt.Fprintf(os.Stderr, "%s: %v, %+v\n", name, s.wall.Round(time.Millisecond), s.Usage)
	}
}

func (r *run) usage() (all broker.Usage) {
	for _, node := range r.nodes {
		if node.Process != nil && !slices.Contains(r.started, node.Process) {
			r.started = append(r.started, node.Process)
		}
	}
	for _, process := range r.started {
		one := process.Usage()
		all = broker.Usage{
			CPU: all.CPU + one.CPU, ResidentMiB: max(all.ResidentMiB, one.ResidentMiB), PeakMiB: max(all.PeakMiB, one.PeakMiB),
			Descriptors: max(all.Descriptors, one.Descriptors),
		}
	}
	return all
}

func (r *run) idle(name string, watch time.Duration, targets ...target) {
	r.measure(name, func() { time.Sleep(watch) }, targets...)
}

// get returns what a node's HTTP listener has at a path.
func (r *run) get(node *broker.Node, path string) string {
	response, err := http.Get("http://" + r.http[node] + path)
	broker.Must(r, err)
	var body strings.Builder
	_, err = io.Copy(&body, response.Body)
	broker.Must(r, cmp.Or(err, response.Body.Close()))
	if response.StatusCode != http.StatusOK {
		r.Fatalf("%s answers %s:\n%s", path, response.Status, body.String())
	}
	return body.String()
}

// operate does what operators do all day. The metrics must have so many series of one name.
func (r *run) operate(node *broker.Node, metric string, series int, pages ...string) {
	r.measure("Scrape `/metrics`", func() {
		if found := strings.Count(r.get(node, "/metrics"), "\n"+metric+"{"); found != series {
			r.Fatalf("%s has %d series; want %d", metric, found, series)
		}
	})
	r.measure("Open the console's pages: overview, "+strings.Join(pages, ", "), func() {
		for _, page := range append(pages, "") {
			r.get(node, "/console/"+page)
		}
	})
	r.measure("`klamm cluster health`", func() {
		// It may well warn, of a disk that is nearly full.
		health := broker.Klamm(r, node.Address, "cluster", "health").Start(r)
		if code := health.Wait(); code != 0 && code != 3 || strings.Contains(health.Stdout(), "could not be checked") {
			r.Fatalf("health exited with %d:\n%s", code, health.Stdout())
		}
	})
}
