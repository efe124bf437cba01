package main

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/internal/cli"
	"github.com/klamm-io/klamm/internal/doctor"
)

func TestDoctorPrintsItsChecksAndExitsWith3OnAWarning(t *testing.T) {
	dir := t.TempDir()
	file, odd := filepath.Join(dir, "file"), filepath.Join(dir, "\x1b[2J")
	must(t, errors.Join(os.WriteFile(file, nil, 0o600), os.Mkdir(odd, 0o700), os.Symlink(odd, filepath.Join(dir, "link"))))
	line := "doctor --no-measure --override log.dirs=" + filepath.Join(dir, "link", "data") + "," + file
	text := expect(t, line, "CHECK", "kernel", "missing", `\x1b[2J`, "is not a directory", "WARNING", "klamm: the host has ")
	if strings.Contains(text, "\x1b") || strings.Contains(text, "disk speed") {
		t.Errorf("it printed %q", text)
	}

	var out strings.Builder
	root := rootCommand()
	root.SetArgs(strings.Fields(line + " --json"))
	root.SetOut(&out)
	root.SetErr(t.Output())
	code := cli.Execute(t.Context(), root)
	var report doctor.Report
	if must(t, json.Unmarshal([]byte(out.String()), &report)); code != 3 || report.Count(doctor.Warning) == 0 ||
		!strings.HasPrefix(out.String(), `{"checks":[{"check":"kernel","verdict":"`) || !strings.Contains(out.String(), `"measurements":[]`) {
		t.Errorf("it exited with %d after %s", code, &out)
	}
	if entries, err := os.ReadDir(odd); err != nil || len(entries) > 0 {
		t.Errorf("it left %v, %v", entries, err)
	}

	expect(t, "doctor /missing", "no such file")
	expect(t, "doctor a b", "name one settings file, or none")
	expect(t, "doctor --override num.partitions=many", "klamm: ", "num.partitions")
}
