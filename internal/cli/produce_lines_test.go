package cli

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

func FuzzProducedLines(f *testing.F) {
	f.Add(byteOrderMark+"a=1\r\n\nb=2=3\nc=", "=", uint8(200))
	f.Add("one\n\ntwo and more\n", "", uint8(4))
	f.Fuzz(func(t *testing.T, input, separator string, limit uint8) {
		p := &producer{keySeparator: separator, batchLimit: recordOverhead + int(limit)}
		var got []string
		err := p.readRecords(strings.NewReader(input), func(r *kgo.Record) error {
			got = append(got, string(r.Key)+separator+string(r.Value))
			return nil
		})
		for line := range strings.Lines(strings.TrimPrefix(input, byteOrderMark)) {
			switch line = strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r"); {
			case line == "" && separator != "":
			case len(line) > int(limit) || !strings.Contains(line, separator):
				if err == nil || len(got) > 0 {
					t.Fatalf("%q must end the input, but got %q and %v", line, got, err)
				}
				return
			case len(got) == 0 || got[0] != line:
				t.Fatalf("want %q, got %q and %v", line, got, err)
			default:
				got = got[1:]
			}
		}
	})
}
