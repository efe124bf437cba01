package config

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// ownDefaults are the Kafka settings whose default differs here on purpose.
var ownDefaults = []string{
	"node.id", "broker.id", "process.roles", "controller.listener.names", "listeners", "log.dir",
	"socket.send.buffer.bytes", "socket.receive.buffer.bytes", "sasl.server.max.receive.size",
	"sasl.oauthbearer.clock.skew.seconds", "sasl.oauthbearer.jwks.endpoint.refresh.ms",
}

func TestDeclarationsMatchKafka(t *testing.T) {
	topics := 0
	for _, line := range strings.Split(strings.TrimSpace(kafkaDeclarations), "\n")[2:] {
		fields := strings.Split(line, "|")
		scope, name, wire, initial, low, high := fields[0], fields[1], fields[2], fields[3], fields[4], fields[5]
		d := brokerCatalog.find(name)
		if scope == "topic" {
			d = topicCatalog.find(name)
			topics++
		}
		if d == nil {
			if scope == "topic" || findFamily(name) == nil {
				t.Errorf("%s setting %s is unknown", scope, name)
			}
			continue
		}
		if d.kind.wire.String() != wire {
			t.Errorf("%s has type %s, want %s", name, d.kind.wire, wire)
		}
		if !slices.Contains(ownDefaults, name) && (d.null != (initial == "null") || !d.null && d.initial != initial) {
			t.Errorf("%s has default %q, want %q", name, d.initial, initial)
		}
		checkBound(t, d, low, -1)
		checkBound(t, d, high, 1)
	}
	equal(t, len(topicCatalog), topics)
}

func checkBound(t *testing.T, d *setting, bound string, outward int64) {
	t.Helper()
	if bound == "" {
		return
	}
	_, inside := d.kind.clean(bound)
	_, outside := d.kind.clean(strconv.FormatInt(value(bound).int64()+outward, 10))
	if !inside || outside {
		t.Errorf("the range of %s does not end at %s", d.name, bound)
	}
}

func TestDeclarationsAreSound(t *testing.T) {
	for _, c := range []catalog{topicCatalog, groupCatalog, brokerCatalog} {
		for i, d := range c {
			if i > 0 && c[i-1].name == d.name {
				t.Errorf("%s is declared twice", d.name)
			}
			if cleaned, err := d.parse(d.name, d.initial); !d.null && (err != nil || cleaned != d.initial) {
				t.Errorf("default %q of %s reads as %q, %v", d.initial, d.name, cleaned, err)
			}
			for _, source := range d.sources() {
				if brokerCatalog.find(source.name) == nil {
					t.Errorf("%s inherits from %s, which is not declared", d.name, source.name)
				}
			}
		}
	}
	s := with(t)
	for _, d := range topicCatalog {
		if inherited, _ := s.inherited(&d); string(inherited) != d.initial {
			t.Errorf("%s inherits %q, but its default is %q", d.name, inherited, d.initial)
		}
	}
}

// plausibleValue is often allowed by some kind, in a spelling that is not the clean one.
var plausibleValue = rapid.OneOf(
	rapid.StringMatching(` ?[+-]?0?[0-9]{1,3}(000000)? ?`),
	rapid.StringMatching(`(?i:true|false|zstd|logappendtime|debug)|0?\.[0-9]|-0\.0|NaN|\*`),
	rapid.StringMatching(`((?i:compact|delete)? ?,?){0,3}`),
	rapid.StringMatching(`((a://|1@|a:)?(1|host|\[::1\]|10\.0\.0\.1)?:0?[0-9],?){1,2}`),
	rapid.String(),
)

// Cleaned values are stored and read again, so cleaning one must not change it.
func TestCleaningIsIdempotent(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		raw := plausibleValue.Draw(t, "raw")
		for _, d := range slices.Concat(topicCatalog, groupCatalog, brokerCatalog) {
			once, err := d.parse(d.name, raw)
			if err != nil {
				continue
			}
			if twice, err := d.parse(d.name, once); err != nil || twice != once {
				t.Fatalf("%s: %q, then %q, then %q, %v", d.name, raw, once, twice, err)
			}
		}
	})
}
