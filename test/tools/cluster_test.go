package tools_test

import (
	"fmt"
	"strings"

	"github.com/klamm-io/klamm/test/internal/broker"
	"github.com/klamm-io/klamm/test/internal/jvm"
)

// endpoint is the start of a row of kafka-cluster list-endpoints.
func endpoint(id int32, address string) string {
	return fmt.Sprint(id, " ", strings.Replace(address, ":", " ", 1))
}

// cluster is Ask for kafka-cluster, whose flags follow the mode.
func (r rig) cluster(line string) string {
	r.T.Helper()
	return r.Run("cluster", line+" --bootstrap-server "+r.Address)
}

func (r rig) clusterID() string {
	r.T.Helper()
	metadata, err := r.admin().BrokerMetadata(broker.Context(r.T))
	broker.Must(r.T, err)
	return metadata.Cluster
}

func describeCluster(r rig) {
	controller := " --bootstrap-controller " + r.Controllers[3]
	jvm.Table(r.T, r.cluster("cluster-id"), "Cluster ID: "+r.clusterID())
	jvm.Table(r.T, r.Run("cluster", "cluster-id"+controller), "Cluster ID: "+r.clusterID())

	brokers, controllers := []string{"ID HOST PORT RACK STATE ENDPOINT_TYPE"}, []string{"ID HOST PORT RACK ENDPOINT_TYPE"}
	for id, node := range r.Nodes {
		brokers = append(brokers, endpoint(id, node.Address)+" east unfenced broker")
		controllers = append(controllers, endpoint(id, r.Controllers[id])+" null controller")
	}
	jvm.Table(r.T, r.cluster("list-endpoints"), brokers...)
	jvm.Table(r.T, r.Run("cluster", "list-endpoints"+controller), controllers...)

	for line, refusal := range map[string]string{
		"unregister --id 9 --bootstrap-server " + r.Address: "BrokerIdNotRegisteredException",
		"unregister-controller --id 9" + controller:         "ControllerIdNotRegisteredException",
		"cluster-id --bootstrap-controller " + r.Address:    "MismatchedEndpointTypeException",
	} {
		broker.Contains(r.T, r.Expect("1", "cluster", line), refusal)
	}
}

func apiVersions(r rig) {
	eachHas := func(printed string, lines ...string) {
		r.T.Helper()
		for _, line := range lines {
			if strings.Count(printed, "\t"+line) != len(r.Nodes) {
				r.T.Errorf("want %q for each node in:\n%s", line, printed)
			}
		}
	}
	for _, printed := range []string{r.Ask("broker-api-versions", ""), r.cluster("api-versions")} {
		eachHas(printed, "Produce(0): 0 to 13 [usable: 13]", "Fetch(1): 4 to 18 [usable: 18]",
			"ConsumerGroupHeartbeat(68): 0 to 1 [usable: 1]")
		for id, node := range r.Nodes {
			broker.Contains(r.T, printed, fmt.Sprintf("%s (id: %d rack: east isFenced: false) -> (", node.Address, id))
		}
	}
	eachHas(r.Run("cluster", "api-versions --bootstrap-controller "+r.Controllers[1]),
		"DescribeQuorum(55): 0 to 2 [usable: 2]", "Produce(0): UNSUPPORTED")
}
