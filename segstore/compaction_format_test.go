package segstore

import (
	"fmt"
	"reflect"
	"testing"

	"github.com/klamm-io/klamm/internal/uuid"
)

func TestStateOfCompactionKeepsItsBytes(t *testing.T) {
	state := &compaction{Reach: 4, Cleaned: 3, Purged: 2, Waiting: -1, Passes: []passRecord{{3, 9}}}
	var entries changes
	entries.putCompaction(uuid.UUID{}, state)
	if got, want := fmt.Sprintf("%x %x", entries[0].key[logKeyBytes:], entries[0].value), "05 01080604010612"; got != want {
		t.Errorf("got the entry %s, want %s", got, want)
	}
	if got := decodeCompaction(readValue(entries[0].value)); !reflect.DeepEqual(got, state) {
		t.Errorf("read back %+v, want %+v", got, state)
	}
	state.Swap = &swapIntent{segmentID{1, cleanedGeneration + 2}.fileName(), []string{segmentID{1, 0}.fileName()}}
	const want = `klamm partition v2 crc32=1786f22b
{"topic":"t","topicId":"AAAAAAAAAAAAAAAAAAAAAA","partition":0,"logId":"AAAAAAAAAAAAAAAAAAAAAA","logStartOffset":0,` +
		`"compaction":{"reach":4,"cleaned":3,"purged":2,"waiting":-1,"passes":[{"cleaned":3,"at":9}],` +
		`"swap":{"file":"00000000000000000001.c2.log","replaces":["00000000000000000001.0.log"]}}}
`
	if got, err := identityFile.Encode(storedIdentity{Topic: "t", Compaction: state}); err != nil || string(got) != want {
		t.Errorf("got %s and error %v, want %s", got, err, want)
	}
}
