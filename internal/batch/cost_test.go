package batch_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/batch/batchtest"
)

// events returns records of 100 bytes that compress about as well as JSON events do.
func events(count int) []batchtest.Record {
	random := rand.New(rand.NewPCG(1, 2))
	records := make([]batchtest.Record, count)
	for i := range records {
		records[i].TimestampDelta = int64(i / 50)
		records[i].Value = fmt.Appendf(nil, `{"id":"%016x","user":%6d,"page":"/shop/items/%04d","action":"view","result":"accepted!"}`,
			random.Uint64(), random.IntN(1e6), random.IntN(1e4))[:100:100]
	}
	return records
}

// steadyAllocations takes the least of several counts, because under the race detector a pool drops items at random.
func steadyAllocations(f func()) float64 {
	least := math.Inf(1)
	for try := 0; try < 30 && least > 0; try++ {
		least = min(least, testing.AllocsPerRun(2, f))
	}
	return least
}

func TestSteadyAdmissionAllocatesNothing(t *testing.T) {
	validator, rules := batch.NewValidator(limit), lenient()
	for _, form := range forms() {
		small, large := form.encode(events(150)), form.encode(events(11_000))
		allocations := steadyAllocations(func() {
			_, errSmall := validator.TryAdmit(small, rules, now)
			_, errLarge := validator.Admit(large, rules, now)
			if errSmall != nil || errLarge != nil {
				t.Fatal(form.name, errSmall, errLarge)
			}
		})
		if allocations != 0 {
			t.Errorf("%s: %v allocations", form.name, allocations)
		}
	}
}

func BenchmarkTryAdmit(b *testing.B) {
	run := func(name string, data []byte) {
		count := batch.View(data).Count()
		b.Run(fmt.Sprintf("%s/%d", name, count), func(b *testing.B) {
			validator, rules := batch.NewValidator(limit), lenient()
			b.ReportAllocs()
			for b.Loop() {
				if _, err := validator.TryAdmit(data, rules, now); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N)/float64(count), "ns/record")
		})
	}
	for _, form := range forms() {
		run(form.name, form.encode(events(150)))
	}
	run("uncompressed", plain(events(1)...).Bytes())
	run("uncompressed", plain(events(9000)...).Bytes())
	tagged := events(150)
	for i := range tagged {
		tagged[i].Key = fmt.Append(nil, "user-", i)
		tagged[i].Headers = []batchtest.Header{{Key: "trace", Value: make([]byte, 16)}}
	}
	run("key and header", plain(tagged...).Bytes())
}

func BenchmarkVerify(b *testing.B) {
	view := batch.View(plain(events(150)...).Bytes())
	for b.Loop() {
		if err := view.Verify(); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N)/float64(view.Count()), "ns/record")
}
