package netio

import (
	"sync"
	"time"
)

// warningsPerSecond keeps a flood of bad connections from filling the log.
const warningsPerSecond = 50

type warnings struct {
	mu              sync.Mutex
	since           time.Time
	written, unsaid int
}

// warn logs what became of a connection. The next line that is written counts those that were left out.
func (s *Server) warn(message string, conn *Conn, reason error) {
	unsaid, write := s.warnings.admit(time.Now())
	if !write {
		return
	}
	logger := s.logger
	if unsaid > 0 {
		logger = logger.With("unlogged", unsaid)
	}
	logger.Warn(message, "listener", conn.listener, "client", conn.remote, "reason", reason)
}

func (w *warnings) admit(now time.Time) (unsaid int, write bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if now.Sub(w.since) >= time.Second {
		w.since, w.written = now, 0
	}
	if w.written == warningsPerSecond {
		w.unsaid++
		return 0, false
	}
	w.written++
	unsaid, w.unsaid = w.unsaid, 0
	return unsaid, true
}
