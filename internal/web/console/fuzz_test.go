package console

import (
	"encoding/hex"
	"maps"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func FuzzFormFields(f *testing.F) {
	for _, seed := range []string{
		"0-15.3--1.", "a=1\r\n\n b = 2=3 ", "2026-01-31 09:00", "15m", "1,000", "0a FF",
		"principal=User:a&host=*&resource=t&permission=Allow&operation=Describe+Configs&type=Topic&pattern=Prefixed",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if c := parseCursor(text); !maps.Equal(c, parseCursor(c.String())) {
			t.Errorf("the cursor %v changes when it is written", c)
		}
		pairs, _ := parsePairs("", text)
		for _, pair := range pairs {
			if pair[0] == "" || strings.Contains(pair[0]+pair[1], "\n") {
				t.Errorf("the pair %q is accepted", pair)
			}
		}
		if millis, _ := parseMoment(text, time.UnixMilli(1e12)); millis < 0 {
			t.Errorf("the moment is %d, which ListOffsets would take for a special one", millis)
		}
		if n, err := parseNumber("", text, 1, 1000); err == nil && (n < 1 || n > 1000) {
			t.Errorf("%d is accepted", n)
		}
		if data, err := decodeField("", text, asHex); err == nil &&
			!strings.EqualFold(hex.EncodeToString(data), strings.Join(strings.Fields(text), "")) {
			t.Errorf("the bytes are %x", data)
		}
		values, _ := url.ParseQuery(text)
		if a, err := parseACL(values); err == nil && (a.Operation == kmsg.ACLOperationAny || a.ResourceType == kmsg.ACLResourceTypeAny ||
			a.PermissionType == kmsg.ACLPermissionTypeAny || a.ResourcePatternType == kmsg.ACLResourcePatternTypeAny ||
			a.ResourcePatternType == kmsg.ACLResourcePatternTypeMatch) {
			t.Errorf("%+v is a filter, which could delete many ACLs", a)
		}
	})
}
