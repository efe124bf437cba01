package apis

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/await"
	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/wire"
	"github.com/klamm-io/klamm/netio"
)

// AcceptPeer serves a connection that another node has opened, from its hello on.
type AcceptPeer func(listener string, correlationID int32, hello []byte, socket net.Conn)

// startPeer takes the connection out of the pipeline. What follows a hello is Klamm's own protocol, all of which
// needs ClusterAction.
func (s *Server) startPeer(from *session, r request) error {
	hello := bytes.Clone(r.rest)
	from.identify(&r)
	r.dropFrame()
	s.census.remove(from)
	caller := from.caller
	return from.conn.Hijack(func(socket net.Conn) {
		if caller.Allows(s.stopping, kmsg.ACLOperationClusterAction, kmsg.ACLResourceTypeCluster, auth.ClusterName) {
			ctx, cancel := context.WithCancel(s.stopping)
			defer cancel()
			go expelIfRevoked(ctx, caller, from.conn)
			s.acceptPeer(caller.Listener, r.CorrelationID, hello, socket)
			return
		}
		reply, _ := encode(&r, helloRefusal{reason: wire.Errorf(kerr.ClusterAuthorizationFailed,
			"%s may not act as a node: add it to super.users, or allow it ClusterAction on the cluster.",
			caller.Pass.Identity().Principal)}, smallReplyBytes)
		// A client that has left its earlier replies unread must not keep this goroutine.
		_ = socket.SetWriteDeadline(time.Now().Add(refusalPatience))
		_, _ = socket.Write(reply) // the connection ends either way
	})
}

const (
	refusalPatience = 5 * time.Second
	// peerCheckInterval is how long a peer keeps its connection once it has lost its right.
	peerCheckInterval = time.Second
)

// expelIfRevoked stands in for a check of each message, since a peer's connection can last as long as the node.
func expelIfRevoked(ctx context.Context, caller wire.Caller, conn *netio.Conn) {
	for !caller.Pass.Open() && await.Sleep(ctx, peerCheckInterval) {
		caller.Pass.BeginRequest()
		if !caller.Could(ctx, kmsg.ACLOperationClusterAction, kmsg.ACLResourceTypeCluster, auth.ClusterName) {
			conn.Expel(fmt.Errorf("%q no longer has ClusterAction", caller.Pass.Identity().Principal))
			return
		}
	}
}

// helloRefusal is as much of a kmsg.Response as encode needs.
type helloRefusal struct {
	kmsg.Response
	reason error
}

func (helloRefusal) IsFlexible() bool { return false }

func (h helloRefusal) AppendTo(dst []byte) []byte { return append(dst, peer.RefuseHello(h.reason)...) }
