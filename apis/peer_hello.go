package apis

import (
	"bytes"
	"net"
)

// AcceptPeer serves a connection that another node has opened, from its hello on.
type AcceptPeer func(listener string, correlationID int32, hello []byte, socket net.Conn)

// startPeer takes the connection out of the pipeline. What follows a hello is Klamm's own protocol.
func (s *Server) startPeer(from *session, r request) error {
	hello := bytes.Clone(r.rest)
	return from.conn.Hijack(func(socket net.Conn) { s.acceptPeer(from.conn.Listener(), r.CorrelationID, hello, socket) })
}
