package segstore

import (
	"math"
	"strconv"
	"testing"
)

func (m *keyMap) bytes() (bytes int64) {
	for _, table := range m.tables {
		bytes += int64(len(table.memory))
	}
	return bytes
}

func TestKeyMapHoldsWhatFitsItsBytes(t *testing.T) {
	const bytes = 3 << 20
	m := newKeyMap(bytes, math.MaxInt64)
	defer m.release()
	key := func(i int64) []byte { return strconv.AppendInt(nil, i, 10) }
	var keys int64
	for ; ; keys++ {
		if keys == 100 && m.bytes() > 64<<10 {
			t.Errorf("100 keys take %d bytes", m.bytes())
		}
		if fits, err := m.put(key(keys), 1000+keys); err != nil {
			t.Fatal(err)
		} else if !fits {
			break
		}
	}
	if m.bytes() > bytes || keys < bytes/32 {
		t.Errorf("%d keys fill %d bytes of %d", keys, m.bytes(), bytes)
	}
	for i := range 2 * keys {
		if m.supersedes(key(i), 999+i) != (i < keys) || m.supersedes(key(i), 1000+i) {
			t.Fatalf("key %d of %d has the wrong offset", i, keys)
		}
	}
	if fits, _ := m.put(key(0), 1000+math.MaxUint32-1); !fits || !m.supersedes(key(0), 1000+math.MaxUint32-2) {
		t.Error("a full map does not take a later offset of a key that it has")
	}
	if fits, _ := m.put(key(0), 1000+math.MaxUint32); fits {
		t.Error("the map takes an offset that is too far from its first")
	}
}
