package kubernetes

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/klamm-io/klamm/test/internal/broker"
	"github.com/klamm-io/klamm/test/internal/kube"
)

const namespace = "default"

// cluster is a control plane and its stand-ins. Those act only within await, on the test's goroutine.
type cluster struct {
	*kube.Server
	t            *testing.T
	network      *network
	kubelet      *kubelet
	certificates *certManager
}

// startControlPlane starts the API server and the real controllers, in a namespace that admits only restricted pods.
func startControlPlane(t *testing.T, serverFlags ...string) *cluster {
	c := &cluster{Server: kube.Start(t, serverFlags...), t: t}
	c.InstallKinds()
	c.Apply(`{apiVersion: v1, kind: Namespace, metadata: {name: default, labels: {pod-security.kubernetes.io/enforce: restricted}}}`)
	c.run("kube-controller-manager", "--pvclaimbinder-sync-period=1s", "--feature-gates=WatchListClient=false", // etcd 3.4 cannot
		"--controllers=statefulset,deployment,replicaset,endpointslice,disruption,garbagecollector,persistentvolume-binder,pvc-protection")
	return c
}

// startCluster adds the real scheduler, two machines in each of three zones, and the stand-ins.
func startCluster(t *testing.T, serverFlags ...string) *cluster {
	c := startControlPlane(t, serverFlags...)
	c.run("kube-scheduler")
	for i := range 6 {
		name := fmt.Sprint("machine-", i)
		c.Apply(fmt.Sprintf(`{apiVersion: v1, kind: Node, metadata: {name: %s, labels:
			{kubernetes.io/hostname: %[1]s, topology.kubernetes.io/zone: zone-%d}}}`, name, i/2))
		path, room := kube.Path("v1", "Node", "", name), kube.Object{"cpu": "64", "memory": "64Gi", "pods": "100"}
		c.Patch(path+"/status", kube.Object{"status": kube.Object{"allocatable": room, "capacity": room}})
		c.Patch(path, kube.Object{"spec": kube.Object{"taints": nil}})
	}
	c.network, c.kubelet, c.certificates = startNetwork(c), newKubelet(c), newCertManager(c)
	return c
}

func (c *cluster) run(program string, args ...string) {
	common := []string{kube.Program(c.t, program), "--kubeconfig", c.Kubeconfig, "--leader-elect=false", "--secure-port=0"}
	broker.Command{Args: slices.Concat(common, args), Log: kube.Log(c.t, program)}.Start(c.t)
}

func (c *cluster) list(apiVersion, kind string) []kube.Object {
	c.t.Helper()
	return c.Get(kube.Path(apiVersion, kind, namespace, "")).List("items")
}

func (c *cluster) get(apiVersion, kind, name string) kube.Object {
	c.t.Helper()
	return c.Get(kube.Path(apiVersion, kind, namespace, name))
}

func (c *cluster) secret(name string) kube.Object { return c.get("v1", "Secret", name) }

func (c *cluster) putSecret(name string, data map[string]string) {
	c.t.Helper()
	_, err := c.TryApply(kube.Object{
		"apiVersion": "v1", "kind": "Secret", "metadata": map[string]any{"name": name, "namespace": namespace}, "stringData": data,
	})
	broker.Must(c.t, err)
}

// install installs or upgrades the release demo.
func (c *cluster) install(args ...string) string {
	c.t.Helper()
	return c.Helm(slices.Concat([]string{"upgrade", "--install", "demo", chart}, args)...).Run(c.t)
}

// await lets the stand-ins work until a state is reached.
func (c *cluster) await(what string, reached func() bool) {
	c.t.Helper()
	broker.Await(c.t, what, func() bool {
		c.certificates.step()
		c.kubelet.step()
		c.network.step()
		if reached() {
			return true
		}
		time.Sleep(250 * time.Millisecond) // a step is many calls
		return false
	})
}

// settled reports whether the pods are those that the release asks for, all ready, in DNS and behind the Gateway.
func (c *cluster) settled() bool {
	wanted := 0
	for _, set := range slices.Concat(c.list("apps/v1", "StatefulSet"), c.list("apps/v1", "Deployment")) {
		replicas, status := set.Text("spec", "replicas"), set.At("status")
		if status.Text("observedGeneration") != set.Text("metadata", "generation") || status.Text("replicas") != replicas ||
			status.Text("updatedReplicas") != replicas || status.Text("readyReplicas") != replicas {
			return false
		}
		wanted += number(c.t, replicas)
	}
	var brokers []string
	for _, pod := range c.kubelet.pods {
		if pod.Text("metadata", "labels", "app.kubernetes.io/component") == "broker" {
			brokers = append(brokers, pod.address)
		}
		if !pod.ready || pod.isNode() && !slices.Equal(c.network.resolve(pod.Name()+".demo-nodes"+serviceDomain), []string{pod.address}) {
			return false
		}
	}
	for _, backends := range c.network.tables.Load().backends {
		if len(backends) == 0 {
			return false
		}
	}
	slices.Sort(brokers)
	return len(c.kubelet.pods) == wanted && slices.Equal(brokers, slices.Sorted(slices.Values(c.network.resolve("demo-bootstrap"+serviceDomain))))
}

func (c *cluster) awaitSettled() {
	c.t.Helper()
	c.await("ready pods", c.settled)
}

// evict asks for a pod's eviction, as kubectl drain does.
func (c *cluster) evict(name string) error {
	_, err := c.Do(http.MethodPost, kube.Path("v1", "Pod", namespace, name)+"/eviction",
		kube.Object{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": kube.Object{"name": name}})
	return err
}

// klamm runs a command in the first pod, as kubectl exec does.
func (c *cluster) klamm(args ...string) broker.Command {
	first := c.kubelet.pods["demo-0"]
	return c.kubelet.command(first, first.container(), append([]string{"klamm"}, args...))
}

func number(t *testing.T, text string) (n int) {
	t.Helper()
	_, err := fmt.Sscan(text, &n)
	broker.Must(t, err)
	return n
}
