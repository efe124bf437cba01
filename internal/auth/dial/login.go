package dial

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"
)

const (
	// maxReplyBytes is Kafka's default of sasl.server.max.receive.size, the limit in the other direction.
	maxReplyBytes = 512 << 10
	// loginVersion is of both requests. It has no tagged fields.
	loginVersion = 1
)

// logIn takes no note of the session's lifetime: a node's connection leaves Kafka's protocol straight afterwards.
func logIn(ctx context.Context, socket net.Conn, mechanism sasl.Mechanism, address string) error {
	if err := offer(socket, mechanism.Name()); err != nil {
		return err
	}
	session, message, err := mechanism.Authenticate(ctx, address)
	for done := false; err == nil && (!done || len(message) > 0); {
		var reply kmsg.SASLAuthenticateResponse
		if err := ask(socket, &kmsg.SASLAuthenticateRequest{SASLAuthBytes: message}, &reply); err != nil {
			return err
		}
		if code := kerr.TypedErrorForCode(reply.ErrorCode); code != nil {
			return &refusal{fmt.Errorf("%s: %.200q", code.Message, *cmp.Or(reply.ErrorMessage, new(""))),
				"check this end's sasl.jaas.config; the other end's log has the reason"}
		}
		if message = nil; !done {
			done, message, err = session.Challenge(reply.SASLAuthBytes)
		}
	}
	if err != nil {
		// Only the text is kept: an issuer's ECONNREFUSED must not pass for the death of the node that was dialled.
		return &refusal{errors.New(err.Error()), "check this end's sasl.* settings, and the other end's log"}
	}
	return nil
}

func offer(socket net.Conn, mechanism string) error {
	var reply kmsg.SASLHandshakeResponse
	if err := ask(socket, &kmsg.SASLHandshakeRequest{Mechanism: mechanism}, &reply); err != nil {
		return err
	}
	if code := kerr.TypedErrorForCode(reply.ErrorCode); code != nil {
		return &refusal{fmt.Errorf("%s: the listener takes %.32q", code.Message, reply.SupportedMechanisms),
			"check listener.security.protocol.map, and that the other end's sasl.enabled.mechanisms has the one in " +
				"sasl.mechanism.inter.broker.protocol or sasl.mechanism.controller.protocol"}
	}
	return nil
}

func ask(socket net.Conn, request kmsg.Request, reply kmsg.Response) error {
	request.SetVersion(loginVersion)
	reply.SetVersion(loginVersion)
	if err := socket.SetDeadline(time.Now().Add(patience)); err != nil {
		return err
	}
	if _, err := socket.Write(new(kmsg.RequestFormatter).AppendRequest(nil, request, 0)); err != nil {
		return err
	}
	const correlationBytes = 4
	var size uint32
	if err := binary.Read(socket, binary.BigEndian, &size); err != nil {
		return err
	}
	if size < correlationBytes || size > maxReplyBytes {
		return &refusal{fmt.Errorf("the reply claims %d bytes", size), "check whether the other end's listener needs TLS"}
	}
	frame := make([]byte, size)
	if _, err := io.ReadFull(socket, frame); err != nil {
		return err
	}
	return reply.ReadFrom(frame[correlationBytes:])
}
