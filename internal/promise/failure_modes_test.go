package promise

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"
)

func TestEachTestInTheTableOfFailureModesExists(t *testing.T) {
	root := os.DirFS("../..")
	page, err := fs.ReadFile(root, "docs/failure-modes.md")
	if err != nil {
		t.Fatal(err)
	}
	declared := declaredTests(t, root)
	// Whatever the last column quotes or links to counts, so that a name of another form is not passed over.
	named := regexp.MustCompile("`([^`]+)`|\\]\\(([^)]+)\\)")
	_, table, _ := strings.Cut(string(page), "|---|---|---|\n")
	if table == "" {
		t.Fatal("the page has no table")
	}
	for row := range strings.Lines(table) {
		tests := named.FindAllStringSubmatch(strings.Split(row+"|||", "|")[3], -1)
		if len(tests) == 0 && !strings.HasPrefix(row, "| **") {
			t.Errorf("no test is named in: %s", row)
		}
		for _, test := range tests {
			if _, err := fs.Stat(root, strings.TrimPrefix(test[2], "../")); err != nil && !declared[test[1]] {
				t.Errorf("there is no %s%s", test[1], test[2])
			}
		}
	}
}

// declaredTests has each test of both modules, as FOLDER.NAME.
func declaredTests(t *testing.T, root fs.FS) map[string]bool {
	declared, declaration := map[string]bool{}, regexp.MustCompile(`\nfunc (Test\w+)\(`)
	err := fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case !strings.HasSuffix(name, "_test.go"):
			return nil
		}
		source, err := fs.ReadFile(root, name)
		for _, test := range declaration.FindAllSubmatch(source, -1) {
			declared[path.Base(path.Dir(name))+"."+string(test[1])] = true
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return declared
}
