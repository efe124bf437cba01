package promise

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// Root returns the module's folder, from that of any package in it.
func Root(t testing.TB) string {
	t.Helper()
	dir, err := os.Getwd()
	for ; err == nil && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, missing := os.Stat(filepath.Join(dir, "go.mod")); missing == nil {
			return dir
		}
	}
	t.Fatalf("no go.mod is above the test: %v", err)
	return ""
}

// Source is Go code, for what a program cannot list about itself.
type Source string

// Read joins the Go files at or under some paths of the module, without their tests.
func Read(t testing.TB, paths ...string) Source {
	t.Helper()
	var text strings.Builder
	for _, top := range paths {
		err := filepath.WalkDir(filepath.Join(Root(t), top), func(path string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
				return err
			}
			content, err := os.ReadFile(path)
			text.Write(content)
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return Source(text.String())
}

// Find gives each match of a pattern in the form of a template, such as "$1". A pattern that begins with plain text is
// far quicker.
func (s Source) Find(pattern, template string) (found []string) {
	expression := regexp.MustCompile(pattern)
	for _, match := range expression.FindAllStringSubmatchIndex(string(s), -1) {
		found = append(found, string(expression.ExpandString(nil, template, string(s), match)))
	}
	return found
}
