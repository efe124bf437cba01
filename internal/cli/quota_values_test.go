package cli

import (
	"testing"

	"pgregory.net/rapid"
)

func TestSizesAreReadInTheirUnits(t *testing.T) {
	sizes := quotaKinds()[0]
	for text, want := range map[string]float64{
		"1": 1, "7B": 7, "500kB": 500_000, "10MiB/s": 10 << 20, "1.5 GiB": 3 << 29, "0.1KiB": 102, "2MB": 2e6,
		"": 0, "0": 0, "-1MiB": 0, "10Mb": 0, "10M": 0, "1.5": 0, "NaN": 0, "InfGB": 0, "1e30": 0, "MiB": 0, "5%": 0,
	} {
		if got, err := sizes.parse(text); got != want || (err == nil) != (want > 0) {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
}

func TestAQuotaReadsBackAsItIsPrinted(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		kind := rapid.SampledFrom(quotaKinds()).Draw(t, "kind")
		value := float64(rapid.IntRange(1, 1<<20).Draw(t, "count"))
		value *= rapid.SampledFrom([]float64{1, 1e3, 1 << 10, 1e6, 1 << 20, 1e9, 1 << 30}).Draw(t, "unit")
		if !kind.whole {
			value /= 7
		}
		if got, err := kind.parse(kind.format(value)); got != value {
			t.Fatalf("%v was printed as %s and read as %v, %v", value, kind.format(value), got, err)
		}
	})
}

func FuzzParseQuota(f *testing.F) {
	f.Add("1.5 MiB/s")
	f.Add("0.5%")
	f.Fuzz(func(t *testing.T, text string) {
		for _, kind := range quotaKinds() {
			if value, err := kind.parse(text); err == nil {
				if again, err := kind.parse(kind.format(value)); again != value {
					t.Fatalf("%q was read as %v, and then as %v, %v", text, value, again, err)
				}
			}
		}
	})
}
