package kubernetes

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"testing"

	"github.com/go-jose/go-jose/v4"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/klamm-io/klamm/internal/auth/certs/certstest"
	"github.com/klamm-io/klamm/internal/auth/oauth/oauthtest"
	"github.com/klamm-io/klamm/test/internal/broker"
)

const (
	bootstrapHost = "demo-bootstrap." + namespace + ".svc"
	partitions    = 3
)

func inside(port int) string { return fmt.Sprint(bootstrapHost, ":", port) }

// trusting returns TLS that checks the brokers as the chart's notes tell clients to.
func (c *cluster) trusting(own ...tls.Certificate) *tls.Config {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(c.secret("demo-cluster-ca").Secret("ca.crt")))
	config := &tls.Config{RootCAs: roots}
	if len(own) > 0 { // it is shown even to a server that names other authorities
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &own[0], nil }
	}
	return config
}

func (c *cluster) keyPair(certificate, key string) tls.Certificate {
	c.t.Helper()
	pair, err := tls.X509KeyPair([]byte(certificate), []byte(key))
	broker.Must(c.t, err)
	return pair
}

func (c *cluster) issue(authority certstest.Authority, name string) tls.Certificate {
	identity := authority.Issue(name)
	return c.keyPair(string(identity.ChainPEM()), string(identity.KeyPEM()))
}

func byScram(user, password string) kgo.Opt {
	return kgo.SASL(scram.Auth{User: user, Pass: password}.AsSha512Mechanism())
}

func (c *cluster) setPassword(user, password string) {
	c.t.Helper()
	command := c.klamm("user", "set", user)
	command.Stdin = password
	command.Run(c.t)
}

// startIssuer serves the keys of OAuth tokens as issuer.test, under an authority that only the Secret issuer holds.
func (c *cluster) startIssuer() *oauthtest.Issuer {
	issuer, authority := oauthtest.New(c.t, oauthtest.NewKey(c.t, "first", jose.ES256)), certstest.NewAuthority(c.t)
	listener, err := net.Listen("tcp", bridge+":8443")
	broker.Must(c.t, err)
	server := &http.Server{Handler: issuer, TLSConfig: authority.Config(authority.Issue("issuer", "issuer.test"))}
	go func() { _ = server.ServeTLS(listener, "", "") }() // until it is closed
	c.t.Cleanup(func() { broker.Must(c.t, server.Close()) })
	c.putSecret("issuer", map[string]string{"root.pem": string(authority.TrustStore("PEM"))})
	return issuer
}

// door is a way into the cluster.
type door struct {
	address string
	options []kgo.Opt
}

func through(address string, options ...kgo.Opt) door { return door{address, options} }

// write sends a value to each partition of a topic, and so to each of its leaders.
func (d door) write(t *testing.T, topic, value string) error {
	client := broker.Client(t, d.address, slices.Concat(d.options, []kgo.Opt{kgo.RecordPartitioner(kgo.ManualPartitioner())})...)
	defer client.Close()
	var records []*kgo.Record
	for partition := range int32(partitions) {
		records = append(records, &kgo.Record{Topic: topic, Partition: partition, Value: []byte(value)})
	}
	return client.ProduceSync(broker.Context(t), records...).FirstErr()
}

// mustWrite waits for a user or an ACL to reach every broker. A try that fails may have written to some partitions.
func (d door) mustWrite(t *testing.T, topic, value string) {
	t.Helper()
	broker.Await(t, "the right to write "+value, func() bool {
		err := d.write(t, topic, value)
		if !errors.Is(err, kerr.TopicAuthorizationFailed) && !errors.Is(err, kerr.ClusterAuthorizationFailed) &&
			!errors.Is(err, kerr.SaslAuthenticationFailed) {
			broker.Must(t, err)
		}
		return err == nil
	})
}

// mustRead returns once it has found each value in each partition.
func (d door) mustRead(t *testing.T, topic string, values ...string) {
	t.Helper()
	client := broker.Client(t, d.address, slices.Concat(d.options, []kgo.Opt{kgo.ConsumeTopics(topic)})...)
	defer client.Close()
	unread := map[string]bool{}
	for partition := range partitions {
		for _, value := range values {
			unread[fmt.Sprint(partition, " ", value)] = true
		}
	}
	for ctx := broker.Context(t); len(unread) > 0; {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			t.Fatalf("%s: %v, with %v unread", d.address, err, unread)
		}
		for record := range fetches.RecordsAll() {
			delete(unread, fmt.Sprint(record.Partition, " ", string(record.Value)))
		}
	}
}

// describe asks once for a topic's metadata.
func (d door) describe(t *testing.T, topic string) (*kmsg.MetadataResponse, error) {
	client := broker.Client(t, d.address, d.options...)
	defer client.Close()
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &topic}}
	response, err := request.RequestWith(broker.Context(t), client.SeedBrokers()[0])
	if err != nil {
		return nil, err
	}
	return response, kerr.ErrorForCode(response.Topics[0].ErrorCode)
}

// mustBeShut fails unless the login, or the handshake, is refused.
func (d door) mustBeShut(t *testing.T) {
	t.Helper()
	response, err := d.describe(t, "orders")
	// Before a login, Metadata is answered with only an error.
	isServed := response != nil && (len(response.Brokers) > 0 || !errors.Is(err, kerr.ClusterAuthorizationFailed))
	if failure, ok := errors.AsType[*net.OpError](err); isServed || ok && failure.Op == "dial" {
		t.Fatalf("%s: want a refused login, got %v", d.address, err)
	}
}
