package web

import (
	"net"
	"net/http"
	"testing"
	"time"
)

type occupant struct {
	net.Conn
	fate string
}

func (o *occupant) Close() error {
	o.fate = "closed"
	return nil
}

func (o *occupant) CloseRead() error {
	o.fate = "not read"
	return nil
}

func TestAFullListenerMakesRoom(t *testing.T) {
	for name, c := range map[string]struct {
		served      int
		after       time.Duration
		first, last string
	}{
		"all are within their grace":            {served: maxConnections - 1},
		"the silent go, and not a long request": {served: 1, after: replyGrace, last: "not read"},
		"of requests alone, the oldest goes":    {served: maxConnections, after: replyGrace, first: "closed"},
	} {
		room, began := occupancy{places: map[net.Conn]place{}}, time.Now()
		occupants := make([]occupant, maxConnections)
		for i := range occupants {
			room.places[&occupants[i]] = place{began.Add(time.Duration(i - maxConnections)), i < c.served}
		}
		freed := room.makeRoom(began.Add(c.after))
		if first, last := occupants[0].fate, occupants[maxConnections-1].fate; first != c.first || last != c.last || freed != (first != "") {
			t.Errorf("%s: the first is %q and the last %q; a place is free: %v", name, first, last, freed)
		}
		if room.note(&occupants[0], http.StateClosed); !room.makeRoom(began) {
			t.Errorf("%s: a closed connection keeps its place", name)
		}
	}
}
