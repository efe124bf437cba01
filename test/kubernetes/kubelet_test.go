package kubernetes

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/klamm-io/klamm/test/internal/broker"
	"github.com/klamm-io/klamm/test/internal/kube"
)

// kubelet runs the pods that the scheduler has placed, and provisions their claims. A process that ends unasked fails the test.
type kubelet struct {
	*cluster
	dir   string
	image string
	pods  map[string]*pod
	// promised holds the address that a pod of that name gets next. Any other gets one that no pod has had.
	promised map[string]string
	started  int
	prober   *http.Client
}

type pod struct {
	kube.Object
	address, link, log string
	// env holds the variables of each container.
	env map[string][]string
	// mounts holds the directory of each volume.
	mounts           map[string]string
	sandbox, process *broker.Process
	ready, stopping  bool
}

func (p *pod) container() kube.Object { return p.List("spec", "containers")[0] }
func (p *pod) isNode() bool           { return p.container().Text("name") == "klamm" }

func newKubelet(c *cluster) *kubelet {
	k := &kubelet{
		cluster: c, dir: c.t.TempDir(), image: buildImage(c.t), pods: map[string]*pod{}, promised: map[string]string{},
		// As a kubelet's, it checks no certificate.
		prober: &http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{
			DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true},
		}},
	}
	c.t.Cleanup(func() {
		for _, p := range k.pods {
			if c.t.Failed() {
				lines := strings.Split(k.logOf(p), "\n")
				c.t.Logf("%s at %s ended with:\n%s", p.Name(), p.address, strings.Join(lines[max(0, len(lines)-40):], "\n"))
			}
		}
	})
	return k
}

func (k *kubelet) step() {
	k.provision()
	sources := map[string]kube.Object{}
	for _, object := range k.list("v1", "Pod") {
		switch p := k.pods[object.Name()]; {
		case object.Text("metadata", "deletionTimestamp") != "":
			k.stop(p, object)
		case p == nil && object.Text("spec", "nodeName") != "":
			k.start(&pod{Object: object, env: map[string][]string{}, mounts: map[string]string{}}, sources)
		case p == nil:
		case p.process.Exited():
			k.t.Fatalf("%s has exited with %d", p.Name(), p.process.Wait())
		default:
			k.project(p, sources)
			if ready := k.passes(p, "livenessProbe") && k.passes(p, "readinessProbe"); ready != p.ready {
				k.report(p, ready)
			}
		}
	}
}

func (k *kubelet) start(p *pod, sources map[string]kube.Object) {
	if !k.project(p, sources) {
		return
	}
	k.started++
	p.address = fmt.Sprint("10.244.0.", 1+k.started)
	if address, promised := k.promised[p.Name()]; promised {
		p.address = address
		delete(k.promised, p.Name())
	}
	k.connect(p)
	prepare := func(container kube.Object) broker.Command {
		p.env[container.Text("name")] = k.environment(p, container)
		return k.command(p, container, append(container.Texts("command"), container.Texts("args")...))
	}
	for _, container := range p.List("spec", "initContainers") {
		prepare(container).Run(k.t)
	}
	command := prepare(p.container())
	p.log = filepath.Join(k.dir, p.Text("metadata", "uid")+".log")
	var err error
	command.Log, err = os.Create(p.log)
	broker.Must(k.t, err)
	p.process, k.pods[p.Name()] = command.Start(k.t), p
	broker.Must(k.t, command.Log.Close())
	k.report(p, false)
}

func (k *kubelet) stop(p *pod, object kube.Object) {
	switch {
	case p == nil:
		k.Delete(kube.Path("v1", "Pod", namespace, object.Name()) + "?gracePeriodSeconds=0")
	case !p.stopping:
		p.stopping = true
		p.process.Signal(syscall.SIGTERM)
		k.report(p, false)
	case p.process.Exited():
		if code := p.process.Wait(); code != 0 {
			k.t.Fatalf("%s has exited with %d after SIGTERM", p.Name(), code)
		}
		k.lose(p)
	}
}

// lose ends a pod as the loss of its machine does: its peers are told nothing.
func (k *kubelet) lose(p *pod) {
	k.disconnect(p)
	if !p.process.Exited() {
		p.process.Kill()
	}
	p.sandbox.Kill()
	delete(k.pods, p.Name())
	k.Delete(kube.Path("v1", "Pod", namespace, p.Name()) + "?gracePeriodSeconds=0")
}

func (k *kubelet) passes(p *pod, probe string) bool {
	call := p.container().At(probe, "httpGet")
	for _, port := range p.container().List("ports") {
		if port.Text("name") == call.Text("port") {
			response, err := k.prober.Get(fmt.Sprintf("%s://%s:%s%s", call.Text("scheme"), p.address, port.Text("containerPort"), call.Text("path")))
			return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
		}
	}
	return false
}

func (k *kubelet) report(p *pod, ready bool) {
	p.ready = ready
	condition := kube.Object{
		"type": "Ready", "status": map[bool]string{true: "True", false: "False"}[ready], "lastTransitionTime": time.Now().UTC().Format(time.RFC3339),
	}
	k.Patch(kube.Path("v1", "Pod", namespace, p.Name())+"/status", kube.Object{"status": kube.Object{
		"phase": "Running", "podIP": p.address, "podIPs": []kube.Object{{"ip": p.address}}, "conditions": []kube.Object{condition},
	}})
}

func (k *kubelet) logOf(p *pod) string {
	text, err := os.ReadFile(p.log)
	broker.Must(k.t, err)
	return string(text)
}
