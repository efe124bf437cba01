package logging

import (
	"bytes"
	"log/slog"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestALoggerFollowsRootUnlessItHasItsOwnLevel(t *testing.T) {
	var out bytes.Buffer
	levels := NewLevels(slog.LevelInfo)
	storage := levels.Logger(levels.Logger(New(&out, false, nil), Root), Storage).With("dir", "a")
	expect := func(want string, wantLines int) {
		t.Helper()
		out.Reset()
		storage.Debug("Debug")
		storage.Info("Info")
		storage.Error("Error")
		if got, lines := levels.LevelName(Storage), strings.Count(out.String(), "dir=a\n"); got != want || lines != wantLines {
			t.Errorf("at %s it logs %d lines, want %s and %d", got, lines, want, wantLines)
		}
	}
	set := func(name Name, level string) {
		parsed, _ := ParseLevel(level)
		levels.Set(name, parsed)
	}
	expect("INFO", 2)
	set(Root, "FATAL")
	expect("FATAL", 0)
	set(Storage, "TRACE")
	expect("TRACE", 3)
	levels.Unset(Storage)
	levels.Configure(slog.LevelInfo) // any change of the metadata repeats the setting
	expect("FATAL", 0)
	levels.Configure(slog.LevelWarn)
	expect("WARN", 1)
}

func TestTheTailIsTheLastWholeLinesThatFit(t *testing.T) {
	var tail Tail
	var want []byte
	rapid.Check(t, func(t *rapid.T) {
		line := append(bytes.Repeat([]byte{rapid.ByteRange('a', 'z').Draw(t, "letter")}, rapid.IntRange(0, 16).Draw(t, "size")<<14), '\n')
		_, _ = tail.Write(line)
		for want = append(want, line...); len(want) > TailBytes; {
			want = want[bytes.IndexByte(want, '\n')+1:]
		}
		if got := tail.Lines(); !bytes.Equal(got, want) {
			t.Fatalf("it shows %d bytes, want %d", len(got), len(want))
		}
	})
}
