package history

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"pgregory.net/rapid"
)

var (
	orders     = Partition{"orders", 0}
	a, b, c, x = v(1, 0), v(1, 1), v(1, 2), v(2, 0)
)

func v(producer, number int32) Value { return Value{Producer: producer, Number: number} }

func at(offset int64, values ...Value) []Record { return recordsFrom(offset, values) }

func TestEachAnomalyIsFoundAndNothingElse(t *testing.T) {
	// Each case goes on from here: a and b are acknowledged at 0 and 1, and c and x have been sent.
	begin := func(h *History) {
		h.Send(orders, a, b, c, x)
		h.Acknowledged(orders, 0, a, b)
	}
	judge(t, begin, cases{
		"writes without an answer appear": {func(h *History) { h.ReadWhole(orders, 0, at(0, a, b, x, c)) }, nil},
		"writes without an answer vanish": {func(h *History) { h.ReadWhole(orders, 0, at(0, a, b)) }, nil},
		"a write that was given up on lands late": {func(h *History) {
			h.Send(orders, v(1, 3))
			h.Acknowledged(orders, 2, v(1, 3))
			h.ReadWhole(orders, 0, at(0, a, b, v(1, 3), c))
		}, nil},
		"a retry is acknowledged at the same offset": {func(h *History) {
			h.Acknowledged(orders, 1, b)
			h.ReadWhole(orders, 0, at(0, a, b))
		}, nil},
		"a deletion without an answer takes effect": {func(h *History) {
			h.Deleting(orders, 1)
			h.Polled("reader", orders, at(1, b))
			h.ReadWhole(orders, 1, at(1, b))
		}, nil},
		"another client is behind": {func(h *History) {
			h.SawEnd("reader", orders, 2)
			h.SawEnd("another", orders, 1)
			h.ReadWhole(orders, 0, at(0, a, b))
		}, nil},
		"an acknowledged record is missing": {func(h *History) { h.ReadWhole(orders, 0, at(0, a)) }, []Anomaly{Lost}},
		"a record that was read is missing": {func(h *History) {
			h.Polled("reader", orders, at(0, a, b, c))
			h.ReadWhole(orders, 0, at(0, a, b))
		}, []Anomaly{EndGoesBack, Lost}},
		"the start moves unasked": {func(h *History) { h.ReadWhole(orders, 1, at(1, b)) }, []Anomaly{Lost}},
		"a value is stored twice": {func(h *History) { h.ReadWhole(orders, 0, at(0, a, b, a)) }, []Anomaly{Duplicated}},
		"a producer's values swap": {func(h *History) {
			h.Send(orders, v(1, 3))
			h.Acknowledged(orders, 2, v(1, 3), c)
			h.ReadWhole(orders, 0, at(0, a, b, v(1, 3), c))
		}, []Anomaly{Reordered}},
		"a value comes from another partition": {func(h *History) {
			other := Partition{"orders", 1}
			h.Send(other, v(3, 0))
			h.Acknowledged(other, 0, v(3, 0))
			h.ReadWhole(other, 0, at(0, v(3, 0)))
			h.ReadWhole(orders, 0, at(0, a, b, v(3, 0)))
		}, []Anomaly{NeverSent}},
		"a value is damaged": {func(h *History) {
			h.ReadWhole(orders, 0, at(0, a, b, Parse(Parts{Value: c.bytes()[1:]})))
		}, []Anomaly{NeverSent}},
		"a record is replaced": {func(h *History) { h.ReadWhole(orders, 0, at(0, a, x)) }, []Anomaly{Lost, TwoValues}},
		"a refused write is stored": {func(h *History) {
			h.Refused(orders, x)
			h.ReadWhole(orders, 0, at(0, a, b, x))
		}, []Anomaly{RefusedAppears}},
		"a poll steps over a record": {func(h *History) {
			h.Polled("reader", orders, at(0, a))
			h.Polled("reader", orders, at(2, c))
			h.ReadWhole(orders, 0, at(0, a, b, c))
		}, []Anomaly{PollSkips}},
		"a poll repeats a record": {func(h *History) {
			h.Polled("reader", orders, at(0, a, b))
			h.Polled("reader", orders, at(1, b))
			h.ReadWhole(orders, 0, at(0, a, b))
		}, []Anomaly{PollGoesBack}},
		"the end offset falls": {func(h *History) {
			h.SawEnd("reader", orders, 2)
			h.SawEnd("reader", orders, 1)
			h.ReadWhole(orders, 0, at(0, a, b))
		}, []Anomaly{EndGoesBack}},
		"the end offset is below what was read": {func(h *History) {
			h.Polled("reader", orders, at(0, a, b))
			h.SawEnd("reader", orders, 1)
			h.ReadWhole(orders, 0, at(0, a, b))
		}, []Anomaly{EndGoesBack}},
		"a deleted record is read": {func(h *History) {
			h.Deleting(orders, 1)
			h.Deleted("reader", orders, 1)
			h.Polled("reader", orders, at(0, a))
			h.ReadWhole(orders, 1, at(1, b))
		}, []Anomaly{DeletedReturns}},
		"the start falls": {func(h *History) {
			h.Deleting(orders, 1)
			h.Deleted("reader", orders, 1)
			h.SawStart("reader", orders, 0)
			h.ReadWhole(orders, 1, at(1, b))
		}, []Anomaly{DeletedReturns}},
		"a deleted record is there in the end": {func(h *History) {
			h.Deleting(orders, 1)
			h.Deleted("reader", orders, 1)
			h.ReadWhole(orders, 0, at(0, a, b))
		}, []Anomaly{DeletedReturns}},
		"a deleted record is back after an unclean election": {func(h *History) {
			h.Deleting(orders, 1)
			h.Deleted("reader", orders, 1)
			h.ElectingUncleanly(orders)
			h.SawStart("reader", orders, 0)
			h.ReadWhole(orders, 0, at(0, a, b))
		}, nil},
		"a replica lacks a record": {func(h *History) {
			h.ReadWhole(orders, 0, at(0, a, b))
			h.ReadReplica("node 2", orders, 0, at(0, a))
		}, []Anomaly{Lost}},
		"there is no final read": {func(*History) {}, []Anomaly{Unproven}},
		"a partition took no write": {func(h *History) {
			h.ReadWhole(orders, 0, at(0, a, b))
			h.ReadWhole(Partition{"orders", 1}, 0, nil)
		}, []Anomaly{Unproven}},
	})
}

type cases map[string]struct {
	then func(h *History)
	want []Anomaly
}

func judge(t *testing.T, begin func(*History), all cases) {
	for name, test := range all {
		t.Run(name, func(t *testing.T) {
			h := New()
			begin(h)
			test.then(h)
			var got []Anomaly
			for _, violation := range h.Check() {
				got = append(got, violation.Anomaly)
			}
			if slices.Sort(got); !slices.Equal(got, test.want) || (h.Verdict() == nil) != (got == nil) {
				t.Errorf("want %q, and the verdict is %v of\n%s", test.want, h.Verdict(), h)
			}
		})
	}
}

func TestAnEmptyHistoryProvesNothing(t *testing.T) {
	if err := New().Verdict(); err == nil || !strings.Contains(err.Error(), string(Unproven)) {
		t.Errorf("verdict: %v", err)
	}
}

func TestAnyChangeToAnAcknowledgedLogIsFound(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var log []Value
		for number, producer := range rapid.SliceOfN(rapid.Int32Range(0, 2), 1, 20).Draw(t, "producers") {
			log = append(log, v(producer, int32(number)))
		}
		found := slices.Clone(log)
		for range rapid.IntRange(0, 2).Draw(t, "changes") {
			i := rapid.IntRange(0, len(found)).Draw(t, "place")
			if i < len(found) && rapid.Bool().Draw(t, "remove") {
				found = slices.Delete(found, i, i+1)
			} else {
				found = slices.Insert(found, i, rapid.SampledFrom(log).Draw(t, "value"))
			}
		}
		h := New()
		h.Send(orders, log...)
		h.Acknowledged(orders, 0, log...)
		h.ReadWhole(orders, 0, at(0, found...))
		if err := h.Verdict(); (err == nil) != slices.Equal(found, log) {
			t.Fatalf("the verdict is %v of\n%s", err, h)
		}
	})
}

func TestAValueSurvivesItsBytesAndNoFlippedBit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		value := v(rapid.Int32Min(0).Draw(t, "producer"), rapid.Int32Min(0).Draw(t, "number"))
		value.Key, value.Deletes = rapid.Int32Min(0).Draw(t, "key"), rapid.Bool().Draw(t, "deletes")
		parts := value.Parts()
		whole, data := Parse(parts), parts.Value
		if value.Deletes {
			data = parts.Header
		}
		data[rapid.IntRange(0, len(data)-1).Draw(t, "byte")] ^= 1 << rapid.IntRange(0, 7).Draw(t, "bit")
		if whole != value || Parse(parts) != garbage {
			t.Fatalf("%s reads as %s, and damaged as %s", value, whole, Parse(parts))
		}
	})
}

func TestAHistoryPrintsRunsOfValues(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := New()
		h.Note("node %d is killed", 2)
		h.Polled("reader", orders, at(7, a, b, c, x))
		if want := "   0.000 node 2 is killed\n   0.000 orders-0: reader polled 1/0..2@7 2/0@10\n"; h.String() != want {
			t.Errorf("got:\n%s", h)
		}
	})
}
