// Package java spells addresses and applies patterns as Java does, for the rules and policies that were written for Kafka.
package java

import (
	"encoding/binary"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// Address is InetAddress.getHostAddress, which writes all eight groups of an IPv6 address.
func Address(address netip.Addr) string {
	if address = address.Unmap(); !address.Is6() {
		return address.String()
	}
	var groups []string
	for pair := range slices.Chunk(address.AsSlice(), 2) {
		groups = append(groups, strconv.FormatUint(uint64(binary.BigEndian.Uint16(pair)), 16))
	}
	return strings.Join(groups, ":")
}
