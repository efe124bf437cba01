package mirror

import (
	"encoding/json"
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/meta"
)

// FuzzOrder stops at the definition, before any source is dialled.
func FuzzOrder(f *testing.F) {
	f.Add([]byte(`{"verb":"start","name":"old","source":{"bootstrap":["a.invalid:9092","[::1]:9093"]},` +
		`"include":"orders.*","exclude":"x|y","bytesPerSecond":1000,"refreshMs":5000}`))
	f.Fuzz(func(t *testing.T, encoded []byte) {
		var o order
		if json.Unmarshal(encoded, &o) != nil {
			return
		}
		mirror := meta.Mirror{Name: o.Name, Include: ".*", Refresh: defaultRefresh}
		switch err := o.define(&mirror); {
		case err != nil && !errors.Is(err, kerr.InvalidRequest):
			t.Fatalf("the refusal has no code: %v", err)
		case err == nil && (len(mirror.Bootstrap) == 0 || mirror.BytesPerSecond < 0 || mirror.Refresh <= 0):
			t.Fatalf("%+v is accepted", mirror)
		}
	})
}
