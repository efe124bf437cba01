package netio

import (
	"errors"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/klamm-io/klamm/internal/config"
)

const (
	briefSilence    = 30 * time.Millisecond
	briefPatience   = 500 * time.Millisecond
	restrictedBytes = 100
)

func (e *echo) restrain(kind byte) {
	switch kind {
	case muteBriefly:
		e.conn.Mute(time.Now(), briefSilence)
	case muteForLong:
		e.conn.Mute(time.Now(), time.Hour)
		e.conn.Mute(time.Now(), time.Nanosecond)
	case restrictSize:
		e.conn.Restrict(restrictedBytes, time.Hour)
	case restrictTime:
		e.conn.Restrict(restrictedBytes, briefPatience)
	case unrestrict:
		e.conn.Unrestrict()
	}
}

// ask sends frames of one byte in one write, and waits for their echoes.
func (c client) ask(kinds ...byte) client {
	c.rig.Helper()
	var frames []byte
	for kind := range slices.Chunk(kinds, 1) {
		frames = append(frames, frame(kind)...)
	}
	c.send(frames)
	c.expect(frames)
	return c
}

func TestFramesWaitUntilEachSilenceIsOver(t *testing.T) {
	onBothTransports(t, nil, func(r *rig) {
		began := time.Now()
		r.dial("A").ask(muteBriefly, echoNow, muteBriefly).ping() // one has been read already, and one comes later
		if took := time.Since(began); took < 2*briefSilence {
			r.Errorf("two silences took %v", took)
		}
	})
}

func TestAMutedConnectionGetsItsRepliesAndIsNotIdle(t *testing.T) {
	onBothTransports(t, func(network *config.Network) { network.IdleTimeout = time.Millisecond }, func(r *rig) {
		muted := r.dial("A").ask(muteForLong)
		muted.send(frame([]byte{echoNow}))
		r.dial("A").expectClosed()
		r.must(muted.SetReadDeadline(time.Now().Add(briefSilence)))
		if n, err := muted.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
			r.Errorf("the muted connection read %d bytes: %v", n, err)
		}
	})
}

func TestARestrictedConnectionMaySendOnlySmallFrames(t *testing.T) {
	onBothTransports(t, nil, func(r *rig) {
		largest, tooLarge := frame(noise(echoNow, restrictedBytes)), frame(noise(echoNow, restrictedBytes+1))
		restricted := r.dial("A").ask(restrictSize)
		restricted.send(largest)
		restricted.expect(largest)
		restricted.send(tooLarge[:sizeBytes])
		restricted.expectClosed()

		freed := r.dial("A").ask(restrictSize, unrestrict)
		freed.send(tooLarge)
		freed.expect(tooLarge)
	})
}

func TestARestrictedConnectionIsClosedAtItsDeadline(t *testing.T) {
	onBothTransports(t, nil, func(r *rig) {
		freed, renewed := r.dial("A").ask(restrictTime, unrestrict), r.dial("A").ask(restrictTime, restrictSize)
		r.dial("A").ask(restrictTime, muteForLong).expectClosed()
		freed.ping()
		renewed.ping()
	})
}
