package txn

import (
	"context"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coord"
	"github.com/klamm-io/klamm/internal/wire"
)

// Counted repetitions make a short pattern a long program.
const maxPatternBytes, maxPatternSteps = 4 << 10, 10_000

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
	pattern, err := compile(r.TransactionalIDPattern)
	f, unknownStates := filterOf(r)
	var listed []listing
	if err == nil {
		err = c.runtime.ReadAll(ctx, func(m *machine, s *coord.Step) { listed = m.list(s, f, listed) })
	}
	if err != nil {
		return &kmsg.ListTransactionsResponse{ErrorCode: codeOf(err, true)}
	}
	if pattern != nil { // here, since a slow pattern must not hold a machine up
		listed = slices.DeleteFunc(listed, func(l listing) bool { return !pattern.MatchString(l.TransactionalID) })
	}
	slices.SortFunc(listed, func(a, b listing) int { return strings.Compare(a.TransactionalID, b.TransactionalID) })
	return &kmsg.ListTransactionsResponse{UnknownStateFilters: unknownStates, TransactionStates: listed}
}

// compile returns a pattern for the whole id, or nil if none is given.
func compile(text *string) (pattern *regexp.Regexp, err error) {
	if text == nil || *text == "" {
		return pattern, nil
	}
	if len(*text) > maxPatternBytes {
		return nil, kerr.InvalidRegularExpression
	}
	parsed, err := syntax.Parse(*text, syntax.Perl)
	if err != nil {
		return nil, kerr.InvalidRegularExpression
	}
	if program, err := syntax.Compile(parsed.Simplify()); err != nil || len(program.Inst) > maxPatternSteps {
		return nil, kerr.InvalidRegularExpression
	}
	if pattern, err = regexp.Compile("^(?:" + parsed.String() + ")$"); err != nil {
		return nil, kerr.InvalidRegularExpression
	}
	return pattern, nil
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
