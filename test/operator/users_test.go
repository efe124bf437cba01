package operator

import (
	"crypto/tls"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/test/internal/broker"
	"github.com/klamm-io/klamm/test/internal/kube"
)

const (
	rights    = "authorization: {type: simple, acls: [{resource: {type: topic, name: orders}, operations: [Write]}]}, quotas: {producerByteRate: 1048576}"
	generated = "authentication: {type: scram-sha-512}"
	fromVault = "authentication: {type: scram-sha-512, password: {valueFrom: {secretKeyRef: {name: vault, key: password}}}}"
)

func (r *rig) password(name string) string { return r.get("Secret", name).Secret("password") }

func (r *rig) knowsNoUser() {
	r.t.Helper()
	r.equal(r.klamm("acl list --json")+r.klamm("quota list --json")+r.klamm("user list --json"), "[][][]")
}

func aChangedPasswordStays(r *rig) {
	operator := r.start()
	r.put(user, "ann", "{"+generated+", "+rights+", template: {secret: {metadata: {labels: {team: shop}, annotations: {note: old}}}}}")
	status, secret := r.ready(user, "ann").At("status"), r.get("Secret", "ann")
	first := secret.Secret("password")
	r.equal(status.Text("username")+" "+status.Text("secret"), "ann ann")
	r.equal(secret.Secret("sasl.jaas.config"), `org.apache.kafka.common.security.scram.ScramLoginModule required username="ann" password="`+first+`";`)
	r.equal(secret.Text("metadata", "labels", "team")+" "+secret.Text("metadata", "annotations", "note"), "shop old")
	r.equal(r.logsIn("ann", first), true)
	r.equal(r.shows("acl list", "User:ann"), true)

	r.setPassword("ann", "rotated")
	r.passes("ann")
	operator.Kill()
	r.patch("Secret", "ann", "metadata: {annotations: {reflected: 'yes'}}")
	r.put(user, "ann", "{"+generated+"}")
	restarted := r.start()
	r.ready(user, "ann")
	r.passes("ann")
	r.equal(r.logsIn("ann", "rotated"), true)
	r.equal(r.klamm("acl list --json"), "[]")
	metadata := r.get("Secret", "ann").At("metadata")
	r.equal(metadata.Text("labels", "team")+metadata.Text("annotations", "note")+metadata.Text("annotations", "reflected"), "yes")

	admin := kadm.NewClient(broker.Client(r.t, r.node.Address, kgo.DialTLSConfig(r.authority.Config(r.authority.Issue("root")))))
	_, err := admin.AlterUserSCRAMs(broker.Context(r.t), []kadm.DeleteSCRAM{{User: "ann", Mechanism: kadm.ScramSha512}}, nil)
	broker.Must(r.t, err)
	r.passes("ann")
	r.equal(r.klamm("user list"), "NAME MECHANISM ITERATIONS ann SCRAM-SHA-256 4096")

	r.patch("Secret", "ann", "stringData: {password: edited}")
	r.await("the edited password", func() bool { return r.logsIn("ann", "edited") })
	r.passes("ann")
	r.klamm("user delete ann")
	r.refused(user, "ann", "PasswordDeleted", "delete the Secret ann")
	r.equal(r.klamm("user list --json"), "[]")
	r.Delete(r.path("Secret", "ann"))
	r.await("a new password", func() bool { return r.password("ann") != "" && r.logsIn("ann", r.password("ann")) })
	r.equal(r.logsIn("ann", "edited"), false)
	for _, password := range []string{first, "edited", r.password("ann")} {
		r.equal(strings.Contains(operator.Stderr()+restarted.Stderr()+fmt.Sprint(r.get(user, "ann")), password), false)
	}

	r.remove(user, "ann")
	r.knowsNoUser()
	r.equal(r.get("Secret", "ann") == nil, true)
}

func aNewClusterGetsThePasswords(r *rig) {
	r.start()
	r.put(user, "ann", "{"+generated+"}")
	r.ready(user, "ann")
	password := r.password("ann")
	r.node.Kill()
	r.node.Dir = r.t.TempDir()
	r.node.Launch()
	r.node.AwaitOutput("is ready")
	r.await("the password", func() bool { return r.logsIn("ann", password) })
}

func aPasswordFollowsItsSecret(r *rig) {
	r.setPassword("ann", "before")
	operator := r.start("--resync", "1h")
	r.put(user, "ann", "{"+fromVault+", "+rights+"}")
	r.refused(user, "ann", "InvalidResource", `there is no Secret "vault"`)
	r.equal(r.klamm("acl list --json"), "[]")
	r.putSecret("vault", "one\n")
	r.ready(user, "ann")
	r.equal(r.logsIn("ann", "one"), true)

	const awkward = `t"w\o`
	r.putSecret("vault", awkward)
	r.await("the second password", func() bool { return r.logsIn("ann", awkward) })
	broker.Klamm(r.t, r.scramLogin, "topic", "list", "--command-config", broker.File(r.t, "ann.properties",
		"security.protocol=SASL_PLAINTEXT\nsasl.mechanism=SCRAM-SHA-512\nsasl.jaas.config="+
			strings.ReplaceAll(r.get("Secret", "ann").Secret("sasl.jaas.config"), `\`, `\\`))).Run(r.t)

	operator.Stop()
	r.setPassword("ann", "rotated")
	r.patch("Secret", "vault", "stringData: {unrelated: key}")
	operator = r.start()
	r.passes("ann")
	r.equal(r.logsIn("ann", "rotated"), true)
	operator.Stop()
	r.putSecret("vault", "three")
	r.start()
	r.await("the third password", func() bool { return r.logsIn("ann", "three") })
	r.remove(user, "ann")
	r.equal(r.password("vault"), "three")
}

func foreignSecretsAreLeftAlone(r *rig) {
	r.putSecret("ann", "theirs")
	r.putSecret("bob-issued", "theirs")
	r.setPassword("ann", "her own")
	before := fmt.Sprint(r.get("Secret", "ann"), r.get("Secret", "bob-issued"))
	r.start()
	for name, spec := range map[string]string{"ann": "{" + generated + "}", "bob": "{authentication: {type: tls}}"} {
		r.put(user, name, spec)
		r.refused(user, name, "NotOwned", "klamm.io/owner=events/"+name)
		r.equal(r.get("Certificate", name) == nil, true)
		r.remove(user, name)
	}
	r.equal(fmt.Sprint(r.get("Secret", "ann"), r.get("Secret", "bob-issued")), before)
	r.equal(r.logsIn("ann", "her own"), true)

	r.put(user, "ann", "{"+generated+"}")
	r.patch("Secret", "ann", "metadata: {annotations: {klamm.io/owner: events/ann}}")
	r.ready(user, "ann")
	r.equal(r.logsIn("ann", "theirs"), true)
}

func aUserChangesItsAuthentication(r *rig) {
	r.setPassword("ann", "her own")
	r.start()
	r.put(user, "ann", "{"+rights+"}")
	r.equal(r.ready(user, "ann").Text("status", "secret"), "")
	r.equal(r.shows("acl list", "User:ann") && r.shows("quota list", "ann"), true)
	r.remove(user, "ann")
	r.equal(r.klamm("acl list --json")+r.klamm("quota list --json"), "[][]")
	r.equal(r.logsIn("ann", "her own"), true)

	r.put(user, "ann", "{"+generated+", "+rights+"}")
	r.ready(user, "ann")
	r.put(user, "ann", "{authentication: {type: tls}}")
	r.refused(user, "ann", "CertificatePending", "")
	r.equal(r.password("ann"), "")
	r.put(user, "ann", "{"+generated+", "+rights+"}")
	r.ready(user, "ann")
	r.equal(r.logsIn("ann", r.password("ann")), true)
	r.put(user, "ann", "{authentication: {type: tls-external}, "+rights+"}")
	r.equal(r.ready(user, "ann").Text("status", "username"), "CN=ann")
	r.equal(r.shows("acl list", "User:CN=ann") && !r.shows("acl list", "User:ann") && r.get("Secret", "ann") == nil, true)
	r.put(user, "ann", "{quotas: {producerByteRate: 0}}")
	r.refused(user, "ann", "InvalidResource", "producerByteRate")
	r.remove(user, "ann")
	r.knowsNoUser()
}

// issue does as cert-manager would, and returns the certificate.
func (r *rig) issue(certificate kube.Object) string {
	spec := certificate.At("spec")
	identity, metadata := r.authority.Issue(spec.Text("commonName")), spec.At("secretTemplate")
	metadata["name"], metadata["namespace"] = spec.Text("secretName"), r.namespace
	_, err := r.TryApply(kube.Object{"apiVersion": "v1", "kind": "Secret", "type": "kubernetes.io/tls", "metadata": map[string]any(metadata), "data": map[string][]byte{
		"tls.crt": identity.ChainPEM(), "tls.key": identity.KeyPEM(), "ca.crt": r.authority.TrustStore("PEM"),
	}})
	broker.Must(r.t, err)
	r.Patch(certificate.Path()+"/status", kube.Parse(r.t, "status: {conditions: [{type: Ready, status: 'True'}]}")[0])
	return string(identity.ChainPEM())
}

func certificatesComeFromCertManager(r *rig) {
	r.klamm("topic create orders")
	r.start()
	r.put(user, "ann", "{authentication: {type: tls, validityDays: 10, renewalDays: 2}, "+rights+"}")
	r.refused(user, "ann", "CertificatePending", "waiting for cert-manager")
	certificate := r.get("Certificate", "ann")
	spec := certificate.At("spec")
	r.equal(spec.Text("issuerRef", "name")+" "+spec.Text("duration")+" "+spec.Text("renewBefore"), "events-clients-ca 240h0m0s 48h0m0s")

	for range 2 { // the second is a renewal
		issued := r.issue(certificate)
		r.await("the copy", func() bool { return r.get("Secret", "ann").Secret("user.crt") == issued })
		r.equal(r.ready(user, "ann").Text("status", "username"), "CN=ann")
		secret, config := r.get("Secret", "ann"), r.authority.Config()
		pair, err := tls.X509KeyPair([]byte(secret.Secret("user.crt")), []byte(secret.Secret("user.key")))
		broker.Must(r.t, err)
		config.Certificates = []tls.Certificate{pair}
		client := broker.Client(r.t, r.node.Address, kgo.DialTLSConfig(config))
		broker.Must(r.t, client.ProduceSync(broker.Context(r.t), &kgo.Record{Topic: "orders"}).FirstErr())
		broker.Contains(r.t, broker.Klamm(r.t, r.node.Address, "topic", "list", "--command-config", broker.File(r.t, "ann.properties", fmt.Sprintf(
			"security.protocol=SSL\nssl.keystore.type=PKCS12\nssl.keystore.location=%s\nssl.keystore.password=%s\nssl.truststore.type=PEM\nssl.truststore.location=%s",
			broker.File(r.t, "user.p12", secret.Secret("user.p12")), secret.Secret("user.password"), broker.File(r.t, "ca.crt", secret.Secret("ca.crt"))))).Run(r.t), "orders")
	}
	versions := func() string { return fmt.Sprint(r.get("Secret", "ann"), r.get("Certificate", "ann")) }
	before := versions()
	r.passes("CN=ann")
	r.equal(versions(), before)

	r.remove(user, "ann")
	r.knowsNoUser()
	r.equal(len(r.get("Secret", "").List("items"))+len(r.get("Certificate", "").List("items")), 0)
}
