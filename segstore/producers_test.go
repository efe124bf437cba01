package segstore_test

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/klamm-io/klamm/segstore"
)

func TestSequences(t *testing.T) {
	scenario(t, func(t *testing.T, r *rig) {
		r.open()
		for i, step := range []struct {
			epoch     int16
			sequence  int32
			records   int
			overtakes bool
			offset    int64
			err       error
		}{
			{epoch: 1, sequence: 5, records: 1, overtakes: true, err: segstore.ErrOutOfOrder},
			{epoch: 1, sequence: math.MaxInt32 - 2, records: 2},
			{epoch: 1, sequence: math.MaxInt32, records: 3, overtakes: true, offset: 2}, // wraps
			{epoch: 1, sequence: math.MaxInt32, records: 3, offset: 2},
			{epoch: 1, sequence: 3, records: 1, err: segstore.ErrOutOfOrder},
			{epoch: 1, sequence: 2, records: 1, offset: 5},
			{epoch: 1, sequence: 2, records: 2, err: segstore.ErrOutOfOrder},
			{epoch: 0, sequence: 3, records: 1, err: segstore.ErrStaleEpoch},
			{epoch: 2, sequence: 3, records: 1, err: segstore.ErrOutOfOrder},
			{epoch: 2, sequence: 0, records: 1, offset: 6},
			{epoch: 1, sequence: 2, records: 1, err: segstore.ErrStaleEpoch},
		} {
			data := sequenced(1, step.epoch, step.sequence, step.records).Bytes()
			a := &segstore.Append{Batch: data, Overtakes: step.overtakes}
			r.log("t").Append([]*segstore.Append{a}, 0, now())
			equal(t, fmt.Sprint("error of step ", i), a.Err, step.err)
			equal(t, fmt.Sprint("offset of step ", i), a.Offset, step.offset)
			if i%2 == 0 {
				r.restart()
			} else {
				r.kill().open()
			}
		}
	})
}

func TestTheBatchAfterTheHighestSequenceBeginsAtZero(t *testing.T) {
	scenario(t, func(t *testing.T, r *rig) {
		log := r.open().log("t")
		r.must(send(log, sequenced(1, 0, math.MaxInt32-1, 2).Bytes()).Err)
		r.wantErr(send(log, sequenced(1, 0, 1, 1).Bytes()).Err, segstore.ErrOutOfOrder)
		r.must(send(log, sequenced(1, 0, 0, 1).Bytes()).Err)
		equal(t, "end", log.End(), 3)
	})
}

func TestProducersExpireByTimeAlone(t *testing.T) {
	scenario(t, func(t *testing.T, r *rig) {
		r.broker.Storage.ProducerExpiry = time.Hour
		log, first := r.open().log("t"), sequenced(1, 0, 0, 1).Bytes()
		r.must(send(log, first).Err)
		r.must(log.DeleteBefore(1))
		pass(40 * time.Minute)
		log = r.restart().log("t")
		r.must(send(log, sequenced(2, 0, 0, 1).Bytes()).Err)
		equal(t, "offset of a retry", send(log, first).Offset, 0)
		pass(40 * time.Minute)
		equal(t, "producers", log.Producers(), 1)
		log = r.kill().open().log("t")
		equal(t, "producers after a crash", log.Producers(), 1)
		r.must(send(log, sequenced(1, 0, 77, 1).Bytes()).Err)
	})
}

func TestRetryKeepsItsAppendTime(t *testing.T) {
	scenario(t, func(t *testing.T, r *rig) {
		r.topic.LogAppendTime = true
		data := sequenced(1, 0, 0, 1).Bytes()
		pass(time.Second)
		first := send(r.open().log("t"), data)
		equal(t, "timestamp", first.Timestamp, now())
		pass(time.Second)
		equal(t, "timestamp of the retry", send(r.kill().open().log("t"), data).Timestamp, first.Timestamp)
	})
}
