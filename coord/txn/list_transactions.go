package txn

import (
	"context"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coord"
	"github.com/klamm-io/klamm/coord/internal/regex"
	"github.com/klamm-io/klamm/internal/wire"
)

type listing = kmsg.ListTransactionsResponseTransactionState

// A filter passes what meets all of its conditions. A nil map is no condition.
type filter struct {
	states       map[kmsg.TransactionState]bool
	producers    map[int64]bool
	beyondMillis int64 // how long ago the last transaction must have begun, unless negative
}

// ListTransactions serves versions 0 to 2. Version 1 filters by duration, and v2 by a pattern for the whole id.
func (c *Coordinator) ListTransactions(
	ctx context.Context, _ wire.Caller, r *kmsg.ListTransactionsRequest,
) *kmsg.ListTransactionsResponse {
	f, unknownStates := filterOf(r)
	var listed []listing
	err := c.runtime.ReadAll(ctx, func(m *machine, s *coord.Step) { listed = m.list(s, f, listed) })
	if pattern := r.TransactionalIDPattern; err == nil && pattern != nil && *pattern != "" {
		listed, err = keepMatching(listed, *pattern) // here, since a slow pattern must not hold a machine up
	}
	if err != nil {
		return &kmsg.ListTransactionsResponse{ErrorCode: codeOf(err, true)}
	}
	slices.SortFunc(listed, func(a, b listing) int { return strings.Compare(a.TransactionalID, b.TransactionalID) })
	return &kmsg.ListTransactionsResponse{UnknownStateFilters: unknownStates, TransactionStates: listed}
}

func keepMatching(listed []listing, pattern string) ([]listing, error) {
	expression, err := regex.Parse(pattern)
	if err == nil {
		err = expression.CheckCost(func(yield func(string) bool) {
			for i := 0; i < len(listed) && yield(listed[i].TransactionalID); i++ {
			}
		})
	}
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(listed, func(l listing) bool { return !expression.Matches(l.TransactionalID) }), nil
}

func filterOf(r *kmsg.ListTransactionsRequest) (f filter, unknownStates []string) {
	if f.beyondMillis = -1; r.Version >= 1 {
		f.beyondMillis = r.DurationFilterMillis
	}
	if len(r.ProducerIDFilters) > 0 {
		f.producers = map[int64]bool{}
	}
	for _, id := range r.ProducerIDFilters {
		f.producers[id] = true
	}
	if len(r.StateFilters) > 0 {
		f.states = map[kmsg.TransactionState]bool{}
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(r.StateFilters))) {
		if state, err := kmsg.ParseTransactionState(name); err == nil && state.String() == name {
			f.states[state] = true
		} else {
			unknownStates = append(unknownStates, name)
		}
	}
	return f, unknownStates
}

func (m *machine) list(s *coord.Step, f filter, listed []listing) []listing {
	for id, t := range m.transactions {
		if (f.states == nil || f.states[t.State]) && (f.producers == nil || f.producers[t.ProducerID]) &&
			(f.beyondMillis < 0 || s.Now.UnixMilli()-t.StartTimestamp > f.beyondMillis) {
			state := t.State.String()
			listed = append(listed, listing{TransactionalID: id, ProducerID: t.ProducerID, TransactionState: state})
		}
	}
	return listed
}
