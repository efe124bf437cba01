// Package operator runs klamm-operator between a real API server and a real broker, with the service account and the
// arguments that the Helm chart gives it. The tests play cert-manager's part.
package operator

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/klamm-io/klamm/internal/auth/certs/certstest"
	"github.com/klamm-io/klamm/test/internal/broker"
	"github.com/klamm-io/klamm/test/internal/kube"
)

const (
	chart   = "../../deploy/helm/klamm"
	cluster = "events"
)

const certificates = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: certificates.cert-manager.io}
spec:
  group: cert-manager.io
  scope: Namespaced
  names: {kind: Certificate, plural: certificates}
  versions:
    - {name: v1, served: true, storage: true, subresources: {status: {}},
       schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`

func definitions(t *testing.T) string {
	var all string
	for _, name := range []string{"kafkatopics", "kafkausers"} {
		text, err := os.ReadFile(filepath.Join(chart, "crds", name+".yaml"))
		broker.Must(t, err)
		all += "---\n" + string(text)
	}
	return all
}

// build puts the operator beside klamm.
func build(t *testing.T) {
	broker.Command{Args: []string{"go", "build", "-o", filepath.Dir(broker.Binary(t)), "./cmd/klamm-operator"}, Dir: "../..", Env: []string{"CGO_ENABLED=0"}}.Run(t)
}

func TestOperator(t *testing.T) {
	build(t)
	server := kube.Start(t)
	server.Apply(certificates + definitions(t))
	t.Run("of", func(t *testing.T) {
		for name, scenario := range map[string]func(*rig){
			"topics": topicsFollowTheirResources, "adoption": adoptionLosesNoSetting, "rivals": oneResourceManagesATopic,
			"deletion": dataGoesOnlyByOptIn, "labels": otherClustersResourcesAreLeftAlone, "holds": holdsStopAllChanges,
			"refusals": badResourcesChangeNothing, "passwords": aChangedPasswordStays, "sources": aPasswordFollowsItsSecret,
			"secrets": foreignSecretsAreLeftAlone, "kinds": aUserChangesItsAuthentication, "certificates": certificatesComeFromCertManager,
			"outages": outagesAreOutlived, "copies": twoCopiesAgree, "rebuilt": aNewClusterGetsThePasswords, "release": releasedUsersNeedNoOperator,
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				scenario(newRig(t, server, name))
			})
		}
	})
	t.Run("old definitions", func(t *testing.T) {
		server.For(t).Apply(strings.ReplaceAll(definitions(t), "name: v1\n      served: true", "name: v1\n      served: false"))
		r := newRig(t, server, "old")
		r.await("v1 to go", func() bool { return r.Get(kube.Path("kafka.strimzi.io/v1", "KafkaTopic", "old", "")) == nil })
		r.start()
		r.put("KafkaTopic", "orders", "{}")
		r.ready("KafkaTopic", "orders")
	})
}

// A rig is a namespace and a broker.
type rig struct {
	*kube.Server
	t                                        *testing.T
	namespace, kubeconfig, login, scramLogin string
	node                                     *broker.Node
	authority                                certstest.Authority
	args                                     []string
}

func newRig(t *testing.T, server *kube.Server, namespace string) *rig {
	r := &rig{Server: server.For(t), t: t, namespace: namespace, authority: certstest.NewAuthority(t), scramLogin: broker.FreeAddress(t)}
	r.Apply("{apiVersion: v1, kind: Namespace, metadata: {name: " + namespace + "}}")
	rendered := kube.Helm(t, "template", cluster, chart, "--namespace", namespace, "--set", "operator.enabled=true", "--show-only", "templates/operator.yaml").Run(t)
	for _, object := range kube.Parse(t, rendered) {
		if object.Kind() == "Deployment" {
			r.args = object.List("spec", "template", "spec", "containers")[0].Texts("args")
		} else if object.Kind() != "Certificate" {
			_, err := r.TryApply(object)
			broker.Must(t, err)
		}
	}
	r.kubeconfig = r.KubeconfigOf(namespace, cluster+"-operator")

	r.node = broker.New(t)
	r.node.Overrides = append(broker.Pairs(r.authority.Settings("PEM", r.authority.Issue("node"))),
		"listeners=SSL://"+r.node.Address+",SASL_PLAINTEXT://"+r.scramLogin, "ssl.client.auth=required", "inter.broker.listener.name=SSL",
		"sasl.enabled.mechanisms=SCRAM-SHA-512", "connection.failed.authentication.delay.ms=0", broker.StandardAuthorizer, "super.users=User:CN=root")
	r.node.Launch()
	r.node.AwaitOutput("is ready")
	r.login = broker.File(t, "admin.properties", strings.Join(append(broker.Pairs(r.authority.Settings("PEM", r.authority.Issue("root"))),
		"security.protocol=SSL", "bootstrap.servers="+r.node.Address), "\n"))
	return r
}

type operator struct {
	*broker.Process
	health string
}

// launch's flags win over the chart's.
func (r *rig) launch(flags ...string) operator {
	health := broker.FreeAddress(r.t)
	return operator{broker.Command{Args: slices.Concat([]string{broker.Binary(r.t), "operator"}, r.args, []string{
		"--kubeconfig", r.kubeconfig, "--command-config", r.login, "--health-listener", health, "--resync", "1s",
	}, flags)}.Start(r.t), health}
}

func (r *rig) start(flags ...string) operator {
	o := r.launch(flags...)
	o.AwaitOutput("Reached the brokers")
	return o
}

func (o operator) answers(path string) int {
	response, err := http.Get("http://" + o.health + path)
	if err != nil {
		return 0
	}
	defer response.Body.Close() //nolint:errcheck // it is only read
	return response.StatusCode
}

// await asks less often than broker.Await does, since each question costs a process or a call.
func (r *rig) await(what string, reached func() bool) {
	r.t.Helper()
	broker.Await(r.t, what, func() bool {
		time.Sleep(50 * time.Millisecond)
		return reached()
	})
}

func (r *rig) path(kind, name string) string {
	version := map[string]string{"Secret": "v1", "Certificate": "cert-manager.io/v1"}[kind]
	return kube.Path(cmp.Or(version, "kafka.strimzi.io/v1beta2"), kind, r.namespace, name)
}

func (r *rig) get(kind, name string) kube.Object { return r.Get(r.path(kind, name)) }

// put applies a resource of the cluster. Its name may go on with more of the metadata.
func (r *rig) put(kind, name, spec string) {
	r.t.Helper()
	r.Apply(fmt.Sprintf("{apiVersion: kafka.strimzi.io/v1beta2, kind: %s, metadata: {namespace: %s, labels: {strimzi.io/cluster: %s}, name: %s}, spec: %s}",
		kind, r.namespace, cluster, name, spec))
}

func (r *rig) patch(kind, name, change string) {
	r.t.Helper()
	r.Patch(r.path(kind, name), kube.Parse(r.t, change)[0])
}

func (r *rig) putSecret(name, password string) {
	r.t.Helper()
	r.Apply(fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {namespace: %s, name: %s}, stringData: {password: %q}}", r.namespace, name, password))
}

// remove deletes a resource, and waits until it is gone.
func (r *rig) remove(kind, name string) {
	r.t.Helper()
	r.Delete(r.path(kind, name))
	r.await("the end of "+name, func() bool { return r.get(kind, name) == nil })
}

// reports waits for a true condition about the present generation.
func (r *rig) reports(kind, name, condition, reason string) (resource kube.Object) {
	r.t.Helper()
	r.await(fmt.Sprint(name, " to be ", condition, " ", reason), func() bool {
		resource = r.get(kind, name)
		found := resource.Condition(condition)
		return found.Text("status") == "True" && found.Text("reason") == reason &&
			resource.Text("status", "observedGeneration") == resource.Text("metadata", "generation")
	})
	return resource
}

func (r *rig) ready(kind, name string) kube.Object {
	r.t.Helper()
	return r.reports(kind, name, "Ready", "")
}

func (r *rig) refused(kind, name, reason, message string) {
	r.t.Helper()
	resource := r.reports(kind, name, "NotReady", reason)
	broker.Contains(r.t, resource.Condition("NotReady").Text("message"), message)
	r.equal(resource.Condition("Ready").Text("status"), "False")
}

func (r *rig) equal(got, want any) {
	r.t.Helper()
	if got != want {
		r.t.Errorf("got %v, want %v", got, want)
	}
}

func (r *rig) command(line string) broker.Command {
	return broker.Klamm(r.t, r.node.Address, append(strings.Fields(line), "--command-config", r.login)...)
}

// klamm runs a command as the super user, and returns its output with one space between words.
func (r *rig) klamm(line string) string {
	r.t.Helper()
	return strings.Join(strings.Fields(r.command(line).Run(r.t)), " ")
}

func (r *rig) shows(line, part string) bool { return strings.Contains(r.klamm(line), part) }

func (r *rig) setPassword(user, password string) {
	command := r.command("user set " + user)
	command.Stdin = password
	command.Run(r.t)
}

func (r *rig) logsIn(user, password string) bool {
	client := broker.Client(r.t, r.scramLogin, kgo.SASL(scram.Auth{User: user, Pass: password}.AsSha512Mechanism()))
	defer client.Close()
	return client.Ping(broker.Context(r.t)) == nil
}

// passes returns once the operator has been through all of a user, by having it repair that user twice.
func (r *rig) passes(user string) {
	r.t.Helper()
	for range 2 {
		r.klamm("quota set --user " + user + " --request-time 77")
		r.await("a repair", func() bool { return !r.shows("quota list", "77") })
	}
}
