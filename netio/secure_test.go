package netio

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/klamm-io/klamm/internal/auth/certs/certstest"
)

// secureRig also has the listener T, which asks for a certificate.
type secureRig struct {
	*rig
	net.Listener
	authority certstest.Authority
	writes    atomic.Int64 // to T's sockets
}

func startSecure(t *testing.T) *secureRig {
	t.Parallel()
	r := &secureRig{rig: newRig(t, nil), authority: certstest.NewAuthority(t)}
	r.start()
	config := r.authority.Config(r.authority.Issue("broker"))
	config.ClientAuth, r.Listener = tls.RequireAndVerifyClientCert, streamListener{r.listen("T")}
	r.server.Serve("T", Secure(r, config))
	return r
}

func (r *secureRig) Accept() (net.Conn, error) {
	socket, err := r.Listener.Accept()
	return countedSocket{socket, &r.writes}, err
}

type countedSocket struct {
	net.Conn
	writes *atomic.Int64
}

func (s countedSocket) Write(data []byte) (int, error) {
	s.writes.Add(1)
	return s.Conn.Write(data)
}

func (r *secureRig) dialAs(identity *certstest.Identity) client {
	config := r.authority.Config(identity)
	config.ServerName = "localhost"
	return client{tls.Client(r.dial("T").Conn, config), r.rig}
}

func (r *secureRig) dialSecurely() client { return r.dialAs(r.authority.Issue("alice")) }

func TestASessionKnowsItsClientsCertificate(t *testing.T) {
	r := startSecure(t)
	for name, c := range map[string]client{"alice": r.dialSecurely(), "nobody": r.dial("A")} {
		c.send(frame([]byte{whoAmI}))
		c.expect(frame([]byte(name)))
	}
}

func TestFramesOfAllSizesPassThroughTLSWhileWakesCutItsReads(t *testing.T) {
	r := startSecure(t)
	var frames []byte
	for _, size := range []int{1, recordBytes - sizeBytes, recordBytes, gatherBytes + 1, 1 << 20} {
		for _, kind := range []byte{echoNow, echoOffloaded, echoLater} {
			frames = append(frames, frame(noise(kind, size))...)
		}
	}
	c := r.dialSecurely().ping()
	c.pour(frames)
	c.expect(frames)
	r.awaitNoMemory()
}

func TestAPeerOverTLSGetsFilesInFewWrites(t *testing.T) {
	r := startSecure(t)
	r.makeFile(16 * gatherBytes)
	peer, large := r.dialSecurely().becomePeer(), frame(noise(echoNow, 16*gatherBytes))
	before := r.writes.Load()
	peer.pour(slices.Concat(large, frame([]byte{sendTheFile})))
	peer.expect(slices.Concat(large, r.content[1:]))
	if writes := r.writes.Load() - before; writes > 33 {
		t.Errorf("32 times gatherBytes and a little took %d writes", writes)
	}
}

func TestAFailedHandshakeIsReportedButAProbeIsNot(t *testing.T) {
	r := startSecure(t)
	connections := func(count int) {
		r.eventually("T's are counted", func(s Stats) bool { return s.Connections["T"] == count })
	}
	probe := r.dial("T")
	connections(1)
	r.must(probe.Close())
	connections(0)
	if len(r.noHandshake) > 0 {
		t.Fatalf("a probe was reported: %v", <-r.noHandshake)
	}

	for _, c := range []client{r.dial("T"), r.dialAs(certstest.NewAuthority(t).Issue("stranger"))} {
		c.pour(frame([]byte("echo")))
		if _, err := io.ReadFull(c, make([]byte, sizeBytes+len("echo"))); err == nil {
			t.Error("a client without a handshake was answered")
		}
	}
	connections(0)
	if reported := len(r.noHandshake); reported != 2 {
		t.Errorf("%d of 2 failures were reported", reported)
	}
}

func TestCloseWaitsForNoTLSClientAndBlamesNone(t *testing.T) {
	r := startSecure(t)
	config := r.authority.Config(r.authority.Issue("alice"))
	config.ServerName = "localhost"
	// These outlive the server, as the rig's own clients do not.
	silent, err := net.Dial("tcp", r.addresses["T"])
	r.must(err)
	deaf, err := tls.Dial("tcp", r.addresses["T"], config)
	r.must(err)
	r.lastly = func() {
		if len(r.noHandshake) > 0 {
			t.Errorf("reported: %v", <-r.noHandshake)
		}
		r.must(errors.Join(silent.Close(), deaf.NetConn().Close()))
	}
	c, data := client{deaf, r.rig}, frame(noise(echoNow, 16<<20))
	c.send(data)
	c.expect(data[:sizeBytes])
}

func TestAHandshakeThatNeverBeginsIsGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, began := newRig(t, nil), time.Now()
		r.startServer()
		near, far := net.Pipe()
		below := &gatherer{Conn: far}
		r.server.admit("T", &secureSocket{tls.Server(below, &tls.Config{}), below}, true)
		client{near, r}.expectClosed()
		if err := <-r.noHandshake; !errors.Is(err, context.DeadlineExceeded) || time.Since(began) != handshakeTime {
			t.Errorf("after %v: %v", time.Since(began), err)
		}
	})
}
