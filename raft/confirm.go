package raft

import (
	"cmp"
	"context"
	"encoding/binary"
	"slices"

	etcd "go.etcd.io/raft/v3"
)

const maxConfirmations = 4096

// A confirmation is one call of Confirm that waits on the leader.
type confirmation struct {
	id     uint64
	index  uint64 // what must be applied; zero until most voters have answered
	result chan error
}

// Confirm returns nil once most voters have answered this node as their leader, and its machine has applied all that
// was committed before the call. A leader that was paused or cut off may not know that it has been replaced, so a read
// that must be current confirms first. On other nodes it returns ErrNotLeader.
func (n *Node) Confirm(ctx context.Context) error {
	result, err := call(ctx, n, func(d *driver) (<-chan error, error) { return d.confirm(), nil })
	if err != nil {
		return err
	}
	select {
	case err := <-result:
		return err
	case <-n.done:
		return cmp.Or(n.err, errStopped)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (d *driver) confirm() <-chan error {
	result := make(chan error, 1)
	switch r := &d.reign; {
	case !r.announced:
		result <- ErrNotLeader
	case len(r.confirmations) == maxConfirmations:
		result <- ErrBusy
	default:
		id := randomID()
		r.confirmations = append(r.confirmations, confirmation{id: id, result: result})
		d.raw.ReadIndex(binary.BigEndian.AppendUint64(nil, id))
	}
	return result
}

// settleConfirmations notes those that raft has confirmed, and ends those whose entries have been applied.
func (d *driver) settleConfirmations(confirmed []etcd.ReadState) {
	r := &d.reign
	for _, state := range confirmed {
		id := binary.BigEndian.Uint64(state.RequestCtx)
		if i := slices.IndexFunc(r.confirmations, func(c confirmation) bool { return c.id == id }); i >= 0 {
			r.confirmations[i].index = state.Index
		}
	}
	r.confirmations = slices.DeleteFunc(r.confirmations, func(c confirmation) bool {
		over := c.index != 0 && c.index <= d.applied
		if over {
			c.result <- nil
		}
		return over
	})
}
