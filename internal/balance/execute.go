package balance

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/internal/survey"
)

const (
	// MaxMoves bounds the moves in flight in the whole cluster, which keeps a topic's lists of throttled replicas short.
	MaxMoves = 200
	// lookAhead is how far into the waiting moves a run looks for some whose brokers are free.
	lookAhead = 10 * MaxMoves
	// cleanUpWait bounds what a run does after it has been interrupted.
	cleanUpWait = 20 * time.Second
)

// errLeaveRunning, as the cause of an interruption, leaves the moves in flight to finish under their throttles.
var errLeaveRunning = errors.New("the moves in flight are left to finish")

// Mover carries plans out.
type Mover struct {
	Client *kgo.Client
	// Rate is the bytes per second that each broker copies, on top of the writes to the moving partitions; 0 for any.
	Rate int64
	// MovesPerBroker is how many replicas are copied to one broker at a time.
	MovesPerBroker int
	// StallTime is how long moves may come no nearer to their end before they are given up.
	StallTime time.Duration

	Progress func(Progress)
	Notice   func(string)
}

// Progress is how far a plan has come.
type Progress struct {
	Finished, Moves int
	Copied, Bytes   int64
}

// Result is what became of the moves of a plan.
type Result struct {
	Done    int    `json:"done"`
	Bytes   int64  `json:"bytes"` // of those that are done, as planned
	Skipped []Skip `json:"skipped"`
}

// Skip is a move that was not made.
type Skip struct {
	ID
	Reason string `json:"reason"`
}

type flight struct {
	*Move
	// accepted is false while it is not known whether the controller has the move.
	accepted bool
}

// A run is one execution of a plan. Each of its steps starts from what the cluster shows, and may be repeated.
type run struct {
	*Mover
	plan     *Plan
	throttle throttle
	waiting  []*Move
	flying   []*flight
	result   Result
	over     int64 // the bytes of the moves that are done or skipped
	stall    stallWatch
}

// Execute makes the moves of a plan, but for those whose partitions have changed since. If it ends early it cancels
// its moves in flight. It removes its throttles, and those that an earlier run has left.
func (m *Mover) Execute(ctx context.Context, plan *Plan) (Result, error) {
	r := &run{Mover: m, plan: plan, result: Result{Skipped: []Skip{}}, stall: stallWatch{limit: m.StallTime}}
	r.throttle = throttle{client: m.Client, rate: m.Rate, notice: m.Notice, given: map[int32]int64{}}
	for _, move := range plan.Moves {
		r.waiting = append(r.waiting, &move)
	}
	err := poll(ctx, r.step)
	if errors.Is(err, errLeaveRunning) {
		return r.result, err
	}
	cleaning, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpWait)
	defer cancel()
	failure := poll(cleaning, func(ctx context.Context) (outcome, error) {
		if err := r.cancel(ctx); err != nil {
			return idle, err
		}
		return over, tidy(ctx, m.Client)
	})
	if failure != nil && !survey.IsDenial(err) {
		m.Notice(fmt.Sprintf("Could not clean up (%v). Moves in flight go on, and the cluster then removes the throttles.", failure))
	}
	return r.result, err
}

func (r *run) step(ctx context.Context) (outcome, error) {
	before := len(r.waiting) + len(r.flying)
	if err := r.land(ctx); err != nil {
		return idle, err
	}
	if err := r.launch(ctx); err != nil {
		return idle, err
	}
	switch left := len(r.waiting) + len(r.flying); {
	case left == 0:
		r.report(0)
		return over, nil
	case left < before:
		return advanced, nil
	}
	return idle, nil
}

func (r *run) report(copied int64) {
	r.Progress(Progress{
		Finished: r.result.Done + len(r.result.Skipped), Moves: len(r.plan.Moves), Copied: r.over + copied, Bytes: r.plan.Bytes,
	})
}

func (r *run) skip(move *Move, reason string) {
	r.result.Skipped, r.over = append(r.result.Skipped, Skip{move.ID, reason}), r.over+move.Bytes
}

func (r *run) flyingMoves() (moves []*Move) {
	for _, f := range r.flying {
		moves = append(moves, f.Move)
	}
	return moves
}

func idsOf(moves []*Move) (ids []ID) {
	for _, move := range moves {
		ids = append(ids, move.ID)
	}
	return ids
}

// land settles the moves that are no longer under way, and measures the rest.
func (r *run) land(ctx context.Context) error {
	if len(r.flying) == 0 {
		return nil
	}
	v, err := look(ctx, r.Client, topicsOf(idsOf(r.flyingMoves())))
	if err != nil {
		return err
	}
	var ended, unled []ID
	for _, f := range r.flying {
		if p := v.partitions[f.ID]; !p.Moving {
			if ended = append(ended, f.ID); slices.Equal(p.Replicas, f.To) && p.Leader != f.To[0] {
				unled = append(unled, f.ID)
			}
		}
	}
	unelected, err := elect(ctx, r.Client, unled)
	if err != nil {
		return err
	}
	if _, err := releaseLists(ctx, r.Client, v, topicsOf(ended)); err != nil {
		return err
	}
	r.flying = slices.DeleteFunc(r.flying, func(f *flight) bool { return r.settle(f, v, unelected[f.ID]) })
	return r.watch(ctx, v)
}

// settle reports whether a move is no longer in flight.
func (r *run) settle(f *flight, v *view, unelected error) bool {
	switch p, exists := v.partitions[f.ID]; {
	case !exists:
		r.skip(f.Move, "its topic was deleted")
	case slices.Equal(p.Replicas, f.To) && p.Moving:
		f.accepted, f.source = true, p.Leader
		return false
	case slices.Equal(p.Replicas, f.To) && unelected != nil && len(without(f.From, f.To...))+len(f.adding()) == 0:
		r.skip(f.Move, unelected.Error())
	case slices.Equal(p.Replicas, f.To):
		r.result.Done, r.result.Bytes, r.over = r.result.Done+1, r.result.Bytes+f.Bytes, r.over+f.Bytes
	case !f.accepted:
		r.waiting = slices.Insert(r.waiting, 0, f.Move)
	default:
		r.skip(f.Move, "someone else cancelled or replaced the move")
	}
	return true
}

func (r *run) watch(ctx context.Context, v *view) error {
	var running []RunningMove
	for _, f := range r.flying {
		running = append(running, v.moving[f.ID])
	}
	if err := measure(ctx, r.Client, v.live, running); err != nil {
		return err
	}
	var copied int64
	for i, move := range running {
		copied += min(move.Copied, r.flying[i].Bytes)
	}
	r.report(copied)
	if err := r.stall.check(running); err != nil {
		return err
	}
	return r.throttle.hold(ctx, v.live, r.flyingMoves())
}

// next chooses the waiting moves whose brokers are not too busy.
func (r *run) next() (moves []*Move) {
	receiving := map[int32]int{}
	for _, f := range r.flying {
		for _, id := range f.adding() {
			receiving[id]++
		}
	}
	for _, move := range r.waiting[:min(len(r.waiting), lookAhead)] {
		adding := move.adding()
		if len(r.flying)+len(moves) < MaxMoves &&
			!slices.ContainsFunc(adding, func(id int32) bool { return receiving[id] >= r.MovesPerBroker }) {
			moves = append(moves, move)
			for _, id := range adding {
				receiving[id]++
			}
		}
	}
	return moves
}

func (r *run) launch(ctx context.Context) error {
	chosen := r.next()
	if len(chosen) == 0 {
		return nil
	}
	v, err := look(ctx, r.Client, topicsOf(idsOf(chosen)))
	if err != nil {
		return err
	}
	for _, move := range chosen {
		move.source = v.partitions[move.ID].Leader
	}
	starting, full, err := r.admit(ctx,
		slices.DeleteFunc(slices.Clone(chosen), func(move *Move) bool { return v.hindrance(move) != "" }))
	if err != nil {
		return err
	}
	if err := r.throttle.hold(ctx, v.live, append(r.flyingMoves(), starting...)); err != nil {
		return err
	}
	targets, taken := map[ID][]int32{}, map[*Move]bool{}
	for _, move := range chosen {
		taken[move] = true
		switch broker, isFull := full[move]; {
		case v.hindrance(move) != "":
			r.skip(move, v.hindrance(move))
		case isFull:
			r.skip(move, fmt.Sprintf("broker %d no longer has room for it", broker))
		case !slices.Contains(starting, move):
			taken[move] = false
		default:
			if r.flying = append(r.flying, &flight{Move: move}); !slices.Equal(move.From, move.To) {
				targets[move.ID] = move.To
			}
		}
	}
	near := min(len(r.waiting), lookAhead)
	kept := slices.DeleteFunc(slices.Clone(r.waiting[:near]), func(move *Move) bool { return taken[move] })
	r.waiting = r.waiting[near-len(kept):]
	copy(r.waiting, kept)
	answers, err := reassign(ctx, r.Client, targets)
	r.flying = slices.DeleteFunc(r.flying, func(f *flight) bool {
		refused, answered := answers[f.ID]
		if f.accepted = f.accepted || answered && refused == nil; kerr.IsRetriable(refused) {
			err = refused
		} else if refused != nil {
			r.skip(f.Move, refused.Error())
			return true
		}
		return false
	})
	return err
}

// hindrance is why a move must not begin, or empty.
func (v *view) hindrance(move *Move) string {
	switch p, exists := v.partitions[move.ID]; {
	case !exists:
		return "its topic was deleted"
	case p.Moving || !slices.Equal(p.Replicas, move.From):
		return "someone else has reassigned it"
	case !p.hasLeader():
		return "it has no leader"
	case move.optional && len(p.ISR) < len(p.Replicas):
		return "it has a replica out of sync"
	case len(move.To) < len(move.From) && len(without(move.To, p.ISR...)) > 0 && len(without(p.ISR, move.To...)) > 0:
		return "it would lose a replica that is in sync, and keep one that is not"
	}
	if down := without(move.adding(), v.live...); len(down) > 0 {
		return fmt.Sprintf("broker %d is down", down[0])
	}
	return ""
}

// cancel takes back the moves in flight. One that the controller will not cancel goes on, and keeps its throttle.
func (r *run) cancel(ctx context.Context) error {
	if len(r.flying) == 0 {
		return nil
	}
	v, err := look(ctx, r.Client, []string{})
	if err != nil {
		return err
	}
	own := map[ID][]int32{}
	for _, f := range r.flying {
		if slices.Equal(v.moving[f.ID].Target, f.To) {
			own[f.ID] = nil
		}
	}
	answers, err := reassign(ctx, r.Client, own)
	if err != nil {
		return err
	}
	for id, refused := range answers {
		if refused != nil && !errors.Is(refused, kerr.NoReassignmentInProgress) {
			r.Notice(fmt.Sprintf("The move of %s goes on: %v", id, refused))
		}
	}
	r.flying = nil
	return nil
}
