package kubernetes

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/netip"
	"strings"
	"sync/atomic"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/klamm-io/klamm/test/internal/broker"
	"github.com/klamm-io/klamm/test/internal/kube"
)

const (
	// bridge is the test's own address among the pods. It serves DNS and the Gateway.
	bridge        = "10.244.0.1"
	serviceDomain = "." + namespace + ".svc.cluster.local."
	resolverFile  = "nameserver " + bridge + "\nsearch " + namespace + ".svc.cluster.local svc.cluster.local cluster.local\noptions ndots:5\n"
)

// hardwareAddress follows from the IP address, so that no ARP entry is stale when an address is used again.
func hardwareAddress(address string) string {
	return fmt.Sprintf("02:00:00:00:00:%02x", netip.MustParseAddr(address).As4()[3])
}

// network answers DNS from the EndpointSlices, and passes TLS through as the TLSRoutes say. For want of a proxy, a
// Service's name resolves to its ready pods. Names in .test are the bridge's.
type network struct {
	*cluster
	// stale keeps the answers as they are, as a cache does.
	stale  bool
	tables atomic.Pointer[tables]
	// answers counts the addresses given out.
	answers atomic.Int64
}

type tables struct {
	addresses map[string][]string // by DNS name
	backends  map[string][]string // by the server name of a TLS handshake
}

func startNetwork(c *cluster) *network {
	n := &network{cluster: c}
	n.step()
	queries, err := net.ListenPacket("udp", bridge+":53")
	broker.Must(c.t, err)
	gateway, err := net.Listen("tcp", bridge+":443")
	broker.Must(c.t, err)
	c.t.Cleanup(func() { broker.Must(c.t, errors.Join(queries.Close(), gateway.Close())) })
	log := kube.Log(c.t, "the Gateway")
	go n.serveDNS(queries)
	go func() {
		for client, err := gateway.Accept(); err == nil; client, err = gateway.Accept() {
			go func() {
				if err := errors.Join(n.passThrough(client), client.Close()); err != nil {
					fmt.Fprintln(log, err)
				}
			}()
		}
	}()
	return n
}

func (n *network) step() {
	if n.stale {
		return
	}
	addresses := map[string][]string{kube.InsideName + ".cluster.local.": {bridge}}
	ports := map[string][]string{}
	for _, slice := range n.list("discovery.k8s.io/v1", "EndpointSlice") {
		service := slice.Text("metadata", "labels", "kubernetes.io/service-name")
		for _, endpoint := range slice.List("endpoints") {
			if endpoint.Text("conditions", "ready") != "true" {
				continue
			}
			address := endpoint.Texts("addresses")[0]
			addresses[service+serviceDomain] = append(addresses[service+serviceDomain], address)
			if host := endpoint.Text("hostname"); host != "" {
				addresses[host+"."+service+serviceDomain] = []string{address}
			}
			for _, port := range slice.List("ports") {
				key := service + ":" + port.Text("port")
				ports[key] = append(ports[key], address+":"+port.Text("port"))
			}
		}
	}
	backends := map[string][]string{kube.InsideName: {strings.TrimPrefix(n.URL, "https://")}}
	for _, route := range n.list("gateway.networking.k8s.io/v1", "TLSRoute") {
		backend := route.List("spec", "rules")[0].List("backendRefs")[0]
		backends[route.Texts("spec", "hostnames")[0]] = ports[backend.Text("name")+":"+backend.Text("port")]
	}
	n.tables.Store(&tables{addresses, backends})
}

func (n *network) resolve(name string) []string {
	if strings.HasSuffix(name, ".test.") {
		return []string{bridge}
	}
	return n.tables.Load().addresses[name]
}

func (n *network) serveDNS(socket net.PacketConn) {
	packet := make([]byte, 1500)
	for size, from, err := socket.ReadFrom(packet); err == nil; size, from, err = socket.ReadFrom(packet) {
		var query dnsmessage.Message
		if query.Unpack(packet[:size]) != nil || len(query.Questions) != 1 {
			continue
		}
		question := query.Questions[0]
		reply := dnsmessage.Message{Header: dnsmessage.Header{ID: query.ID, Response: true, Authoritative: true}, Questions: query.Questions}
		addresses := n.resolve(question.Name.String())
		if len(addresses) == 0 {
			reply.RCode = dnsmessage.RCodeNameError
		}
		for _, address := range addresses {
			if question.Type == dnsmessage.TypeA {
				n.answers.Add(1)
				reply.Answers = append(reply.Answers, dnsmessage.Resource{
					Header: dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class},
					Body:   &dnsmessage.AResource{A: netip.MustParseAddr(address).As4()},
				})
			}
		}
		if packed, err := reply.Pack(); err == nil {
			_, _ = socket.WriteTo(packed, from) // the resolver asks again
		}
	}
}

// eavesdropper keeps what is read from a connection, and writes nothing to it.
type eavesdropper struct {
	net.Conn
	heard bytes.Buffer
}

func (e *eavesdropper) Read(p []byte) (int, error) { return io.TeeReader(e.Conn, &e.heard).Read(p) }
func (e *eavesdropper) Write([]byte) (int, error)  { return 0, io.ErrClosedPipe }

func (n *network) passThrough(client net.Conn) error {
	var host string
	start := &eavesdropper{Conn: client}
	failure := tls.Server(start, &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		host = hello.ServerName
		return nil, io.EOF
	}}).Handshake()
	backends := n.tables.Load().backends[host]
	if len(backends) == 0 {
		return fmt.Errorf("no backend for %q: %w", host, failure)
	}
	server, err := net.Dial("tcp", backends[rand.N(len(backends))])
	if err != nil {
		return err
	}
	go func() {
		_, _ = io.Copy(server, io.MultiReader(&start.heard, client)) // the other direction reports the end
		_ = server.Close()
	}()
	passed, err := io.Copy(client, server)
	if passed == 0 {
		return fmt.Errorf("%s at %s sent nothing: %w", host, server.RemoteAddr(), cmp.Or(err, io.EOF))
	}
	return nil
}
