package promise

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAListOnlyGrows(t *testing.T) {
	l := List(filepath.Join(t.TempDir(), "list.txt"))
	expect := func(err error, parts ...string) {
		t.Helper()
		for _, part := range parts {
			if !strings.Contains(fmt.Sprint(err), part) {
				t.Errorf("no %q in: %v", part, err)
			}
		}
	}
	expect(os.WriteFile(string(l), []byte("--port = 1\r\n--quiet\r\n"), 0o600), "<nil>")
	same, changed := []string{"--quiet", "--port = 1", "--quiet"}, []string{"--port = 2", "--quiet"}
	expect(l.Broken(same), "<nil>")
	expect(l.admit(same, false), "<nil>")
	expect(l.Broken(changed), "gone or has changed:\n\t--port = 1\nUsers'")
	expect(l.admit(changed, false), "\n\t--port = 2\nIf", "make promises")

	expect(l.admit(changed, true), "<nil>")
	expect(l.Broken(changed), "--port = 1")
	if content, err := os.ReadFile(string(l)); string(content) != "--port = 1\n--port = 2\n--quiet\n" {
		t.Errorf("the list is %q: %v", content, err)
	}
}
