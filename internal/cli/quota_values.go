package cli

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/meta"
)

// maxQuota keeps every whole value exact.
const maxQuota = 1 << 53

type quotaChange = kmsg.AlterClientQuotasRequestEntryOp

type quotaUnit struct {
	name string
	size float64
}

// A quotaKind is how one quota is written.
type quotaKind struct {
	key        meta.QuotaKey
	flag, help string
	// units is in the order of preference, and per may follow any of them.
	units   []quotaUnit
	per     string
	whole   bool
	example string
}

func quotaKinds() []quotaKind {
	bytes := []quotaUnit{
		{"GiB", 1 << 30}, {"GB", 1e9}, {"MiB", 1 << 20}, {"MB", 1e6}, {"KiB", 1 << 10}, {"kB", 1e3}, {"B", 1},
	}
	const aSize = "a size such as 500kB or 10MiB"
	return []quotaKind{{
		key: meta.ProducerByteRate, flag: "produce", help: "the `SIZE` that may be written in a second, such as 10MiB",
		units: bytes, per: "/s", whole: true, example: aSize,
	}, {
		key: meta.ConsumerByteRate, flag: "fetch", help: "the `SIZE` that may be read in a second",
		units: bytes, per: "/s", whole: true, example: aSize,
	}, {
		key: meta.RequestPercentage, flag: "request-time", help: "the `PERCENTAGE` of one core that requests may take",
		per: "%", example: "a percentage",
	}, {
		key: meta.ControllerMutationRate, flag: "mutations", help: "the `COUNT` of partitions made or deleted in a second",
		per: "/s", example: "a number",
	}, {
		key: meta.ConnectionCreationRate, flag: "connections", help: "an address's `COUNT` of new connections in a second",
		per: "/s", whole: true, example: "a whole number",
	}}
}

func chosenChanges(cmd *cobra.Command, entity quotaEntity) (changes []quotaChange, err error) {
	_, isIP := entity["ip"]
	for _, kind := range quotaKinds() {
		flag := cmd.Flag(kind.flag)
		if !flag.Changed {
			continue
		}
		if isIP != (kind.key == meta.ConnectionCreationRate) {
			return nil, errors.New("--connections is the quota of --ip and --default-ip, and their only one")
		}
		change := quotaChange{Key: kind.key.String(), Remove: flag.Value.String() == "none"}
		if !change.Remove {
			if change.Value, err = kind.parse(flag.Value.String()); err != nil {
				return nil, err
			}
		}
		changes = append(changes, change)
	}
	if len(changes) == 0 {
		return nil, errors.New("give a quota: --produce, --fetch, --request-time, --mutations or --connections")
	}
	return changes, nil
}

// parse minds the case of a unit, since Mb would be bits. A fraction of a unit is rounded to a byte.
func (k quotaKind) parse(text string) (float64, error) {
	number, size := strings.TrimSuffix(text, k.per), 1.0
	for _, unit := range k.units {
		if rest, found := strings.CutSuffix(number, unit.name); found {
			number, size = rest, unit.size
			break
		}
	}
	value, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if size > 1 {
		value = math.Round(value * size)
	}
	if inRange := value > 0 && value <= maxQuota; err != nil || !inRange || k.whole && value != math.Trunc(value) {
		return 0, fmt.Errorf("--%s is %q; use %s, above 0, or none", k.flag, text, k.example)
	}
	return value, nil
}

// format is exact: it takes a unit only if that leaves a whole number.
func (k quotaKind) format(value float64) string {
	if value == 0 {
		return "-"
	}
	chosen := quotaUnit{"", 1}
	for _, unit := range k.units {
		if math.Mod(value, unit.size) == 0 {
			chosen = unit
			break
		}
	}
	return strconv.FormatFloat(value/chosen.size, 'f', -1, 64) + chosen.name + k.per
}

// throttleKind writes --throttle as a quota of bytes is written.
func throttleKind() quotaKind {
	kind := quotaKinds()[0]
	kind.flag = "throttle"
	return kind
}

// parseThrottle returns bytes per second, or 0 for none.
func parseThrottle(text string) (int64, error) {
	if text = strings.TrimSpace(text); strings.EqualFold(text, "none") {
		return 0, nil
	}
	rate, err := throttleKind().parse(text)
	return int64(rate), err
}
