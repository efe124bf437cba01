package pipelines_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"path/filepath"
	"slices"
	"strings"

	"github.com/klamm-io/klamm/test/internal/broker"
	"github.com/klamm-io/klamm/test/internal/jvm"
)

const workerGroup = "workers"

// A dead worker's tasks move within seconds, not after Connect's usual five minutes.
const workerSettings = `
group.id=` + workerGroup + `
exactly.once.source.support=enabled
consumer.isolation.level=read_committed
key.converter=org.apache.kafka.connect.json.JsonConverter
value.converter=org.apache.kafka.connect.json.JsonConverter
config.storage.topic=connect-configs
offset.storage.topic=connect-offsets
offset.storage.partitions=3
status.storage.topic=connect-status
status.storage.partitions=3
offset.flush.interval.ms=1000
plugin.discovery=service_load
scheduled.rebalance.max.delay.ms=0
consumer.session.timeout.ms=10000
`

// A workerPair is a distributed Kafka Connect cluster with Debezium's two plugins.
type workerPair struct {
	flow *orderFlow
	// alive is keyed by the address of a worker's REST API, which is also its id.
	alive map[string]*broker.Process
}

type workerTask struct {
	State  string
	Worker string `json:"worker_id"`
}

func startWorkers(f *orderFlow) workerPair {
	w := workerPair{flow: f, alive: map[string]*broker.Process{}}
	plugin := func(set string) string { return filepath.Dir(filepath.Dir(broker.Jars(f.t, set))) }
	for range 2 {
		address := broker.FreeAddress(f.t)
		settings := fmt.Sprintf("%sbootstrap.servers=%s\nlisteners=http://%s\nplugin.path=%s,%s\n",
			workerSettings, f.Seeds(), address, plugin("debezium-source"), plugin("debezium-sink"))
		w.alive[address] = f.start(jvm.Classes{Jars: "kafka"}.Java(f.t, "org.apache.kafka.connect.cli.ConnectDistributed",
			broker.File(f.t, "worker.properties", settings)))
	}
	f.await("both workers to join their group", func() bool {
		groups, err := f.admin.DescribeGroups(broker.Context(f.t), workerGroup)
		group := groups[workerGroup]
		return err == nil && group.State == "Stable" && group.ProtocolType == "connect" && len(group.Members) == 2
	})
	return w
}

func (w workerPair) kill(address string) {
	w.flow.kill(w.alive[address])
	delete(w.alive, address)
}

// create makes a connector from lines of key=value.
func (w workerPair) create(connector, lines string) {
	w.flow.t.Helper()
	settings := map[string]string{}
	for line := range strings.FieldsSeq(lines) {
		key, value, _ := strings.Cut(line, "=")
		settings[key] = value
	}
	body, err := json.Marshal(settings)
	broker.Must(w.flow.t, err)
	w.call(http.MethodPut, "/connectors/"+connector+"/config", body)
}

func (w workerPair) tasks(connector string) []workerTask {
	w.flow.t.Helper()
	var status struct{ Tasks []workerTask }
	broker.Must(w.flow.t, json.Unmarshal(w.call(http.MethodGet, "/connectors/"+connector+"/status", nil), &status))
	return status.Tasks
}

// call asks any worker, and again if that one is still starting (404) or rebalancing (409).
func (w workerPair) call(method, path string, body []byte) (answer []byte) {
	t := w.flow.t
	t.Helper()
	address := slices.Collect(maps.Keys(w.alive))[0]
	broker.Await(t, method+" "+path, func() bool {
		request, err := http.NewRequestWithContext(broker.Context(t), method, "http://"+address+path, bytes.NewReader(body))
		broker.Must(t, err)
		request.Header.Set("Content-Type", "application/json")
		response, err := http.DefaultClient.Do(request)
		broker.Must(t, err)
		answer, err = io.ReadAll(response.Body)
		broker.Must(t, errors.Join(err, response.Body.Close()))
		switch response.StatusCode {
		case http.StatusOK, http.StatusCreated:
			return true
		case http.StatusNotFound, http.StatusConflict:
		default:
			t.Fatalf("%s %s: %s: %s", method, path, response.Status, answer)
		}
		return false
	})
	return answer
}
