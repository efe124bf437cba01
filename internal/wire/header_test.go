package wire

import (
	"bytes"
	"testing"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"
)

// FuzzHeader holds the reading of a header, and of the tags that may follow it, to kmsg's.
func FuzzHeader(f *testing.F) {
	for seed := range 10 {
		f.Add(encode(rapid.Custom(drawFetch).Example(seed)))
	}
	f.Add([]byte("\x00\x03\x00\x09\x00\x00\x00\x07\xff\xff\x02\x01\x02ab\x80\x01\x00rest"))
	f.Fuzz(func(t *testing.T, frame []byte) {
		theirs := kbin.Reader{Src: frame}
		want := Header{Key: theirs.Int16(), Version: theirs.Int16(), CorrelationID: theirs.Int32()}
		theirs.NullableString()
		header, rest, err := ReadHeader(frame)
		if theirs.Ok() != (err == nil) || err == nil && (header != want || !bytes.Equal(rest, theirs.Src)) {
			t.Fatalf("read %v before %x, %v; want %v before %x", header, rest, err, want, theirs.Src)
		}
		kmsg.SkipTags(&theirs)
		if rest, err := SkipTags(rest); theirs.Ok() != (err == nil) || !bytes.Equal(rest, theirs.Src) {
			t.Fatalf("the tags end before %x, %v; want %x", rest, err, theirs.Src)
		}
	})
}
