package scale_test

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/klamm-io/klamm/test/internal/broker"
)

const (
	// clients is how many connections share a job.
	clients = 16
	// pollPause keeps the asking for a state from slowing its coming.
	pollPause = 20 * time.Millisecond
)

// A conn sends requests just as they are given. A real client would take more of the machine than the broker does.
type conn struct{ net.Conn }

func dial(address string) (conn, error) {
	socket, err := net.DialTimeout("tcp", address, broker.Patience)
	return conn{socket}, err
}

func (c conn) send(requests ...kmsg.Request) error {
	var frames []byte
	for _, request := range requests {
		frames = append(frames, kmsg.NewRequestFormatter().AppendRequest(nil, request, 0)...)
	}
	_, err := c.Write(frames)
	return err
}

func receive[Response kmsg.Response](c conn, request kmsg.Request) (Response, error) {
	response, size := request.ResponseKind().(Response), make([]byte, 4)
	if err := c.SetReadDeadline(time.Now().Add(broker.Patience)); err != nil {
		return response, err
	}
	if _, err := io.ReadFull(c, size); err != nil {
		return response, err
	}
	frame, headerBytes := make([]byte, binary.BigEndian.Uint32(size)), 4
	if _, err := io.ReadFull(c, frame); err != nil {
		return response, err
	}
	if response.IsFlexible() {
		headerBytes++
	}
	return response, response.ReadFrom(frame[headerBytes:])
}

func ask[Response kmsg.Response](c conn, request kmsg.Request) (response Response, err error) {
	if err := c.send(request); err != nil {
		return response, err
	}
	return receive[Response](c, request)
}

// askOnce asks on a connection of its own.
func askOnce[Response kmsg.Response](r *run, address string, request kmsg.Request) Response {
	c, err := dial(address)
	broker.Must(r, err)
	response, err := ask[Response](c, request)
	broker.Must(r, errors.Join(err, c.Close()))
	return response
}

// share has several connections to one broker do the jobs from 0 to count.
func share(address string, count int, job func(conn, int) error) error {
	var next atomic.Int64
	var group errgroup.Group
	for range min(clients, count) {
		group.Go(func() error {
			c, err := dial(address)
			if err != nil {
				return err
			}
			for i := int(next.Add(1)) - 1; i < count && err == nil; i = int(next.Add(1)) - 1 {
				err = job(c, i)
			}
			return errors.Join(err, c.Close())
		})
	}
	return group.Wait()
}

// persist repeats an attempt after the errors that clients retry. The first may take any time.
func persist(attempt func() error) error {
	err := attempt()
	for deadline := time.Now().Add(broker.Patience); kerr.IsRetriable(err) && time.Now().Before(deadline); err = attempt() {
		time.Sleep(pollPause)
	}
	return err
}

// batchOf returns an idempotent producer's batch of one record.
func batchOf(producer int64, sequence int32, value string) []byte {
	record, now := kmsg.Record{Value: []byte(value)}, time.Now().UnixMilli()
	record.Length = int32(len(record.AppendTo(nil)) - 1) // which takes one byte, for a short value
	return broker.Seal(kmsg.RecordBatch{
		Magic: 2, FirstTimestamp: now, MaxTimestamp: now, ProducerID: producer, FirstSequence: sequence,
		NumRecords: 1, Records: record.AppendTo(nil),
	})
}

// valuesOf reads batches of one record each.
func valuesOf(batches []byte) (values []string, err error) {
	for len(batches) > 0 {
		var batch kmsg.RecordBatch
		var record kmsg.Record
		if err := errors.Join(batch.ReadFrom(batches), record.ReadFrom(batch.Records)); err != nil {
			return nil, err
		}
		values, batches = append(values, string(record.Value)), batches[12+batch.Length:]
	}
	return values, nil
}
