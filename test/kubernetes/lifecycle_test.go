package kubernetes

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/test/internal/broker"
	"github.com/klamm-io/klamm/test/internal/kube"
)

// orders is a topic on every broker, and all that has been written to it.
type orders struct {
	*cluster
	door
	written []string
}

// startOrders needs the default listener.
func startOrders(c *cluster) *orders {
	c.awaitSettled()
	c.setPassword("shop", "secret")
	c.klamm("topic", "create", "orders", "-p", fmt.Sprint(partitions)).Run(c.t)
	c.klamm("acl", "add", "--principal", "User:shop", "--operation", "read,write", "--topic", "orders").Run(c.t)
	o := &orders{cluster: c, door: through(inside(9092), kgo.DialTLSConfig(c.trusting()), byScram("shop", "secret"))}
	o.survive("the start")
	return o
}

// survive waits for a whole cluster, which must take a write and still have all earlier ones.
func (o *orders) survive(event string) {
	o.t.Helper()
	o.awaitSettled()
	o.mustWrite(o.t, "orders", event)
	o.written = append(o.written, event)
	o.mustRead(o.t, "orders", o.written...)
	o.await("full ISRs", func() bool {
		metadata, err := o.describe(o.t, "orders")
		broker.Must(o.t, err)
		inSync := 0
		for _, partition := range metadata.Topics[0].Partitions {
			inSync += len(partition.ISR)
		}
		return inSync == 3*partitions
	})
	o.t.Log("survived", event)
}

func (c *cluster) addresses() map[string]string {
	addresses := map[string]string{}
	for name, p := range c.kubelet.pods {
		if p.isNode() {
			addresses[name] = p.address
		}
	}
	return addresses
}

func (c *cluster) awaitNew(name string) {
	c.t.Helper()
	old := c.kubelet.pods[name]
	c.await("a new "+name, func() bool { return c.kubelet.pods[name] != nil && c.kubelet.pods[name] != old })
}

func TestTheClusterSurvivesChangesOfAddress(t *testing.T) {
	c := startCluster(t)
	c.install()
	o := startOrders(c)

	c.await("the right to evict", func() bool { return c.evict("demo-1") == nil })
	broker.Contains(t, fmt.Sprint(c.evict("demo-2")), "disruption budget")
	c.awaitNew("demo-1")
	o.survive("an eviction")

	c.kubelet.lose(c.kubelet.pods["demo-0"])
	c.awaitNew("demo-0")
	o.survive("the loss of a machine")

	// The nodes share a certificate, so TLS does not tell them that they have reached the wrong one.
	for event, swap := range map[string]bool{"new addresses for all": false, "swapped addresses": true} {
		before := c.addresses()
		c.network.stale = true
		for id := range 3 {
			name := fmt.Sprint("demo-", id)
			if swap {
				c.kubelet.promised[name] = before[fmt.Sprint("demo-", (id+1)%3)]
			}
			c.kubelet.lose(c.kubelet.pods[name])
		}
		c.await("new pods", func() bool { return len(c.addresses()) == 3 })
		answers := c.network.answers.Load()
		c.await("stale answers", func() bool { return c.network.answers.Load() > answers+20 })
		c.network.stale = false
		o.survive(event)
	}
}

func TestUpgradesScalingAndVolumes(t *testing.T) {
	c := startCluster(t)
	values := []string{"--set-json", `volumes=[{"name":"one","size":"1Gi"},{"name":"two","size":"1Gi"}]`}
	c.install(values...)
	o := startOrders(c)

	// With no reserve, the drain below does not depend on how full this machine's disk is.
	values = append(values, "--set-json", `config={"log.retention.ms":172800000,"klamm.balance.disk.reserve.percent":0}`)
	before := c.addresses()
	c.install(values...)
	c.await("the roll", func() bool {
		// A restart would give an old pod these, which may be bad ones.
		if p := c.kubelet.pods["demo-0"]; p != nil && p.address == before["demo-0"] {
			settings, err := os.ReadFile(filepath.Join(p.mounts["klamm-settings"], "combined.properties"))
			if broker.Must(t, err); strings.Contains(string(settings), "172800000") {
				t.Fatal("a pod has the new settings before its turn")
			}
		}
		if ready := c.network.resolve("demo-bootstrap" + serviceDomain); len(ready) < 2 {
			t.Fatalf("only %v are ready", ready)
		}
		return c.settled()
	})
	for name, address := range c.addresses() {
		if before[name] == address {
			t.Errorf("%s was not restarted", name)
		}
	}
	broker.Contains(t, c.klamm("cluster", "config", "--broker", "2", "--all").Run(t), "172800000")
	o.survive("a new setting")

	before = c.addresses()
	c.install(append(values, "--set", "replicas=4")...)
	o.survive("a fourth broker")
	after := c.addresses()
	if delete(after, "demo-3"); !maps.Equal(before, after) {
		t.Errorf("scaling restarted pods: %v, then %v", before, after)
	}
	c.checkNodes([]int{0, 1, 2, 3}, []int{0, 1, 2})
	c.klamm("topic", "create", "wide", "-p", "8").Run(t)
	c.klamm("cluster", "drain", "3", "--sample", "0").Run(t)
	c.install(values...)
	c.awaitSettled()
	c.klamm("cluster", "unregister", "3").Run(t)
	c.checkNodes([]int{0, 1, 2}, []int{0, 1, 2})
	o.survive("its removal")

	for _, volume := range []string{"two", "one"} { // the first also holds the metadata
		c.Delete(kube.Path("v1", "PersistentVolumeClaim", namespace, volume+"-demo-1"))
		c.Delete(kube.Path("v1", "Pod", namespace, "demo-1"))
		c.awaitNew("demo-1")
		o.survive("a new volume " + volume)
		_, err := os.Stat(filepath.Join(c.kubelet.pods["demo-1"].mounts[volume], "klamm.meta"))
		broker.Must(t, err)
	}

	set := kube.Path("apps/v1", "StatefulSet", namespace, "demo")
	c.Delete(set + "?propagationPolicy=Orphan")
	c.await("the end of the StatefulSet", func() bool { return c.Get(set) == nil })
	values[1] = strings.Replace(values[1], "]", `,{"name":"three","size":"1Gi"}]`, 1)
	c.install(values...)
	// The controller goes no further than the first pod that lacks a volume.
	for _, name := range []string{"demo-0", "demo-1", "demo-2"} {
		c.await("ready pods", func() bool { return len(c.network.resolve("demo-bootstrap"+serviceDomain)) == 3 })
		c.Delete(kube.Path("v1", "Pod", namespace, name))
		c.awaitNew(name)
		c.await(name, func() bool { return c.kubelet.pods[name] != nil && c.kubelet.pods[name].ready })
	}
	o.survive("a third volume")
	if dirs := c.klamm("cluster", "log-dirs").Run(t); strings.Count(dirs, "/var/lib/klamm/three") != 3 || strings.Contains(dirs, "offline") {
		t.Errorf("the directories are:\n%s", dirs)
	}

	c.mustRefuse("TLS between nodes cannot be turned on or off", append(values, "--set", "security.enabled=false")...)
	c.Helm("uninstall", "demo").Run(t)
	c.await("the end of the pods", func() bool { return len(c.list("v1", "Pod")) == 0 })
	c.install(values...)
	o.survive("an uninstall")
}

func TestValuesThatWouldLeaveDataBehindAreRefused(t *testing.T) {
	c := startControlPlane(t)
	values := func(more string, names ...string) []string {
		volumes := `[{"size":"1Gi","name":"` + strings.Join(names, `"},{"size":"1Gi","name":"`) + `"}]`
		return []string{"--set-json", "volumes=" + volumes, "--set", "replicas=5," + more}
	}
	c.install(values("", "a-1", "b")...)
	broker.Await(t, "the claims", func() bool { return len(c.list("v1", "PersistentVolumeClaim")) == 10 })
	c.mustRefuse("broker 4 still has the claim a-1-demo-4", values("replicas=3", "a-1", "b")...)
	c.install(values("replicas=4", "a-1", "b")...)

	// The API server refuses other claim templates only while there is a StatefulSet.
	c.Helm("uninstall", "demo").Run(t)
	c.mustRefuse("volumes must begin with a-1", values("", "b", "a-1")...)
	c.mustRefuse("volumes must begin with a-1", values("", "renamed", "b")...)
	c.mustRefuse("volumes lacks b", values("", "a-1")...)
	c.mustRefuse("belongs to a cluster with 3 combined", values("controllers.separate=true", "renamed")...)
	c.Helm("install", "other", chart, "--dry-run=server").Run(t)
	c.install(values("", "a-1", "b", "c")...)
}

func (c *cluster) mustRefuse(reason string, args ...string) {
	c.t.Helper()
	mustFail(c.t, c.Helm(append([]string{"upgrade", "--install", "demo", chart}, args...)...), reason)
}

// checkNodes waits until the cluster has just these brokers and voters.
func (c *cluster) checkNodes(brokers, voters []int) {
	c.t.Helper()
	c.await(fmt.Sprint("the brokers ", brokers, " and the voters ", voters), func() bool {
		nodes := kube.Parse(c.t, c.klamm("cluster", "describe", "--json").Run(c.t))[0]
		var gotBrokers, gotVoters []int
		for _, node := range nodes.List("brokers") {
			gotBrokers = append(gotBrokers, number(c.t, node.Text("id")))
		}
		for _, node := range nodes.List("controllers") {
			if !strings.EqualFold(node.Text("role"), "observer") {
				gotVoters = append(gotVoters, number(c.t, node.Text("id")))
			}
		}
		return slices.Equal(gotBrokers, brokers) && slices.Equal(gotVoters, voters)
	})
}

func TestSeparateControllersRequiredSASLAndTiering(t *testing.T) {
	c := startCluster(t, "--feature-gates=PodTopologyLabelsAdmission=true") // as it is from 1.35 on
	c.Apply(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: history, namespace: default},
		spec: {accessModes: [ReadWriteMany], resources: {requests: {storage: 1Gi}}}}`)
	c.putSecret("tokens", map[string]string{"key": "a key for delegation tokens"})
	c.Apply(kube.Helm(t, "show", "crds", chart).Run(t))
	manifests := kube.Helm(t, "template", "demo", chart, "--kube-version=1.35.0", "--values", "testdata/separate.yaml").Run(t)
	if strings.Contains(manifests, "ClusterRole") || strings.Contains(manifests, "initContainers") {
		t.Error("brokers ask for the zone that their pods are labelled with")
	}
	c.Apply(manifests)
	o := startOrders(c)
	broker.Contains(t, c.klamm("cluster", "describe").Run(t), "zone-0", "zone-1", "zone-2")
	c.checkNodes([]int{0, 1, 2}, []int{1000, 1001, 1002})
	through(inside(9092), kgo.DialTLSConfig(c.trusting())).mustBeShut(t)

	for id := range 3 {
		c.kubelet.lose(c.kubelet.pods[fmt.Sprint("demo-controller-", 1000+id)])
	}
	c.awaitNew("demo-controller-1000")
	o.survive("new addresses for all controllers")

	// That needs the quorum, which the brokers must have found again.
	c.await("a change of metadata", func() bool {
		return c.klamm("topic", "alter", "orders", "-c", "remote.storage.enable=true", "-c", "segment.ms=1").Start(t).Wait() == 0
	})
	o.survive("tiering")
	c.await("an upload", func() bool {
		segments, err := filepath.Glob(filepath.Join(c.kubelet.pods["demo-0"].mounts["history"], "*", "*.orders", "*", "*.log"))
		broker.Must(t, err)
		return len(segments) > 0
	})
}

func TestDevelopmentNeedsNoLoginAndNoCertificate(t *testing.T) {
	c := startCluster(t)
	broker.Contains(t, c.install("--set", "security.enabled=false,replicas=1,controllers.replicas=1"), "may do everything")
	c.awaitSettled()
	c.klamm("topic", "create", "orders", "-p", fmt.Sprint(partitions)).Run(t)
	anyone := through(inside(9092))
	broker.Must(t, anyone.write(t, "orders", "one"))

	c.install("--set", "security.enabled=false,replicas=2,controllers.replicas=1")
	c.kubelet.lose(c.kubelet.pods["demo-0"])
	c.awaitNew("demo-0")
	c.awaitSettled()
	c.checkNodes([]int{0, 1}, []int{0})
	anyone.mustRead(t, "orders", "one")
	if certificates := c.list("cert-manager.io/v1", "Certificate"); len(certificates) > 0 {
		t.Errorf("certificates: %v", certificates)
	}
}
