package peer

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"time"
)

const (
	// maxFrameBytes holds the snapshot of several million partitions.
	maxFrameBytes = 512 << 20
	// patience is how long a peer that owes bytes may be silent before its connection is given up. TCP alone would
	// wait for minutes on a host that is frozen or cut off.
	patience = 3 * time.Second
	// stepBytes is how much of a frame moves under one deadline, and is allocated before it has arrived.
	stepBytes = 128 << 10
	sizeBytes = 4
)

var errFrameSize = errors.New("the frame is too large")

func checkFrameSize(size, limit int) error {
	if size > limit {
		return fmt.Errorf("%w: %d bytes, and the limit is %d", errFrameSize, size, limit)
	}
	return nil
}

// writeFrame sends a payload behind its size.
func writeFrame(socket net.Conn, payload []byte) error {
	if err := checkFrameSize(len(payload), maxFrameBytes); err != nil {
		return err
	}
	first := min(len(payload), stepBytes)
	step := binary.BigEndian.AppendUint32(make([]byte, 0, sizeBytes+first), uint32(len(payload)))
	step, rest := append(step, payload[:first]...), payload[first:]
	for len(step) > 0 {
		if err := socket.SetWriteDeadline(time.Now().Add(patience)); err != nil {
			return err
		}
		if _, err := socket.Write(step); err != nil {
			return err
		}
		next := min(len(rest), stepBytes)
		step, rest = rest[:next], rest[next:]
	}
	return nil
}

// readFrame waits for a frame to begin for as long as it is told to. It reads nothing beyond the frame.
func readFrame(socket net.Conn, limit int, wait time.Duration) ([]byte, error) {
	var header [sizeBytes]byte
	if err := readWithin(socket, header[:], wait); err != nil {
		return nil, err
	}
	size := int(binary.BigEndian.Uint32(header[:]))
	if err := checkFrameSize(size, limit); err != nil {
		return nil, err
	}
	var payload []byte
	for have := 0; have < size; have = len(payload) {
		step := min(size-have, stepBytes)
		payload = slices.Grow(payload, step)[:have+step]
		if err := readWithin(socket, payload[have:], patience); err != nil {
			return nil, err
		}
	}
	return payload, nil
}

func readWithin(socket net.Conn, into []byte, wait time.Duration) error {
	if err := socket.SetReadDeadline(time.Now().Add(wait)); err != nil {
		return err
	}
	_, err := io.ReadFull(socket, into)
	return err
}

// hangUp closes a connection that has nothing more to deliver, so an error means nothing.
func hangUp(socket net.Conn) { _ = socket.Close() }
