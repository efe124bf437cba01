package peer

import (
	"cmp"
	"sync"
	"time"
)

const maxIdleLinks = 4 // for each address

// A pool keeps connections between calls.
type pool struct {
	purpose Purpose // ForControl unless set
	maxIdle int     // maxIdleLinks unless set

	mu   sync.Mutex
	idle map[string][]idleLink
}

type idleLink struct {
	*link
	since time.Time
}

// take returns a link that may have to be connected.
func (p *pool) take(host *Host, address string) *link {
	p.mu.Lock()
	defer p.mu.Unlock()
	if idle := p.idle[address]; len(idle) > 0 {
		last := idle[len(idle)-1]
		if time.Since(last.since) < poolIdleTime {
			p.idle[address] = idle[:len(idle)-1]
			return last.link
		}
		p.dropLocked(address)
	}
	return &link{host: host, address: address, purpose: cmp.Or(p.purpose, ForControl)}
}

// put takes a link back. One that has broken takes the others to its address with it.
func (p *pool) put(l *link) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case l.socket == nil:
		p.dropLocked(l.address)
	case len(p.idle[l.address]) == cmp.Or(p.maxIdle, maxIdleLinks):
		l.close()
	default:
		p.idle[l.address] = append(p.idle[l.address], idleLink{l, time.Now()})
	}
}

func (p *pool) dropLocked(address string) {
	for _, idle := range p.idle[address] {
		idle.close()
	}
	delete(p.idle, address)
}

func (p *pool) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for address := range p.idle {
		p.dropLocked(address)
	}
}
