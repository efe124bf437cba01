package report

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/klamm-io/klamm/internal/disk"
)

const (
	formatVersion = 1
	resultsFile   = "results.json"
	// TableFile is the Markdown page in a directory of results.
	TableFile = "README.md"
)

// Results is a directory of results.
type Results struct {
	Version int    `json:"version"`
	Cases   []Case `json:"cases"`

	dir string
}

// Open reads what earlier runs have left in dir, which it creates if need be.
func Open(dir string) (*Results, error) {
	r := &Results{dir: dir}
	path := filepath.Join(dir, resultsFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		r.Version = formatVersion
		return r, os.MkdirAll(dir, 0o755)
	}
	if err != nil {
		return nil, err
	}
	if err = json.Unmarshal(text, r); err == nil && r.Version != formatVersion {
		err = fmt.Errorf("its version is %d, and this program knows %d", r.Version, formatVersion)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot add to %s; delete it, or give another --out: %w", path, err)
	}
	return r, nil
}

// Save replaces the case of that name, keeps the others, and writes every file anew.
func (r *Results) Save(c Case) error {
	r.Cases = append(slices.DeleteFunc(r.Cases, func(old Case) bool { return old.Name == c.Name }), c)
	slices.SortFunc(r.Cases, func(a, b Case) int { return cmp.Compare(padNumbers(a.Name), padNumbers(b.Name)) })
	text, err := json.MarshalIndent(r, "", " ")
	if err != nil {
		return err
	}
	drawn := charts(r.Cases)
	err = errors.Join(r.write(resultsFile, string(text)+"\n"), r.write(TableFile, markdown(r.Cases, drawn)))
	for _, chart := range drawn {
		err = errors.Join(err, r.write(chart.file, chart.svg))
	}
	return err
}

func (r *Results) write(name, text string) error {
	return disk.Replace(disk.OS{}, filepath.Join(r.dir, name), []byte(text))
}

// padNumbers makes "8" sort before "16".
func padNumbers(name string) string {
	return regexp.MustCompile(`\d+`).ReplaceAllStringFunc(name, func(digits string) string {
		return strings.Repeat("0", max(20-len(digits), 0)) + digits
	})
}
