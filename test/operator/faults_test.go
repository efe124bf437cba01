package operator

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	toxiproxy "github.com/Shopify/toxiproxy/v2"
	"github.com/rs/zerolog"

	"github.com/klamm-io/klamm/test/internal/broker"
)

func outagesAreOutlived(r *rig) {
	link := toxiproxy.NewProxy(toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop()), "api", broker.FreeAddress(r.t), strings.TrimPrefix(r.URL, "https://"))
	r.t.Cleanup(link.Stop)
	kubeconfig, err := os.ReadFile(r.kubeconfig)
	broker.Must(r.t, err)
	r.kubeconfig = broker.File(r.t, "kubeconfig", strings.ReplaceAll(string(kubeconfig), r.URL, "https://"+link.Listen))
	restart := func() {
		r.node.Launch()
		r.node.AwaitOutput("is ready")
	}

	r.node.Kill()
	r.put(topic, "first", "{}")
	r.put(user, "ann", "{"+generated+"}")
	operator := r.launch()
	operator.AwaitOutput("Cannot list resources yet")
	r.equal(operator.answers("/healthz"), http.StatusOK)
	r.equal(operator.answers("/readyz"), http.StatusServiceUnavailable)
	broker.Must(r.t, link.Start())
	r.refused(topic, "first", "BrokersUnreachable", r.node.Address)
	restart()
	r.ready(topic, "first")
	r.ready(user, "ann")
	r.equal(operator.answers("/readyz"), http.StatusOK)

	r.node.Kill()
	r.Delete(r.path(user, "ann"))
	r.refused(user, "ann", "BrokersUnreachable", "")
	r.await("/readyz to fail", func() bool { return operator.answers("/readyz") == http.StatusServiceUnavailable })
	restart()
	r.await("the user's end", func() bool { return r.get(user, "ann") == nil })
	r.knowsNoUser()

	link.Stop()
	r.put(topic, "second", "{}")
	operator.AwaitOutput("Cannot read or update a resource")
	r.equal(operator.answers("/healthz"), http.StatusOK)
	broker.Must(r.t, link.Start())
	r.ready(topic, "second")
	operator.Stop()
}

// releasedUsersNeedNoOperator follows both of the manual's ways to remove the operator.
func releasedUsersNeedNoOperator(r *rig) {
	operator := r.start()
	for _, name := range []string{"ann", "bob"} {
		r.put(user, name, "{"+generated+"}")
		r.ready(user, name)
	}
	r.patch(user, "ann", "metadata: {annotations: {strimzi.io/managed: 'false'}}")
	r.await("the release", func() bool { return len(r.get(user, "ann").Texts("metadata", "finalizers")) == 0 })
	operator.Stop()
	r.remove(user, "ann")
	r.Delete(r.path(user, "bob"))
	r.equal(r.get(user, "bob") != nil, true)
	r.patch(user, "bob", "metadata: {finalizers: null}")
	r.await("the end of bob", func() bool { return r.get(user, "bob") == nil })
	r.equal(r.logsIn("ann", r.password("ann")) && r.logsIn("bob", r.password("bob")), true)
}

func twoCopiesAgree(r *rig) {
	const count = 8
	first, second := r.start(), r.start()
	for i := range count {
		r.put(user, fmt.Sprint("u", i), "{"+generated+", "+rights+"}")
		r.put(topic, fmt.Sprint("t", i), "{partitions: 2}")
	}
	for i := range count {
		name := fmt.Sprint("u", i)
		r.ready(topic, fmt.Sprint("t", i))
		r.ready(user, name)
		r.equal(r.logsIn(name, r.password(name)), true)
		for _, password := range []string{"one", "two", "three"} {
			r.patch("Secret", name, "stringData: {password: "+password+"}")
		}
	}
	for i := range count {
		r.await("the last password", func() bool { return r.logsIn(fmt.Sprint("u", i), "three") })
	}
	r.passes("u0")
	first.Stop()
	second.Stop()
	for i := range count {
		r.equal(r.logsIn(fmt.Sprint("u", i), "three"), true)
	}
}

func TestTheOperatorGuessesNoAddress(t *testing.T) {
	build(t)
	nowhere := "https://" + broker.FreeAddress(t)
	kubeconfig := broker.File(t, "kubeconfig", "{current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: '"+nowhere+"'}}]}")
	for want, flags := range map[string]string{
		"--cluster is":                "",
		"name the Kubernetes cluster": "--cluster a",
		"no configuration":            "--cluster a --kubeconfig " + broker.File(t, "empty", ""),
		"no broker is named":          "--cluster a --kubeconfig " + kubeconfig,
	} {
		process := broker.Command{Args: append([]string{"env", "-i", broker.Binary(t), "operator"}, strings.Fields(flags)...)}.Start(t)
		if code := process.Wait(); code != 1 || !strings.Contains(process.Stderr(), want) {
			t.Errorf("%q: exit code %d, and no %q", flags, code, want)
		}
	}
}

func TestKlammHasNoKubernetesAndSaysWhereTheOperatorIs(t *testing.T) {
	build(t)
	if modules := (broker.Command{Args: []string{"go", "version", "-m", broker.Binary(t)}}).Run(t); strings.Contains(modules, "k8s.io") {
		t.Errorf("klamm links\n%s", modules)
	}
	alone := filepath.Join(t.TempDir(), "klamm")
	broker.Command{Args: []string{"cp", broker.Binary(t), alone}}.Run(t)
	missing := broker.Command{Args: []string{"env", "-i", alone, "operator"}}.Start(t)
	missing.AwaitOutput("klamm-operator, which is neither beside klamm nor on PATH")
	help := broker.Command{Args: []string{"env", "-i", "PATH=" + filepath.Dir(broker.Binary(t)), alone, "operator", "--help"}}.Run(t)
	broker.Contains(t, help, "--delete-topics")
}
