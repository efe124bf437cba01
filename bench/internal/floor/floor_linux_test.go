package floor

import (
	"strings"
	"testing"
)

func TestBothPathsAnswerRequests(t *testing.T) {
	for path, bytes := range map[string]int{"produce": 1 << 20, "fetch": 200} {
		result, err := Measure(t.Context(), t.TempDir(), path, bytes)
		if err != nil || result.Requests == 0 || result.CPU <= 0 || result.Requests*int64(bytes) > maxBytes {
			t.Errorf("%s: %+v, %v", path, result, err)
		}
	}
}

func TestUnknownPathIsRefused(t *testing.T) {
	_, err := Measure(t.Context(), t.TempDir(), "commit", 200)
	if err == nil || !strings.Contains(err.Error(), "not commit") {
		t.Errorf("got %v", err)
	}
}
