package scale_test

import (
	"bufio"
	"cmp"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/klamm-io/klamm/test/internal/broker"
)

var profilesDir = flag.String("scale.profiles", "", "a directory for the first node's CPU and heap profiles of each step")

// profile begins the profiles of the next step, and returns what ends and saves them. A node that is down has none.
func (r *run) profile() (finish func()) {
	if *profilesDir == "" {
		return func() {}
	}
	node, cpu, ended := r.nodes[0], make(chan []byte, 1), make(chan struct{})
	go func() { cpu <- cpuProfile(r.http[node], ended) }()
	return func() {
		close(ended)
		if profile := <-cpu; len(profile) > 0 && !node.Exited() {
			name := filepath.Join(*profilesDir, fmt.Sprintf("%s-%d-%02d", filepath.Dir(r.Name()), r.size, len(r.steps)))
			broker.Must(r, cmp.Or(os.MkdirAll(*profilesDir, 0o750), os.WriteFile(name+".cpu", profile, 0o600),
				os.WriteFile(name+".heap", []byte(r.get(node, "/debug/pprof/heap")), 0o600)))
		}
	}
}

// cpuProfile covers the time from when a node listens until ended is closed, or as much of it as a node allows.
func cpuProfile(address string, ended <-chan struct{}) []byte {
	conn, err := net.Dial("tcp", address)
	for ; err != nil; conn, err = net.Dial("tcp", address) {
		select {
		case <-ended:
			return nil
		case <-time.After(pollPause):
		}
	}
	defer func() { _ = conn.Close() }()
	_, err = fmt.Fprintf(conn, "GET /debug/pprof/profile?seconds=50 HTTP/1.1\r\nHost: %s\r\n\r\n", address)
	<-ended
	// Go ends a profile early, and still sends it, when its client has no more to say.
	if cmp.Or(err, conn.(*net.TCPConn).CloseWrite()) != nil {
		return nil
	}
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return nil
	}
	defer func() { _ = response.Body.Close() }()
	if profile, err := io.ReadAll(response.Body); err == nil && response.StatusCode == http.StatusOK {
		return profile
	}
	return nil
}
