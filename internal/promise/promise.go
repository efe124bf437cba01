// Package promise holds tests to the lists, in its testdata, of what releases have offered and later ones must keep.
package promise

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var record = flag.Bool("promise", false, "add what is new to the lists of promises; nothing is ever taken off them")

// A List is the file of one kind of promise: sorted lines, each of which says one thing that a user may rely on.
type List string

// Of returns a list by its name.
func Of(t testing.TB, name string) List {
	t.Helper()
	return List(filepath.Join(Root(t), "internal", "promise", "testdata", name+".txt"))
}

// Keep fails the test unless the lines offered are the list's. With -promise it adds the new ones instead.
func (l List) Keep(t testing.TB, offered []string) {
	t.Helper()
	if err := errors.Join(l.Broken(offered), l.admit(offered, *record)); err != nil {
		t.Error(err)
	}
}

// Broken names the promises that are no longer offered.
func (l List) Broken(offered []string) error {
	promised, err := l.read()
	if gone := without(promised, offered); len(gone) > 0 {
		return fmt.Errorf("a release has promised this, and it is gone or has changed:\n\t%s\n"+
			"Users' programs, scripts, settings and dashboards must work after an upgrade. Keep it as it was, and put what is new "+
			"beside it. Only a line that no release has had may be deleted from %s", strings.Join(gone, "\n\t"), l)
	}
	return err
}

func (l List) admit(offered []string, record bool) error {
	promised, err := l.read()
	added := without(offered, promised)
	switch {
	case err != nil || len(added) == 0:
		return err
	case !record:
		return fmt.Errorf("this is new, and once it is released it can never be changed or removed:\n\t%s\n"+
			"If that is meant, run: make promises", strings.Join(added, "\n\t"))
	}
	return os.WriteFile(string(l), []byte(strings.Join(without(append(promised, added...), nil), "\n")+"\n"), 0o644)
}

func (l List) read() ([]string, error) {
	content, err := os.ReadFile(string(l))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return strings.FieldsFunc(string(content), func(r rune) bool { return r == '\n' || r == '\r' }), err
}

// without also sorts, and drops repeats.
func without(lines, unwanted []string) []string {
	unwanted = slices.Sorted(slices.Values(unwanted))
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(lines))), func(line string) bool {
		_, found := slices.BinarySearch(unwanted, line)
		return found
	})
}
