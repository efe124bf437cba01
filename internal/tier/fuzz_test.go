package tier

import (
	"encoding/json"
	"log/slog"
	"testing"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/tier/objects/objectstest"
)

// holding returns a tier and a way to store documents in it, with sound checksums. Only JSON can be stored.
func holding(f *testing.F) (*Tier, func(t *testing.T, kind disk.Document, name, content string) bool) {
	settings, err := config.Load(config.Input{})
	if err != nil {
		f.Fatal(err)
	}
	tier := New(objectstest.NewMemory(1), slog.New(slog.DiscardHandler))
	tier.Apply(&meta.Image{ClusterID: "one"}, settings.Broker)
	f.Cleanup(func() { _ = tier.Close() })
	return tier, func(t *testing.T, kind disk.Document, name, content string) bool {
		return tier.putDocument(t.Context(), kind, name, json.RawMessage(content)) == nil
	}
}

func FuzzList(f *testing.F) {
	const (
		list = `{"topic":"t","start":5,"end":30,"pages":[{"name":"page","end":20}],` +
			`"segments":[{"name":"c","base":20,"end":30,"bytes":9,"epochs":[{"epoch":1,"offset":20}],"producers":true}]}`
		page = `[{"name":"a","base":0,"end":10,"epochs":[{}]},{"name":"b","base":10,"end":20,"epochs":[{}]}]`
	)
	tier, store := holding(f)
	f.Add(list, page, int64(15))
	f.Fuzz(func(t *testing.T, listText, pageText string, offset int64) {
		stored := store(t, listDocument, "list", listText) && store(t, pageDocument, "page", pageText)
		l, _, err := tier.loadList(t.Context(), "list")
		if !stored || err != nil {
			if listText == list && pageText == page {
				t.Fatalf("the seed is refused: %v", err)
			}
			return
		}
		l.unpaged()
		l.objectsBelow(offset)
		if from := l.from(offset); offset >= l.Start && offset < l.End && (len(from) == 0 || from[0].Base > offset) {
			t.Fatalf("no segment of %+v holds offset %d", l, offset)
		}
	})
}

func FuzzIndex(f *testing.F) {
	const seed = `{"blocks":[{"base":10,"end":15,"position":0,"bytes":60},{"base":15,"end":20,"position":60,"bytes":40}],` +
		`"aborts":[[7,11,16]]}`
	tier, store := holding(f)
	f.Add(seed)
	f.Fuzz(func(t *testing.T, text string) {
		s := &segment{Name: "a", Base: 10, End: 20, Bytes: 100}
		stored := store(t, indexDocument, s.Name+indexSuffix, text)
		x, _, err := tier.loadIndex(t.Context(), s)
		if !stored || err != nil {
			if text == seed {
				t.Fatalf("the seed is refused: %v", err)
			}
			return
		}
		for offset := s.Base; offset < s.End; offset++ {
			b := x.Blocks[x.find(offset)]
			if x.abortsIn(b); b.Base > offset || b.Position < 0 || b.Position+b.Bytes > s.Bytes {
				t.Fatalf("offset %d is looked for in %+v", offset, b)
			}
		}
	})
}
