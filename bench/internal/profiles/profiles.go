// Package profiles gathers Go's profiles from nodes that were built with the tag "profile", and merges them.
package profiles

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"

	"github.com/google/pprof/profile"
	"golang.org/x/sync/errgroup"
)

// A kind is a file to write, and where a node serves it.
type kind struct{ file, path string }

var (
	cpu = kind{"cpu.pprof", "profile?seconds=1"}
	// These count from the start of the process. Allocations are up to date only after a collection.
	cumulative = []kind{{"allocs.pprof", "heap?gc=1"}, {"mutex.pprof", "mutex"}}
)

// A Collector sums profiles over nodes and phases.
type Collector struct {
	mu     sync.Mutex
	merged map[kind]*profile.Profile
}

// During profiles the nodes at these addresses while work runs.
func (c *Collector) During(ctx context.Context, addresses []string, work func() error) error {
	if err := c.addCumulative(ctx, addresses, -1); err != nil {
		return err
	}
	working, finish := context.WithCancel(ctx)
	var group errgroup.Group
	for _, address := range addresses {
		group.Go(func() (err error) {
			for err = c.add(ctx, address, cpu, 1); err == nil && working.Err() == nil; {
				err = c.add(ctx, address, cpu, 1)
			}
			return err
		})
	}
	err := work()
	finish()
	return errors.Join(err, group.Wait(), c.addCumulative(ctx, addresses, 1))
}

func (c *Collector) addCumulative(ctx context.Context, addresses []string, sign float64) error {
	for _, address := range addresses {
		for _, k := range cumulative {
			if err := c.add(ctx, address, k, sign); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *Collector) add(ctx context.Context, address string, k kind, sign float64) error {
	p, err := fetch(ctx, "http://"+address+"/debug/pprof/"+k.path)
	if err != nil {
		return err
	}
	p.FilterSamplesByName(nil, regexp.MustCompile(`^(runtime/pprof|net/http)\b`), nil, nil)
	p.Scale(sign)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.merged == nil {
		c.merged = map[kind]*profile.Profile{}
	}
	if earlier := c.merged[k]; earlier != nil {
		if p, err = profile.Merge([]*profile.Profile{earlier, p}); err != nil {
			return err
		}
	}
	c.merged[k] = p
	return nil
}

func fetch(ctx context.Context, url string) (*profile.Profile, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, fmt.Errorf("no profile from a node; it must be built with '-tags profile': %w", err)
	}
	defer func() { _ = response.Body.Close() }() // it was only read
	return profile.Parse(response.Body)
}

// dropPaths leaves nothing of the machine in a profile that may be committed.
func dropPaths(p *profile.Profile) {
	for _, function := range p.Function {
		function.Filename = filepath.Base(function.Filename)
	}
	for _, mapping := range p.Mapping {
		mapping.File = filepath.Base(mapping.File)
	}
}

// Write puts the profiles into a directory, and returns their paths.
func (c *Collector) Write(dir string) (paths []string, err error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	for _, k := range append([]kind{cpu}, cumulative...) {
		p := c.merged[k]
		if p == nil {
			continue
		}
		if slices.ContainsFunc(p.SampleType, func(t *profile.ValueType) bool { return t.Type == "alloc_space" }) {
			p.DefaultSampleType = "alloc_space"
		}
		if k == cpu {
			dropPaths(p)
		}
		var packed bytes.Buffer
		path := filepath.Join(dir, k.file)
		if err := errors.Join(p.Write(&packed), os.WriteFile(path, packed.Bytes(), 0o644)); err != nil {
			return nil, err
		}
		paths = append(paths, path)
	}
	return paths, nil
}
