package disk

import (
	"container/list"
	"errors"
	"sync"
	"sync/atomic"
)

// ErrRetired says that a file was deleted before it could be opened.
var ErrRetired = errors.New("the file has been deleted")

// A Cache keeps a limited number of files open, so that a node can hold more files than it has descriptors.
// Files in use are never closed, and may take it past its limit.
type Cache struct {
	files FS
	limit int

	mu      sync.Mutex
	open    list.List // of *Handle, next to be evicted first
	closing sync.WaitGroup
}

// NewCache returns a cache of at most limit files.
func NewCache(files FS, limit int) *Cache { return &Cache{files: files, limit: limit} }

// A Handle names a file that is opened on demand.
type Handle struct {
	cache   *Cache
	path    string
	current atomic.Pointer[Pinned]

	opening sync.Mutex // orders opening against Retire, since the path may later name another file
	retired bool
	place   *list.Element // guarded by cache.mu
}

// Pinned is an open file whose descriptor stays valid until Release.
type Pinned struct {
	File
	cache *Cache
	pins  atomic.Int32 // the cache holds one
	used  atomic.Bool
}

// Range is a part of a pinned file. The zero value is empty.
type Range struct {
	File             *Pinned
	Position, Length int64
}

// Release unpins the range's file, if it has one, and empties the range.
func (r *Range) Release() {
	if r.File != nil {
		r.File.Release()
	}
	*r = Range{}
}

// Handle names an existing file without opening it.
func (c *Cache) Handle(path string) *Handle { return &Handle{cache: c, path: path} }

// Create makes a new file and leaves it open.
func (c *Cache) Create(path string) (*Handle, error) {
	file, err := c.files.Create(path)
	if err != nil {
		return nil, err
	}
	handle := c.Handle(path)
	c.admit(handle, file).Release()
	return handle, nil
}

// Path is where the file is.
func (h *Handle) Path() string { return h.path }

// TryPin returns the file if it is open, and otherwise nil. It does no I/O.
func (h *Handle) TryPin() *Pinned {
	file := h.current.Load()
	for file != nil {
		pins := file.pins.Load()
		if pins == 0 {
			return nil
		}
		if file.pins.CompareAndSwap(pins, pins+1) {
			if !file.used.Load() {
				file.used.Store(true)
			}
			break
		}
	}
	return file
}

// Pin returns the file, opening it if need be.
func (h *Handle) Pin() (*Pinned, error) {
	h.opening.Lock()
	defer h.opening.Unlock()
	if h.retired {
		return nil, ErrRetired
	}
	if file := h.TryPin(); file != nil {
		return file, nil
	}
	file, err := h.cache.files.Open(h.path)
	if err != nil {
		return nil, err
	}
	return h.cache.admit(h, file), nil
}

// Retire makes later pins fail, and closes the file once those who have it are done.
func (h *Handle) Retire() {
	h.opening.Lock()
	defer h.opening.Unlock()
	h.retired = true
	h.cache.mu.Lock()
	defer h.cache.mu.Unlock()
	h.cache.evictLocked(h)
}

// Release ends one use. Closing gets a goroutine: the last close of a large deleted file takes seconds.
func (p *Pinned) Release() {
	if p.pins.Add(-1) == 0 {
		// A write error that close might report is reported by the sync that follows the write.
		p.cache.closing.Go(func() { _ = p.Close() })
	}
}

func (c *Cache) admit(handle *Handle, file File) *Pinned {
	pinned := &Pinned{File: file, cache: c}
	pinned.pins.Store(2)
	pinned.used.Store(true)
	c.mu.Lock()
	defer c.mu.Unlock()
	for chances := c.open.Len(); c.open.Len() >= c.limit; chances-- {
		c.ageLocked(chances > 0)
	}
	handle.place = c.open.PushBack(handle)
	handle.current.Store(pinned)
	return pinned
}

// ageLocked evicts the front file, unless it may be spared and has been used since its last turn.
func (c *Cache) ageLocked(spare bool) {
	front := c.open.Front()
	if handle := front.Value.(*Handle); spare && handle.current.Load().used.Swap(false) {
		c.open.MoveToBack(front)
	} else {
		c.evictLocked(handle)
	}
}

func (c *Cache) evictLocked(handle *Handle) {
	if file := handle.current.Swap(nil); file != nil {
		c.open.Remove(handle.place)
		file.Release()
	}
}

// CloseIdle closes the files that have not been used since its last call.
func (c *Cache) CloseIdle() { c.ageAll(true) }

// Close closes every file. Pins must have been released.
func (c *Cache) Close() {
	c.ageAll(false)
	c.closing.Wait()
}

func (c *Cache) ageAll(spare bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for range c.open.Len() {
		c.ageLocked(spare)
	}
}
