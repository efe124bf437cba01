package assign

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/klamm-io/klamm/internal/uuid"
)

type group struct {
	members    []Member
	partitions map[uuid.UUID]int32
}

func topicID(n int) uuid.UUID { return uuid.UUID{0: 1, 14: byte(n >> 8), 15: byte(n)} }

// drawGroup makes members whose current partitions may be gone or unsubscribed, and if contested, named twice.
func drawGroup(t *rapid.T, maxMembers, maxTopics, maxPartitions int, contested bool) group {
	random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
	g := group{members: make([]Member, 1+random.IntN(maxMembers)), partitions: map[uuid.UUID]int32{}}
	for m := range g.members {
		g.members[m] = Member{ID: fmt.Sprint("member-", m), Current: Assignment{}}
		if random.IntN(3) == 0 {
			g.members[m].InstanceID = fmt.Sprint("instance-", random.Uint64())
		}
	}
	density, owning := 1.2*random.Float64(), 1+random.IntN(len(g.members))
	for topic := range 1 + random.IntN(maxTopics) {
		id, size := topicID(topic), 1+random.IntN(maxPartitions)
		if random.IntN(8) > 0 {
			g.partitions[id] = int32(size)
		}
		for m := range g.members {
			if g.partitions[id] > 0 && random.Float64() < density {
				g.members[m].Topics = append(g.members[m].Topics, id)
			}
		}
		for p := range int32(random.IntN(size + 3)) {
			for claimed := false; !claimed || contested && random.IntN(3) == 0; claimed = true {
				current := g.members[random.IntN(owning)].Current
				current[id] = append(current[id], p)
			}
		}
	}
	return g
}

func (g group) after(assignments []Assignment) group {
	g.members = slices.Clone(g.members)
	for m := range g.members {
		g.members[m].Current = assignments[m]
	}
	return g
}

func (g group) subscribers(topic uuid.UUID) (members []int) {
	for m := range g.members {
		if slices.Contains(g.members[m].Topics, topic) {
			members = append(members, m)
		}
	}
	return members
}

// moves counts the partitions that a member has and did not have before.
func (g group) moves(assignments []Assignment) (moves int) {
	for m, assignment := range assignments {
		for topic, partitions := range assignment {
			for _, p := range partitions {
				if !slices.Contains(g.members[m].Current[topic], p) {
					moves++
				}
			}
		}
	}
	return moves
}

func loadsOf(assignments []Assignment) []int {
	loads := make([]int, len(assignments))
	for m, assignment := range assignments {
		for _, partitions := range assignment {
			loads[m] += len(partitions)
		}
	}
	return loads
}

func sumOfSquares(loads []int) (sum int) {
	for _, load := range loads {
		sum += load * load
	}
	return sum
}

func forEachAssignor(t *testing.T, property func(*rapid.T, Func, group)) {
	for _, name := range []string{"uniform", "range"} {
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) { property(t, ByName(name), drawGroup(t, 20, 12, 30, true)) }))
	}
}

func TestAnUnknownNameHasNoAssignor(t *testing.T) {
	if ByName("sticky") != nil {
		t.Error("got an assignor")
	}
}

func TestNoMembersGetNoAssignments(t *testing.T) {
	partitions := map[uuid.UUID]int32{topicID(0): 3}
	if got := append(Uniform(nil, partitions), Range(nil, partitions)...); len(got) > 0 {
		t.Errorf("got %v", got)
	}
}

func TestEverySubscribedPartitionGoesToOneSubscriber(t *testing.T) {
	forEachAssignor(t, func(t *rapid.T, assign Func, g group) {
		got, want := Assignment{}, Assignment{}
		for m, assignment := range assign(g.members, g.partitions) {
			for topic, partitions := range assignment {
				if !slices.Contains(g.members[m].Topics, topic) || len(partitions) == 0 || !slices.IsSorted(partitions) {
					t.Fatalf("member %d of %v has %v", m, g.members[m].Topics, assignment)
				}
				got[topic] = slices.Sorted(slices.Values(slices.Concat(got[topic], partitions)))
			}
		}
		for topic, size := range g.partitions {
			for p := int32(0); p < size && g.subscribers(topic) != nil; p++ {
				want[topic] = append(want[topic], p)
			}
		}
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("assigned %v, want %v", got, want)
		}
	})
}

func TestTheMembersOrderDoesNotMatterAndTheyAreLeftAsTheyWere(t *testing.T) {
	forEachAssignor(t, func(t *rapid.T, assign Func, g group) {
		before := fmt.Sprint(g)
		want := assign(g.members, g.partitions)
		if after := fmt.Sprint(g); after != before {
			t.Fatalf("%s became %s", before, after)
		}
		slices.Reverse(g.members)
		slices.Reverse(want)
		if got := assign(g.members, g.partitions); !reflect.DeepEqual(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestNothingMovesIfNothingChanged(t *testing.T) {
	forEachAssignor(t, func(t *rapid.T, assign Func, g group) {
		g = g.after(assign(g.members, g.partitions))
		if moves := g.moves(assign(g.members, g.partitions)); moves > 0 {
			t.Fatalf("%d partitions moved", moves)
		}
	})
}

// best tries every assignment, and returns the least sum of squared loads and the fewest moves that reach it.
func (g group) best() (squares, moves int) {
	fewestMoves := map[[8]int]int{{}: 0} // by the members' loads
	for topic, size := range g.partitions {
		subscribers := g.subscribers(topic)
		for p := int32(0); p < size && subscribers != nil; p++ {
			next := map[[8]int]int{}
			for before, movesBefore := range fewestMoves {
				for _, m := range subscribers {
					loads, moves := before, movesBefore
					loads[m]++
					if !slices.Contains(g.members[m].Current[topic], p) {
						moves++
					}
					if known, ok := next[loads]; !ok || moves < known {
						next[loads] = moves
					}
				}
			}
			fewestMoves = next
		}
	}
	squares = math.MaxInt
	for loads, m := range fewestMoves {
		if s := sumOfSquares(loads[:]); s < squares || s == squares && m < moves {
			squares, moves = s, m
		}
	}
	return squares, moves
}

func TestUniformIsAsEvenAndThenAsStickyAsAnyAssignment(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for range 10 {
			g := drawGroup(t, 6, 6, 3, false)
			got := Uniform(g.members, g.partitions)
			if squares, moves := g.best(); sumOfSquares(loadsOf(got)) != squares || g.moves(got) != moves {
				t.Fatalf("%v: loads %v with %d moves, want squares that sum to %d with %d",
					g, loadsOf(got), g.moves(got), squares, moves)
			}
		}
	})
}

func TestUniformLeavesNoChainOfHandoversThatWouldEvenOutTwoMembers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := drawGroup(t, 40, 30, 12, true)
		assignments := Uniform(g.members, g.partitions)
		loads := loadsOf(assignments)
		// lightest is the least load that a chain from each member reaches.
		lightest := slices.Clone(loads)
		for before := []int(nil); !slices.Equal(before, lightest); {
			before = slices.Clone(lightest)
			for giver, assignment := range assignments {
				for topic := range assignment {
					for _, taker := range g.subscribers(topic) {
						lightest[giver] = min(lightest[giver], lightest[taker])
					}
				}
			}
		}
		for m, load := range loads {
			if load > lightest[m]+1 {
				t.Fatalf("member %d has %d, and could pass one on to a member with %d", m, load, lightest[m])
			}
		}
	})
}

func TestUniformSpreadsEachTopicOverTheMembers(t *testing.T) {
	g := largeGroup(4, 4, 16, func(int, int) bool { return true })
	for _, members := range [][]Member{g.members, g.members[:3]} {
		assignments := Uniform(members, g.partitions)
		for m, assignment := range assignments {
			if len(assignment) != 4 {
				t.Errorf("member %d of %d has %v", m, len(assignments), assignment)
			}
		}
	}
}

func TestRangeGivesRunsToStaticMembersFirstWhateverTheirMemberIDs(t *testing.T) {
	a, b, c := topicID(0), topicID(1), topicID(2)
	members := []Member{
		{ID: "1", Topics: []uuid.UUID{a, b, c}},
		{ID: "2", InstanceID: "west", Topics: []uuid.UUID{a, b}},
		{ID: "3", InstanceID: "east", Topics: []uuid.UUID{a, b, c}},
	}
	want := []Assignment{
		{a: {5, 6}, b: {5, 6}},
		{a: {3, 4}, b: {3, 4}},
		{a: {0, 1, 2}, b: {0, 1, 2}, c: {0}},
	}
	for _, id := range []string{"2", "0", "4"} {
		members[1].ID = id
		if got := Range(members, map[uuid.UUID]int32{a: 7, b: 7, c: 1}); !reflect.DeepEqual(got, want) {
			t.Errorf("with west as %s: got %v, want %v", id, got, want)
		}
	}
}

func TestRangeCutsLikeTopicsAlikeIntoEvenRuns(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := drawGroup(t, 6, 12, 8, true)
		assignments := Range(g.members, g.partitions)
		cuts := map[string][][]int32{}
		for topic, size := range g.partitions {
			subscribers := g.subscribers(topic)
			var cut [][]int32
			for _, m := range subscribers {
				run, least := assignments[m][topic], int(size)/len(subscribers)
				if len(run) < least || len(run) > least+1 || run != nil && int(run[len(run)-1]-run[0]) != len(run)-1 {
					t.Fatalf("one of %d subscribers has %v of %d", len(subscribers), run, size)
				}
				cut = append(cut, run)
			}
			kind := fmt.Sprint(size, subscribers)
			if other, ok := cuts[kind]; ok && !reflect.DeepEqual(cut, other) {
				t.Fatalf("one topic is cut into %v, and its like into %v", cut, other)
			}
			cuts[kind] = cut
		}
	})
}

func largeGroup(members, topics, partitions int, subscribes func(member, topic int) bool) group {
	g := group{members: make([]Member, members), partitions: map[uuid.UUID]int32{}}
	for topic := range topics {
		g.partitions[topicID(topic)] = int32(partitions / topics)
	}
	for m := range g.members {
		g.members[m].ID = fmt.Sprint("member-", m)
		for topic := range topics {
			if subscribes(m, topic) {
				g.members[m].Topics = append(g.members[m].Topics, topicID(topic))
			}
		}
	}
	return g
}

func BenchmarkThousandMembersOnTenThousandPartitions(b *testing.B) {
	const members = 1000
	for _, topics := range []int{1, 100, 1000} {
		random := rand.New(rand.NewPCG(1, 2))
		shapes := map[string]func(member, topic int) bool{
			"equal":  func(int, int) bool { return true },
			"half":   func(int, int) bool { return random.IntN(2) == 0 },
			"few":    func(int, int) bool { return random.IntN(topics) < 3 },
			"nested": func(member, topic int) bool { return topic*members*members <= member*member*topics },
			"chain":  func(member, topic int) bool { return uint(topic-member*topics/members) < 3 },
		}
		for _, shape := range slices.Sorted(maps.Keys(shapes)) {
			scratch := largeGroup(members, topics, 10_000, shapes[shape])
			for _, name := range []string{"uniform", "range"} {
				assign := ByName(name)
				joined := scratch.after(append(assign(scratch.members[:members-1], scratch.partitions), nil))
				for i, g := range []group{scratch, joined} {
					event := []string{"scratch", "join"}[i]
					b.Run(fmt.Sprintf("%s/topics=%d/%s/%s", name, topics, shape, event), func(b *testing.B) {
						for b.Loop() {
							assign(g.members, g.partitions)
						}
					})
				}
			}
		}
	}
}
