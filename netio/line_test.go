package netio

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/klamm-io/klamm/internal/disk"
)

// serveLine echoes frames, of which some must wait and some ask for the file, and answers a wake with its turn.
func (r *rig) serveLine(socket net.Conn) {
	var out Output
	turns := make(chan struct{}, 1)
	line, err := NewLine(r.server.loops, socket, func() {
		select {
		case turns <- struct{}{}:
		default:
		}
	})
	if err != nil {
		r.Error(err)
		return
	}
	defer out.Reset()
	defer line.Close()
	if line.Wake() {
		<-turns
	}
	out.Bytes = append(out.Bytes, greeting...)
	if _, err := line.Send(&out, true); err != nil {
		return
	}
	_ = line.Pump(64, func(data []byte, mayBlock bool) (used, wanted int, err error) {
		for err == nil {
			in := input{data: data[used:]}
			if wanted = in.wanted(); !in.hasFrame() {
				break
			}
			if err = r.answerOnLine(&out, in.data[:wanted], mayBlock); err == nil {
				used += wanted
			}
		}
		if done, sendErr := line.Send(&out, mayBlock); sendErr != nil {
			err = sendErr
		} else if !done {
			err = ErrWouldBlock
		}
		return used, wanted, err
	})
}

func (r *rig) answerOnLine(out *Output, request []byte, mayBlock bool) error {
	switch kind := request[sizeBytes]; {
	case kind == echoOffloaded && !mayBlock:
		return ErrWouldBlock
	case kind == sendTheFile || kind == fail:
		file, err := r.file.Pin()
		span := disk.Range{File: file, Position: 1, Length: int64(len(r.content) - 1)}
		if kind == fail {
			span.Position = int64(len(r.content))
		}
		out.AppendFile(&span)
		return err
	default:
		out.Bytes = append(out.Bytes, request...)
		return nil
	}
}

func TestALineCarriesMessagesAndFilesInOrderWhateverHasToWait(t *testing.T) {
	onBothTransports(t, nil, func(r *rig) {
		r.makeFile(64 * socketBytes)
		peer := r.dial("A").ping().becomePeer()
		r.awaitNoMemory()
		var sent, want []byte
		for i, kind := range []byte{echoNow, echoOffloaded, sendTheFile, echoNow, echoNow, echoOffloaded, sendTheFile} {
			request := frame(noise(kind, 1+i*i*i*20_000))
			if sent = append(sent, request...); kind == sendTheFile {
				request = r.content[1:]
			}
			want = append(want, request...)
		}
		peer.pour(sent)
		r.dial("A").ping() // while the peer does not read
		peer.expect(want)
		peer.send(frame([]byte{fail})) // a range past the end of the file
		peer.expectClosed()
		r.awaitConnections(1)
	})
}

func TestAbortEndsALineThatWaitsToReadAndToWrite(t *testing.T) {
	onBothTransports(t, nil, func(r *rig) {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		r.must(err)
		defer func() { r.must(listener.Close()) }()
		socket, err := net.Dial("tcp", listener.Addr().String())
		r.must(err)
		if r.streams {
			socket = struct{ net.Conn }{socket}
		}
		line, err := NewLine(r.server.loops, socket, nil)
		r.must(err)
		defer line.Close()
		far, err := listener.Accept()
		r.must(err)
		defer func() { r.must(far.Close()) }()

		ended := make(chan error)
		go func() { ended <- line.Pump(64, func([]byte, bool) (int, int, error) { return 0, 1, nil }) }()
		go func() {
			_, err := line.Send(&Output{Bytes: make([]byte, 64<<20)}, true)
			ended <- err
		}()
		_, err = io.ReadFull(far, make([]byte, 1))
		r.must(err)
		cause := errors.New("on purpose")
		line.Abort(cause)
		for range 2 {
			if err := <-ended; !errors.Is(err, cause) {
				r.Errorf("ended with %v", err)
			}
		}
	})
}

func TestAnInboxLosesNothingAndGrowsOnlyAsBytesArrive(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var stream, got []byte
		for _, size := range rapid.SliceOf(rapid.IntRange(1, 5000)).Draw(t, "sizes") {
			stream = append(stream, frame(noise(echoNow, size))...)
		}
		want := slices.Clone(stream)
		stream = append(binary.BigEndian.AppendUint32(stream, 1<<30), "a frame that never ends"...)
		box := inbox{readBytes: 64, take: func(data []byte, _ bool) (used, wanted int, _ error) {
			for in := (input{data: data}); ; in.data = data[used:] {
				if !in.hasFrame() {
					return used, in.wanted(), nil
				}
				got, used = append(got, in.data[:in.wanted()]...), used+in.wanted()
			}
		}}
		for len(stream) > 0 {
			n := copy(box.space(), stream[:rapid.IntRange(1, len(stream)).Draw(t, "read")])
			if err := box.offer(n, true); err != nil || n == 0 {
				t.Fatalf("read %d bytes: %v", n, err)
			}
			stream = stream[n:]
		}
		if !bytes.Equal(got, want) || len(box.buffer) > 2*5004 {
			t.Fatalf("got %d of %d bytes, with a buffer of %d", len(got), len(want), len(box.buffer))
		}
	})
}
