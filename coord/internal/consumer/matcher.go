package consumer

import "regexp/syntax"

// A matcher runs an RE2 program on whole topic names, which are ASCII. Package regexp cannot tell how much work a match
// was, and an expression's size does not: a list of a thousand names is cheap, and (.?){1000} is not.
type matcher struct {
	program *syntax.Prog
	steps   int64 // instructions visited, over all matches

	reached      []int64  // by instruction: the last position at which it was
	position     int64    // counted over all matches
	ahead, spare []uint32 // the instructions to go on from, and room for the next ones
}

// newMatcher takes an expression that has passed checkPattern, and so compiles.
func newMatcher(expression string) *matcher {
	parsed, _ := syntax.Parse(expression, syntax.Perl)
	program, _ := syntax.Compile(parsed.Simplify())
	return &matcher{program: program, reached: make([]int64, len(program.Inst))}
}

func (m *matcher) matches(name string) bool {
	const edge = -1
	m.ahead = append(m.ahead[:0], uint32(m.program.Start))
	previous := rune(edge)
	for _, next := range name {
		if m.advance(previous, next); len(m.ahead) == 0 {
			return false
		}
		previous = next
	}
	return m.advance(previous, edge)
}

// advance follows every path up to the next character, and keeps those that take it. It reports whether one has ended.
func (m *matcher) advance(previous, next rune) (ended bool) {
	m.position++
	todo, taken := m.ahead, m.spare[:0]
	for len(todo) > 0 {
		at := todo[len(todo)-1]
		if todo = todo[:len(todo)-1]; m.reached[at] == m.position {
			continue
		}
		m.reached[at] = m.position
		m.steps++
		switch inst := &m.program.Inst[at]; inst.Op {
		case syntax.InstFail:
		case syntax.InstMatch:
			ended = true
		case syntax.InstAlt, syntax.InstAltMatch:
			todo = append(todo, inst.Out, inst.Arg)
		case syntax.InstCapture, syntax.InstNop:
			todo = append(todo, inst.Out)
		case syntax.InstEmptyWidth:
			if inst.MatchEmptyWidth(previous, next) {
				todo = append(todo, inst.Out)
			}
		default:
			if inst.MatchRune(next) {
				taken = append(taken, inst.Out)
			}
		}
	}
	m.ahead, m.spare = taken, todo
	return ended
}
