package config

import (
	"cmp"
	_ "embed"
	"math"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

//go:embed kafka-4.4.txt
var kafkaDeclarations string

// otherCatalog is the rest of Kafka's broker settings. The config APIs treat them as Kafka does, but nothing reads
// them, so a bad value does not stop the start.
var otherCatalog = readOtherCatalog()

func readOtherCatalog() catalog {
	var others []setting
	for line := range strings.Lines(kafkaDeclarations) {
		fields := strings.Split(strings.TrimSpace(line), "|")
		if fields[0] != "broker" || brokerCatalog.find(fields[1]) != nil {
			continue
		}
		d := setting{
			name: fields[1], kind: kafkaKind(fields[2], value(fields[4]), value(fields[5])),
			null: fields[3] == "null", live: slices.Contains(fields[6:], "live"), doc: "One of Kafka's own.",
		}
		if !d.null {
			d.initial = fields[3]
		}
		others = append(others, d)
	}
	return newCatalog(others)
}

func kafkaKind(name string, low, high value) kind {
	whole := func(wire kmsg.ConfigType, least, most int64) kind {
		if low != "" {
			least = low.int64()
		}
		return integer(wire, least, cmp.Or(high.int64(), most))
	}
	switch wire, _ := kmsg.ParseConfigType(name); wire {
	case kmsg.ConfigTypeShort:
		return whole(wire, math.MinInt16, math.MaxInt16)
	case kmsg.ConfigTypeInt:
		return whole(wire, math.MinInt32, math.MaxInt32)
	case kmsg.ConfigTypeLong:
		return whole(wire, math.MinInt64, math.MaxInt64)
	case kmsg.ConfigTypeBoolean:
		return boolean
	case kmsg.ConfigTypeDouble:
		return anyDouble
	case kmsg.ConfigTypeList:
		return listOf(text)
	default:
		return text.as(wire)
	}
}

// shownValue is what is kept of the value of a key that is not declared. It is empty unless it is surely no secret.
func shownValue(key, raw string) string {
	d := otherCatalog.find(key)
	if d == nil || mayHoldSecret(key) {
		return ""
	}
	cleaned, _ := d.parse(key, raw)
	return cleaned
}

func (k kind) isText() bool {
	return slices.Contains([]kmsg.ConfigType{
		kmsg.ConfigTypeString, kmsg.ConfigTypeList, kmsg.ConfigTypeClass, kmsg.ConfigTypePassword,
	}, k.wire)
}
