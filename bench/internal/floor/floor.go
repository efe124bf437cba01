// Package floor measures the least that a broker could cost on this machine: a server that has no protocol, no
// index and no second client, on one blocking loopback socket.
package floor

import "time"

// A Result is what the server's thread spent on some requests.
type Result struct {
	Requests  int64
	Wall, CPU time.Duration
}
