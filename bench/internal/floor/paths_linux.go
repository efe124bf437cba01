package floor

import (
	"context"
	"crypto/rand"
	"errors"
	"hash/crc32"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/klamm-io/klamm/bench/internal/machine"
)

const (
	// smallBytes is the size of an acknowledgement, of a fetch request, and of the header of its reply.
	smallBytes = 64
	// logBytes is the cached file that fetches go round in.
	logBytes = 64 << 20
)

// produce checks each request's CRC32C, appends the requests to a preallocated file, and acknowledges them.
func produce(ctx context.Context, file *os.File, bytes int) (exchange, error) {
	// The pages that the appends will take are then ones that were just in use; see machine.Settle.
	err := errors.Join(machine.Fill(ctx, file, maxBytes), file.Truncate(0))
	if refused := unix.Fallocate(int(file.Fd()), 0, 0, maxBytes); !errors.Is(refused, errors.ErrUnsupported) {
		err = errors.Join(err, refused)
	}
	request, replies := make([]byte, bytes), make([]byte, inFlight*smallBytes)
	_, _ = rand.Read(request) // it never fails
	table := crc32.MakeTable(crc32.Castagnoli)
	want, end := crc32.Checksum(request, table), int64(0)
	return exchange{request, smallBytes, func(to socket, requests []byte) error {
		for each := range slices.Chunk(requests, bytes) {
			if crc32.Checksum(each, table) != want {
				return errors.New("a request arrived damaged")
			}
		}
		if _, err := file.WriteAt(requests, end); err != nil {
			return err
		}
		end += int64(len(requests))
		return to.send(replies[:len(requests)/bytes*smallBytes], 0)
	}}, err
}

// fetch answers each request with a header, and the next range of the file by sendfile.
func fetch(ctx context.Context, file *os.File, bytes int) (exchange, error) {
	header, source, next := make([]byte, smallBytes), int(file.Fd()), 0
	return exchange{make([]byte, smallBytes), smallBytes + bytes, func(to socket, requests []byte) error {
		for range len(requests) / smallBytes {
			position := int64(next % (logBytes / bytes) * bytes)
			next++
			if err := errors.Join(to.send(header, unix.MSG_MORE), to.sendFile(source, position, bytes)); err != nil {
				return err
			}
		}
		return nil
	}}, machine.Fill(ctx, file, logBytes)
}
