package kubernetes

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/test/internal/broker"
	"github.com/klamm-io/klamm/test/internal/kube"
)

func mustFail(t *testing.T, command broker.Command, reason string) {
	t.Helper()
	p := command.Start(t)
	if p.Wait() == 0 {
		t.Errorf("accepted; want %q", reason)
	} else {
		broker.Contains(t, p.Stderr(), reason)
	}
}

func template(t *testing.T, values string) broker.Command {
	return kube.Helm(t, "template", "demo", chart, "--values", broker.File(t, "values.yaml", values))
}

func TestTheAPIServerAcceptsWhatIsRendered(t *testing.T) {
	c := startControlPlane(t)
	variants, err := filepath.Glob("testdata/*.yaml")
	broker.Must(t, err)
	for _, values := range []string{
		"{}", "security: {enabled: false}\nserviceMonitor: {enabled: true}",
		"security: {nodeTLS: false, authorization: {type: none}}\nserviceMonitor: {enabled: true}\noperator: {enabled: false}",
	} {
		variants = append(variants, broker.File(t, "values.yaml", values))
	}
	for i, file := range variants {
		release := fmt.Sprintf("%s%d", strings.Repeat("r", 39), i) // the longest name
		kube.Helm(t, "lint", "--strict", chart, "--values", file).Run(t)
		c.Helm("install", release, chart, "--values", file).Run(t)
		pods := 0
		for _, object := range kube.Parse(t, c.Helm("get", "manifest", release).Run(t)) {
			_, err := c.TryApply(object)
			broker.Must(t, err)
			if replicas := object.Text("spec", "replicas"); replicas != "" {
				pods += number(t, replicas)
			}
		}
		// A pod is checked more closely than its template, and against the restricted standard.
		broker.Await(t, "the pods of "+file, func() bool {
			return len(c.Get(kube.Path("v1", "Pod", namespace, "")+"?labelSelector=app.kubernetes.io/instance="+release).List("items")) == pods
		})
	}
}

func TestImpossibleValuesAreRefusedWithTheirCause(t *testing.T) {
	listener := func(fields string) string { return "listeners: [{name: a, port: 9092, " + fields + "}]" }
	login := func(fields string) string {
		return listener("type: internal, tls: true, authentication: {" + fields + "}")
	}
	const (
		oauth   = "type: oauth, validIssuerUri: i, jwksEndpointUri: 'https://idp/keys', "
		outside = "configuration: {bootstrap: {host: k}, hostTemplate: 'k{nodeId}', parentRefs: [{name: g}]}"
		open    = "type: internal, tls: false"
	)
	for values, reason := range map[string]string{
		"replica: 3":                 "additional properties 'replica' not allowed",
		"replicas: 2":                "the first 3 brokers are the controllers",
		"controllers: {replicas: 2}": "'/controllers/replicas': value must be one of 1, 3, 5, 7",
		"volumes: []":                "'/volumes': minItems",
		"volumes: [{name: a, size: 1Gi}, {name: a, size: 1Gi}]": "two volumes have the name a",
		"volumes: [{name: klamm-tls, size: 1Gi}]":               "since klamm- begins",
		"volumes: [{name: a, size: 100m}]":                      "'/volumes/0/size'",

		"listeners: []": "'/listeners': minItems",
		listener(open + ", authentication: {type: mtls}"):                                            "'/listeners/0/tls': value must be 'true, since mtls needs TLS'",
		listener(open + ", authentication: {type: plain, secretName: s}"):                            "would show their secrets",
		listener(open + ", authentication: {" + oauth + "checkAudience: false}"):                     "would show their secrets",
		listener("type: external, tls: false, " + outside):                                           "by the name in the TLS handshake",
		listener("type: external, tls: true"):                                                        "missing property 'configuration'",
		listener("type: internal, tls: true, " + outside):                                            "only such a listener has a configuration",
		listener("type: nodeport, tls: true"):                                                        "one of 'internal', 'external'",
		listener("type: external, tls: true, " + strings.Replace(outside, "{nodeId}", "", 1)):        "hostTemplate",
		listener("type: external, tls: true, " + strings.Replace(outside, "host: k", "host: k2", 1)): "two external addresses are k2:443",
		listener("type: external, tls: true, "+outside) + "\nsecurity: {enabled: false}":             "an external listener needs TLS",
		listener(open + "}, {name: a, port: 9093, " + open):                                          "two listeners have the name a",
		listener(open + "}, {name: b, port: 9092, " + open):                                          "two listeners have the port 9092",
		listener(open + "}, {name: replication, port: 9093, " + open):                                "the nodes have a listener of this one",
		listener(open + "}, {name: b, port: 9644, " + open):                                          "9644 is for probes",
		listener(open + "}, {name: b, port: 9091, " + open):                                          "'/listeners/1/port': minimum",
		listener(open + "}, {name: '$(b)', port: 9093, " + open):                                     "'/listeners/1/name'",

		login("type: tls"):                   "one of 'none', 'scram-sha-512', 'mtls', 'plain', 'oauth'",
		login("type: plain"):                 "missing property 'secretName'",
		login("type: mtls, clientId: a"):     "'clientId' not allowed",
		login("type: oauth"):                 "'validIssuerUri', 'jwksEndpointUri', 'checkAudience'",
		login(oauth + "checkAudience: true"): "missing property 'clientId'",
		login(oauth + "checkAudience: false, introspectionEndpointUri: 'https://idp'"): "'introspectionEndpointUri' not allowed",
		login(oauth + "checkAudience: false, checkIssuer: false"):                      "checkIssuer': value must be true",
		login(oauth + "checkAudience: false, userNameClaim: '[a].[b]'"):                "userNameClaim",

		"security: {nodeTLS: false}": "authorization knows the nodes by their certificates",
		"security: {nodeTLS: false, requireSASL: true, authorization: {type: none}}": "no port may let anyone in",
		"security: {authorization: {type: none, superUsers: [a]}}":                   "since there are superUsers",
		"security: {authorization: {superUsers: ['User:a']}}":                        "a name without User:",
		"security: {authorization: {superUsers: ['a;User:b']}}":                      "superUsers/0",
		"security: {authorization: {type: opa}}":                                     "needs opa.authorizer.url",
		"tiering: {url: bucket}":                                                     "'/tiering/url'",
		"tiering: {secretName: s}":                                                   "since there is a secretName",

		"config: {log.dirs: /tmp}":                                 "the chart manages log.dirs; see the value volumes",
		"config: {Log.Dirs: /tmp}":                                 "Log.Dirs",
		"config: {log: {retention: 1}}":                            "'/config/log'",
		"config: {klamm.http.listener: ''}":                        "the chart manages klamm.http.listener",
		"config: {listener.name.controller.ssl.client.auth: none}": "the chart manages",
		"config: {broker.rack: a}\nzones: {enabled: true}":         "see the value zones",
		"config: {log.retention.ms: 9223372036854775807}":          "in quotes",
		"config: {delegation.token.secret.key: s}":                 "give it in env as KAFKA_DELEGATION_TOKEN_SECRET_KEY",
		"env: [{name: KAFKA_SUPER_USERS, value: a}]":               "the chart manages super.users",
		"env: [{name: KAFKA_KLAMM_SECRETS_KEY, value: a}]":         "is a secret",
		"env: [{name: POD_NAME, value: a}]":                        "the chart sets POD_NAME itself",
	} {
		mustFail(t, template(t, values), reason)
	}
	mustFail(t, kube.Helm(t, "template", "1.demo", chart), "the release's name")
}

func TestSettingsStayText(t *testing.T) {
	const rack = `a\b "c" <d> = #e {{ f }} $(g) ü \`
	values := fmt.Sprintf("security: {enabled: false}\nreplicas: 1\ncontrollers: {replicas: 1}\nconfig: {broker.rack: %q, "+
		"log.retention.bytes: 1099511627776, log.roll.ms: '9223372036854775807', auto.create.topics.enable: false, "+
		"ssl.principal.mapping.rules: \"DEFAULT\\nnum.partitions=7\"}", rack)
	c := startCluster(t)
	c.install("--values", broker.File(t, "values.yaml", values))
	c.awaitSettled()
	got := map[string]string{}
	for _, setting := range kube.Parse(t, "all: "+c.klamm("cluster", "config", "--broker", "0", "--all", "--json").Run(t))[0].List("all") {
		got[setting.Text("key")] = setting.Text("value")
	}
	for key, want := range map[string]string{
		"broker.rack": rack, "log.retention.bytes": "1099511627776", "log.roll.ms": "9223372036854775807",
		"auto.create.topics.enable": "false", "num.partitions": "1",
	} {
		if got[key] != want {
			t.Errorf("%s is %q, want %q", key, got[key], want)
		}
	}
}

func TestAPodWithoutItsZoneSaysWhy(t *testing.T) {
	mustFail(t, broker.Command{
		Args: []string{"sh", chart + "/files/start.sh"}, Env: []string{"POD_ROLE=broker", "KAFKA_NODE_ID=0", "KAFKA_BROKER_RACK="},
	}, "this pod has no label topology.kubernetes.io/zone")

	server := kube.Start(t)
	server.Apply(`{apiVersion: v1, kind: Node, metadata: {name: nowhere}}`)
	mustFail(t, broker.Command{Args: []string{filepath.Join(buildImage(t), "klamm-operator"), "--kubeconfig", server.Kubeconfig, "--zone-of", "nowhere"}},
		"node nowhere has no label topology.kubernetes.io/zone")
}
