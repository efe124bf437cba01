package segstore

import "testing"

func FuzzLogName(f *testing.F) {
	f.Add("orders-eu", uint16(12))
	f.Add("orders-+1", uint16(0))
	f.Fuzz(func(t *testing.T, text string, partition uint16) {
		if key, ok := parseLogName(text); ok && (key.Topic == "" || key.Partition < 0) {
			t.Errorf("%q gives %+v", text, key)
		}
		written := Key{Topic: text, Partition: int32(partition)}
		if read, ok := parseLogName(written.String()); ok != (text != "") || ok && read != written {
			t.Errorf("%+v is read as %+v, %t", written, read, ok)
		}
	})
}

func FuzzSegmentName(f *testing.F) {
	f.Add("00000000000000000007.c2.log", uint64(7), uint32(cleanedGeneration))
	f.Add("-0000000000000000007.2.log", uint64(0), uint32(0))
	f.Fuzz(func(t *testing.T, text string, base uint64, generation uint32) {
		if id, ok := parseSegmentName(text); ok && id.base < 0 {
			t.Errorf("%q gives %+v", text, id)
		}
		written := segmentID{int64(base >> 1), generation}
		if read, ok := parseSegmentName(written.fileName()); !ok || read != written {
			t.Errorf("%+v is read as %+v, %t", written, read, ok)
		}
	})
}
