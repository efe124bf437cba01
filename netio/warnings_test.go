package netio

import (
	"io"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestAFloodOfWarningsIsCutShortAndCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		server := &Server{logger: slog.New(slog.NewTextHandler(&log, nil))}
		warn := func(times int) string {
			log.Reset()
			for range times {
				server.warn("Closed a connection", &Conn{}, io.EOF)
			}
			return log.String()
		}
		if text := warn(warningsPerSecond + 7); strings.Count(text, "\n") != warningsPerSecond {
			t.Errorf("a flood wrote:\n%s", text)
		}
		time.Sleep(time.Second)
		if text := warn(1); !strings.Contains(text, "unlogged=7 ") {
			t.Errorf("the next warning is %q", text)
		}
		if text := warn(1); text == "" || strings.Contains(text, "unlogged") {
			t.Errorf("the one after it is %q", text)
		}
	})
}
