package load

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/batch"
)

func TestVerifyFailsOnWrongData(t *testing.T) {
	target := oneNode(t)
	for want, spoil := range map[string]func(first, second batch.View) []byte{
		"checksum": func(first, second batch.View) []byte {
			second[len(second)-2]++
			return slices.Concat(first, second)
		},
		"not any that were sent": func(first, second batch.View) []byte {
			second[len(second)-2]++
			sum := crc32.Checksum(second[checkedFrom:], crc32.MakeTable(crc32.Castagnoli))
			binary.BigEndian.PutUint32(second[checksumAt:], sum)
			return slices.Concat(first, second)
		},
		"came in place of": func(_, second batch.View) []byte { return second },
		"not at the offsets that were acknowledged": func(first, second batch.View) []byte {
			earlier, later := first.BaseOffset(), second.BaseOffset()
			first.SetBaseOffset(later)
			second.SetBaseOffset(earlier)
			return slices.Concat(second, first)
		},
		"it ends at offset": func(_, _ batch.View) []byte { return nil },
	} {
		t.Run(want, func(t *testing.T) {
			c := small()
			c.Producers, c.MaxBytes = 1, 20_000
			r := prepare(t, target, c)
			intercept(t, r, changeFetched(t, func(p *kmsg.FetchResponseTopicPartition) {
				first, rest := cutBatch(p.RecordBatches)
				if second, _ := cutBatch(rest); second != nil {
					p.RecordBatches = spoil(first, second)
				}
			}))
			_, err := r.Measure(t.Context(), Phase{Duration: time.Hour, Verify: true})
			wantError(t, err, want)
		})
	}
}

func TestRecordsThatNoProducerOfThePhaseWroteFailIt(t *testing.T) {
	r := prepare(t, oneNode(t), small())
	r.live.Partitions[2].End = 0
	_, err := r.Measure(t.Context(), Phase{Duration: brief})
	wantError(t, err, "partition 2 ends at offset")
}

func TestAcknowledgedRecordsThatAreNotStoredFailThePhase(t *testing.T) {
	r := prepare(t, oneNode(t), small())
	r.live.Partitions[2].End++
	if err := r.checkEnds(t.Context()); !errors.Is(err, errNotYet) {
		t.Fatal(err)
	}
}
