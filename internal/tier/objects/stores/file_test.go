package stores

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/internal/tier/objects"
	"github.com/klamm-io/klamm/internal/tier/objects/objectstest"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, options Options) objects.Store {
	t.Helper()
	store, err := Open(options)
	must(t, err)
	t.Cleanup(func() { must(t, store.Close()) })
	return store
}

func TestFilesKeepTheContract(t *testing.T) {
	objectstest.Contract(t, open(t, Options{URL: "file://" + t.TempDir()}), objectstest.Scale{LargeBytes: 2<<20 + 1, Listed: 20})
}

func TestAMissingDirectoryIsNotAnEmptyStore(t *testing.T) {
	url := "file://" + t.TempDir() + "/unmounted"
	for call, err := range objectstest.EachCall(t.Context(), open(t, Options{URL: url}), "a/") {
		if err == nil || errors.Is(err, objects.ErrMissing) || !strings.Contains(err.Error(), url) {
			t.Errorf("%s: got %v", call, err)
		}
	}
}

func TestFilesFollowNoLinkOut(t *testing.T) {
	dir := t.TempDir()
	must(t, os.Symlink(t.TempDir(), filepath.Join(dir, "link")))
	for call, err := range objectstest.EachCall(t.Context(), open(t, Options{URL: "file://" + dir}), "link/") {
		if err == nil || errors.Is(err, objects.ErrMissing) {
			t.Errorf("%s: got %v", call, err)
		}
	}
}

func TestDeletesLeaveOnlyTheRoot(t *testing.T) {
	dir := t.TempDir()
	store := open(t, Options{URL: "file://" + dir})
	must(t, store.Put(t.Context(), "a/b/c", strings.NewReader("c"), 1))
	if _, err := store.Get(t.Context(), "a/b", 0, -1); !errors.Is(err, objects.ErrMissing) {
		t.Errorf("a folder as an object: got %v", err)
	}
	if store.Put(t.Context(), "a/d/e", strings.NewReader("e"), 2) == nil {
		t.Error("a short body was taken")
	}
	must(t, store.Delete(t.Context(), "a/b/c"))
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Errorf("got %v, %v", left, err)
	}
}
