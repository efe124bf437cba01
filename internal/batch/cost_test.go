package batch_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"testing"
	"testing/synctest"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/batch/batchtest"
)

// events returns records of 100 bytes that compress about as well as JSON events do.
func events(count int) []batchtest.Record {
	random := rand.New(rand.NewPCG(1, 2))
	records := make([]batchtest.Record, count)
	for i := range records {
		records[i].TimestampDelta = int64(i / 50)
		records[i].Value = fmt.Appendf(nil,
			`{"id":"%016x","user":%6d,"page":"/shop/items/%04d","action":"view","result":"accepted!"}`,
			random.Uint64(), random.IntN(1e6), random.IntN(1e4))[:100:100]
	}
	return records
}

func TestDecompressionLimitIsExact(t *testing.T) {
	for _, count := range []int{20, 11_000} {
		records := events(count)
		size := len(plain(records...).Message().Records)
		for _, form := range forms()[1:] {
			sent := form.encode(records)
			if _, err := batch.NewValidator(size).Admit(sent, lenient(), now); err != nil {
				t.Errorf("%s, %d bytes: %v", form.name, size, err)
			}
			tight := batch.NewValidator(size - 1)
			_, err := tight.Admit(sent, lenient(), now)
			wantRefusal(t, err, kerr.MessageTooLarge, "klamm.batch.max.decompressed.bytes")
			if _, err = tight.TryAdmit(sent, lenient(), now); size <= 1<<20 {
				wantRefusal(t, err, kerr.MessageTooLarge, "klamm.batch.max.decompressed.bytes")
			} else if !errors.Is(err, batch.ErrHeavy) {
				t.Errorf("%s, %d bytes: got %v, want ErrHeavy", form.name, size, err)
			}
		}
	}
}

func TestHostileStreamsAllocateWithinTheLimit(t *testing.T) {
	const limit = 1 << 20
	check := func(name string, codec batch.Codec, payload []byte, code *kerr.Error) {
		t.Helper()
		sent := withPayload(codec, 1, payload)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := batch.NewValidator(limit).Admit(sent, lenient(), now)
		runtime.ReadMemStats(&after)
		wantRefusal(t, err, code, "")
		if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 2*limit {
			t.Errorf("%s: allocated %d bytes", name, allocated)
		}
	}
	zeros := make([]byte, 16*limit)
	for _, form := range forms()[1:] {
		check(form.name, form.codec, form.compress(zeros), kerr.MessageTooLarge)
	}
	const zstdMagic, zstdLastBlock = "\x28\xb5\x2f\xfd", "\x09\x00\x00x"
	check("snappy size", batch.Snappy, binary.AppendUvarint(nil, 1<<31), kerr.MessageTooLarge)
	check("zstd size", batch.Zstd, []byte(zstdMagic+"\xc0\x00\xff\xff\xff\xff\xff\xff\xff\xf0"), kerr.MessageTooLarge)
	check("zstd window of 128 MiB", batch.Zstd, []byte(zstdMagic+"\x00\x88"+zstdLastBlock), kerr.InvalidRecord)
	check("zstd window of 2 TiB", batch.Zstd, []byte(zstdMagic+"\x00\xf8"+zstdLastBlock), kerr.UnknownServerError)
}

// Once compressed, such a batch could never be opened again.
func TestNoBatchIsCompressedPastTheLimit(t *testing.T) {
	rules := lenient()
	rules.Recompress, rules.Codec = true, batch.LZ4
	_, err := batch.NewValidator(1000).Admit(plain(events(10)...).Bytes(), rules, now)
	wantRefusal(t, err, kerr.MessageTooLarge, "klamm.batch.max.decompressed.bytes")
}

func TestOnlyHeavyCallsWaitForEachOther(t *testing.T) {
	small, large := forms()[batch.LZ4].encode(events(10)), forms()[batch.LZ4].encode(events(11_000))
	synctest.Test(t, func(t *testing.T) {
		validator := batch.NewValidator(limit)
		release := validator.OccupyHeavyCalls()
		done := make(chan error, 1)
		go func() {
			_, err := validator.Admit(large, lenient(), now)
			done <- err
		}()
		synctest.Wait()
		if _, err := validator.TryAdmit(small, lenient(), now); err != nil || len(done) > 0 {
			t.Errorf("TryAdmit: %v; Admit calls finished: %d", err, len(done))
		}
		release()
		if err := <-done; err != nil {
			t.Error(err)
		}
	})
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
