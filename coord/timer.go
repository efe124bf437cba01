package coord

import (
	"container/heap"
	"time"
)

// Timer gives its machine a step at some time. The zero value is not set. It must not be copied.
type Timer struct {
	at    time.Time
	order uint64 // of setting, which settles ties
	fire  func(*Step)
	place int // in the heap, from 1
}

// Pending reports whether the timer is set.
func (t *Timer) Pending() bool { return t.place > 0 }

// timers is a heap, with the next one first.
type timers struct {
	all  []*Timer
	sets uint64
}

func (h *timers) set(t *Timer, at time.Time, fire func(*Step)) {
	h.sets++
	if t.at, t.order, t.fire = at, h.sets, fire; t.Pending() {
		heap.Fix(h, t.place-1)
	} else {
		heap.Push(h, t)
	}
}

func (h *timers) cancel(t *Timer) {
	if t.Pending() {
		heap.Remove(h, t.place-1)
	}
}

func (h *timers) postpone(by time.Duration) {
	for _, t := range h.all {
		t.at = t.at.Add(by)
	}
}

func (h *timers) Len() int { return len(h.all) }

func (h *timers) Less(i, j int) bool {
	order := h.all[i].at.Compare(h.all[j].at)
	return order < 0 || order == 0 && h.all[i].order < h.all[j].order
}

func (h *timers) Swap(i, j int) {
	h.all[i], h.all[j] = h.all[j], h.all[i]
	h.all[i].place, h.all[j].place = i+1, j+1
}

func (h *timers) Push(timer any) {
	h.all = append(h.all, timer.(*Timer))
	timer.(*Timer).place = len(h.all)
}

func (h *timers) Pop() any {
	last := len(h.all) - 1
	t := h.all[last]
	t.place, h.all[last], h.all = 0, nil, h.all[:last]
	return t
}
