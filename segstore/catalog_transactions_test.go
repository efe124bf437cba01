package segstore

import (
	"fmt"
	"testing"

	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/uuid"
)

func TestEntriesOfTransactionsKeepTheirBytes(t *testing.T) {
	table := &transactions{
		open:    []*transaction{{Producer: batch.Producer{ID: 1, Epoch: 2}, first: 3, began: 4}},
		decided: []transaction{{batch.Producer{ID: 5, Epoch: 6}, 7, 8, 9}}, forgotten: 10,
	}
	table.aborts.floor.Store(11)
	table.aborts.end.Store(12)
	var entries changes
	entries.putMarker(uuid.UUID{}, 1, &producer{marker: &lastMarker{offset: 2, coordinatorEpoch: 3}})
	entries.putTransactions(uuid.UUID{}, table)
	entries.putAbort(uuid.UUID{}, indexedAbort{Abort{1, 2, 3}, 4})
	for i, want := range []string{
		"s 030000000000000001 010406", "s 04 0114161802040601080a0c0e1012", "x ff0000000000000003 01020408",
	} {
		if got := fmt.Sprintf("%c %x %x", entries[i].key[0], entries[i].key[logKeyBytes:], entries[i].value); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
