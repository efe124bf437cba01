//go:build !linux

package netio

import (
	"errors"
	"net"
	"time"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/disk"
)

// LoopCount is how many event loops a server runs: none on this system, where every connection has a goroutine.
func LoopCount(*config.Broker) int { return 0 }

type loopGroup struct{}

func startLoops(*Server, int) (*loopGroup, error) { return &loopGroup{}, nil }

func (*loopGroup) attach(conn *Conn, socket *net.TCPConn) (start func(), err error) {
	return attachStream(conn, socket), nil
}

const hasSendfile = false

func sendfile(*net.TCPConn, disk.Range) error { return errors.ErrUnsupported }

func (*loopGroup) stalled() time.Duration { return 0 }

func (*loopGroup) stop() error { return nil }
