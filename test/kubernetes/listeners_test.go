package kubernetes

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/klamm-io/klamm/internal/auth/certs/certstest"
	"github.com/klamm-io/klamm/internal/auth/oauth/oauthtest"
	"github.com/klamm-io/klamm/test/internal/broker"
)

// awkward is a password that means something to a shell, to JAAS and to a config provider.
const awkward = `a "b" \c $(exit 1) ${env:HOME}; user_eve="x" ü\`

func TestClientsLogInThroughEveryListener(t *testing.T) {
	c := startCluster(t)
	issuer := c.startIssuer()
	c.putSecret("passwords", map[string]string{"pat.smith": awkward + "\r\n", "other": "unused"})
	broker.Contains(t, c.install("--values", "testdata/listeners.yaml"), inside(9095), "oauth.kafka.test:443 (SASL_SSL, authentication oauth)")
	c.awaitSettled()
	c.setPassword("sam", "secret")

	encrypted := kgo.DialTLSConfig(c.trusting())
	ofAClient := c.issue(c.certificates.authorities["demo-clients-ca"], "max")
	certified := kgo.DialTLSConfig(c.trusting(ofAClient))
	forged := kgo.DialTLSConfig(c.trusting(c.issue(certstest.NewAuthority(t), "max")))
	byToken := func(changes oauthtest.Claims) kgo.Opt {
		return kgo.SASL(oauth.Auth{Token: issuer.Token("sub-1", changes)}.AsMechanism())
	}
	for _, kind := range []struct {
		name, principal string
		port            int
		right, wrong    []kgo.Opt
	}{
		{"none", "ANONYMOUS", 9093, []kgo.Opt{encrypted}, nil},
		{"scram", "sam", 9095, []kgo.Opt{encrypted, byScram("sam", "secret")}, []kgo.Opt{encrypted, byScram("sam", "guess")}},
		{"mtls", "CN=max", 9096, []kgo.Opt{certified}, []kgo.Opt{forged}},
		{"plain", "pat.smith", 9097, []kgo.Opt{encrypted, kgo.SASL(plain.Auth{User: "pat.smith", Pass: awkward}.AsMechanism())},
			[]kgo.Opt{encrypted, kgo.SASL(plain.Auth{User: "eve", Pass: "x"}.AsMechanism())}},
		{"oauth", "olga", 9098, []kgo.Opt{encrypted, byToken(oauthtest.Claims{"preferred_username": "olga"})},
			[]kgo.Opt{encrypted, byToken(oauthtest.Claims{"aud": "billing"})}},
	} {
		t.Log(kind.name)
		c.klamm("topic", "create", kind.name, "-p", fmt.Sprint(partitions)).Run(t)
		c.klamm("acl", "add", "--principal", "User:"+kind.principal, "--operation", "read,write", "--topic", kind.name).Run(t)
		for _, address := range []string{inside(kind.port), kind.name + ".kafka.test:443"} {
			way := through(address, kind.right...)
			way.mustWrite(t, kind.name, address)
			way.mustRead(t, kind.name, address)
			if _, err := way.describe(t, "foreign"); !errors.Is(err, kerr.TopicAuthorizationFailed) {
				t.Errorf("%s, on a topic without an ACL: %v", address, err)
			}
			through(address, kind.wrong...).mustBeShut(t)
			if kind.wrong != nil {
				through(address, encrypted).mustBeShut(t)
			}
		}
	}
	through(inside(9092)).mustRead(t, "none", inside(9093))
	through(inside(9094), byScram("sam", "secret")).mustRead(t, "scram", inside(9095))
	through(inside(9094)).mustBeShut(t)

	t.Log("The ports for nodes take no client")
	for _, port := range []string{":9090", ":9091"} {
		for _, config := range []*tls.Config{c.trusting(), c.trusting(ofAClient)} {
			connection, err := tls.Dial("tcp", "demo-0.demo-nodes.default.svc"+port, config)
			broker.Must(t, err)
			broker.Must(t, connection.SetDeadline(time.Now().Add(broker.Patience)))
			_, err = connection.Read(make([]byte, 1)) // in TLS 1.3 a refusal comes after the handshake
			broker.Contains(t, fmt.Sprint(errors.Join(err, connection.NetConn().Close())), "remote error: tls")
		}
	}

	t.Log("A super user needs no ACL, and each broker has its own host and its machine's zone")
	c.setPassword("root", "secret")
	root := through("scram.kafka.test:443", encrypted, byScram("root", "secret"))
	root.mustWrite(t, "mtls", "root")
	metadata, err := root.describe(t, "mtls")
	broker.Must(t, err)
	racks := map[string]bool{}
	for _, node := range metadata.Brokers {
		machine := c.kubelet.pods[fmt.Sprint("demo-", node.NodeID)].Text("spec", "nodeName")
		zone := fmt.Sprint("zone-", number(t, strings.TrimPrefix(machine, "machine-"))/2)
		if racks[*node.Rack] = true; *node.Rack != zone || node.Host != fmt.Sprintf("scram-%d.kafka.test", node.NodeID) {
			t.Errorf("broker %d in %s has the rack %s and the host %s", node.NodeID, zone, *node.Rack, node.Host)
		}
	}
	if len(racks) != 3 {
		t.Errorf("racks: %v", racks)
	}

	checkScrapes(c)
	checkRenewal(c)
	checkOperator(c)
	for _, p := range c.kubelet.pods {
		if log := c.kubelet.logOf(p); strings.Contains(log, "user_eve") || strings.Contains(log, "no effect") {
			t.Errorf("%s logs a password or an idle setting:\n%s", p.Name(), log)
		}
	}
}

// checkOperator has the chart's operator make a topic and a user of each kind, who then use their Secrets.
func checkOperator(c *cluster) {
	const resource = `{apiVersion: kafka.strimzi.io/v1, kind: %s, spec: %s,
		metadata: {name: %s, namespace: default, labels: {strimzi.io/cluster: demo}}}`
	const user = `{authentication: {type: %s},
		authorization: {type: simple, acls: [{resource: {type: topic, name: managed}, operations: [Write]}]}}`
	c.Apply(fmt.Sprintf(resource, "KafkaTopic", "{partitions: 3}", "managed"))
	c.Apply(fmt.Sprintf(resource, "KafkaUser", fmt.Sprintf(user, "scram-sha-512"), "ann"))
	c.Apply(fmt.Sprintf(resource, "KafkaUser", fmt.Sprintf(user, "tls"), "node"))
	for name, kind := range map[string]string{"managed": "KafkaTopic", "ann": "KafkaUser", "node": "KafkaUser"} {
		c.await(name, func() bool {
			return c.get("kafka.strimzi.io/v1", kind, name).Condition("Ready").Text("status") == "True"
		})
	}
	through(inside(9095), kgo.DialTLSConfig(c.trusting()), byScram("ann", c.secret("ann").Secret("password"))).mustWrite(c.t, "managed", "ann")
	namesake := through(inside(9096), kgo.DialTLSConfig(c.trusting(c.keyPair(c.secret("node").Secret("user.crt"), c.secret("node").Secret("user.key")))))
	namesake.mustWrite(c.t, "managed", "node")
	if _, err := namesake.describe(c.t, "scram"); !errors.Is(err, kerr.TopicAuthorizationFailed) {
		c.t.Errorf("a user with the nodes' common name has their rights: %v", err)
	}
}

// checkScrapes reads each node's metrics as the ServiceMonitor says, which its KafkaUser must allow.
func checkScrapes(c *cluster) {
	endpoint := c.get("monitoring.coreos.com/v1", "ServiceMonitor", "demo").List("spec", "endpoints")[0]
	read := func(keys ...string) string {
		source := endpoint.At("tlsConfig").At(keys...)
		return c.secret(source.Text("name")).Secret(source.Text("key"))
	}
	config := c.trusting(c.keyPair(read("cert", "secret"), read("keySecret")))
	config.ServerName, config.RootCAs = endpoint.Text("tlsConfig", "serverName"), x509.NewCertPool()
	config.RootCAs.AppendCertsFromPEM([]byte(read("ca", "secret")))
	scrape := func(address string) string {
		client := http.Client{Transport: &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}}
		response, err := client.Get(endpoint.Text("scheme") + "://" + address + ":9644/metrics")
		broker.Must(c.t, err)
		text, err := io.ReadAll(response.Body)
		broker.Must(c.t, errors.Join(err, response.Body.Close()))
		return response.Status + string(text)
	}
	addresses := c.network.resolve("demo-nodes" + serviceDomain)
	for _, address := range addresses {
		c.await("the metrics of a topic", func() bool { return strings.Contains(scrape(address), `topic="scram"`) })
	}
	config.GetClientCertificate = nil
	broker.Contains(c.t, scrape(addresses[0]), "401 Unauthorized")
}

// checkRenewal has every running broker serve renewed certificates.
func checkRenewal(c *cluster) {
	for secret, address := range map[string]string{
		"demo-nodes": "demo-%d.demo-nodes.default.svc:9095", "demo-listener-xscram": "scram-%d.kafka.test:443",
	} {
		c.certificates.renew(secret)
		c.certificates.step()
		renewed := c.keyPair(c.secret(secret).Secret("tls.crt"), c.secret(secret).Secret("tls.key"))
		for id := range 3 {
			c.await("the new certificate of "+secret, func() bool {
				connection, err := tls.Dial("tcp", fmt.Sprintf(address, id), c.trusting())
				broker.Must(c.t, err)
				broker.Must(c.t, connection.Close())
				return connection.ConnectionState().PeerCertificates[0].Equal(renewed.Leaf)
			})
		}
	}
}
