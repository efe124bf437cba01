package install_test

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/klamm-io/klamm/test/internal/broker"
)

type service struct {
	Hostname       string
	Ports, Volumes []string
	Environment    map[string]string
	Healthcheck    struct{ Test []string }
}

// up is `docker compose up --wait`. It returns the containers in the order of their names.
func up(t *testing.T, file string) (containers []*container) {
	t.Helper()
	var project struct{ Services map[string]service }
	broker.Must(t, yaml.Unmarshal([]byte(readFile(t, inCheckout(t, "deploy/compose"), file)), &project))
	e := startEngine(t)
	for _, name := range slices.Sorted(maps.Keys(project.Services)) {
		s := project.Services[name]
		c := e.create(s.Hostname, broker.Pairs(s.Environment)...)
		for _, port := range s.Ports {
			last := strings.LastIndex(port, ":")
			c.publish(port[:last], port[last+1:])
		}
		clear(c.mounts) // the data must be on a volume that has a name
		for _, volume := range s.Volumes {
			_, path, _ := strings.Cut(volume, ":")
			c.mount(path)
		}
		containers = append(containers, c)
	}
	for _, c := range containers {
		c.start()
	}
	for _, c := range containers {
		c.process.AwaitOutput(readyLine)
		check := project.Services[c.name].Healthcheck.Test[1:]
		broker.Await(t, c.name+" to be healthy", func() bool { return c.exec(check...).Start(t).Wait() == 0 })
	}
	return containers
}

func TestComposeOneNode(t *testing.T) {
	node := up(t, "one-node.yaml")[0]
	expectTopic(t, usualAddress, "greetings", 3, 1)
	value := roundTrip(t, usualAddress, "greetings")

	neighbour := node.create("application")
	if neighbour.start("klamm", "consume", "greetings", "--until-end", "-b", "kafka:19092").Wait() != 0 {
		t.Error("another container cannot consume")
	}
	broker.Contains(t, neighbour.process.Stdout(), value)

	page, err := http.Get("http://localhost:9644/console/")
	broker.Must(t, err)
	if broker.Must(t, page.Body.Close()); page.StatusCode != http.StatusOK {
		t.Errorf("the console answers %s", page.Status)
	}
}

func TestComposeThreeNodes(t *testing.T) {
	nodes := up(t, "three-nodes.yaml")
	const others = "localhost:9093,localhost:9094"
	broker.Await(t, "the topic", func() bool { return metadata(t, usualAddress).Topics.Has("greetings") })
	expectTopic(t, usualAddress, "greetings", 3, 3)
	before := roundTrip(t, usualAddress, "greetings")

	nodes[0].stop()
	expectRecord(t, others, "greetings", before)
	during := roundTrip(t, others, "greetings")
	nodes[0].start().AwaitOutput(readyLine)
	broker.Contains(t, nodes[0].exec("klamm", "consume", "greetings", "--until-end", "-b", "kafka-1:19092").Run(t), before, during)
}
