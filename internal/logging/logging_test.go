package logging

import (
	"bytes"
	"io"
	"log/slog"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestRepeatsAreHeldBackAndCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out bytes.Buffer
		logger := New(&out, false, slog.LevelInfo)
		for i := range burst + 7 {
			logger.With("try", i).Warn("Repeated")
			logger.Info("Routine")
		}
		logger.Error("Other")
		time.Sleep(window)
		logger.Warn("Repeated")
		for text, want := range map[string]int{"Repeated": burst + 1, "Routine": burst + 7, "Other": 1, "suppressed=7": 1} {
			if got := strings.Count(out.String(), text); got != want {
				t.Errorf("%q is there %d times, want %d", text, got, want)
			}
		}
	})
}

func TestMessagesThatDifferDoNotPileUp(t *testing.T) {
	logger := New(io.Discard, false, slog.LevelInfo)
	for i := range 2 * maxMessages {
		logger.Warn(strconv.Itoa(i))
	}
	if kept := len(logger.Handler().(limiter).repeats.byMessage); kept > maxMessages {
		t.Errorf("%d messages are remembered", kept)
	}
}

func TestJSONFollowsALiveLevel(t *testing.T) {
	var out bytes.Buffer
	var level slog.LevelVar
	logger := New(&out, true, &level)
	logger.Debug("Hidden")
	level.Set(slog.LevelDebug)
	logger.Debug("Shown", "topic", "a\nb")
	if text := out.String(); strings.Count(text, "\n") != 1 || !strings.Contains(text, `"msg":"Shown","topic":"a\nb"`) {
		t.Errorf("logged %q", text)
	}
}
