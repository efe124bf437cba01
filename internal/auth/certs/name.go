package certs

import (
	"encoding/asn1"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
)

// relativeNameSET is one part of a distinguished name. Its suffix tells encoding/asn1 that it is a set.
type relativeNameSET []struct {
	Type  asn1.ObjectIdentifier
	Value asn1.RawValue
}

// distinguishedName spells a subject as Java's X500Principal.getName does, since that is what ACLs name. pkix.Name
// would reorder its parts, and spells and escapes them otherwise.
func distinguishedName(subject []byte) (string, error) {
	var sequence []relativeNameSET
	if err := unmarshal(subject, &sequence); err != nil {
		return "", fmt.Errorf("the certificate's subject: %w", err)
	}
	var parts []string
	for _, set := range slices.Backward(sequence) {
		var attributes []string
		for _, attribute := range set {
			attributes = append(attributes, spellAttribute(attribute.Type.String(), attribute.Value))
		}
		parts = append(parts, strings.Join(attributes, "+"))
	}
	return strings.Join(parts, ","), nil
}

func spellAttribute(kind string, value asn1.RawValue) string {
	keyword, known := map[string]string{
		"2.5.4.3": "CN", "2.5.4.6": "C", "2.5.4.7": "L", "2.5.4.8": "ST", "2.5.4.9": "STREET", "2.5.4.10": "O",
		"2.5.4.11": "OU", "0.9.2342.19200300.100.1.25": "DC", "0.9.2342.19200300.100.1.1": "UID",
	}[kind]
	if !known {
		return fmt.Sprintf("%s=#%x", kind, value.FullBytes)
	}
	decoder := charmap.ISO8859_1.NewDecoder()
	switch value.Tag {
	case asn1.TagPrintableString, asn1.TagT61String, asn1.TagIA5String, asn1.TagGeneralString:
	case asn1.TagUTF8String:
		decoder = unicode.UTF8.NewDecoder()
	case asn1.TagBMPString:
		decoder = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewDecoder()
	default:
		return fmt.Sprintf("%s=#%x", keyword, value.FullBytes)
	}
	text, _ := decoder.Bytes(value.Bytes) // these decoders replace what they cannot read
	return keyword + "=" + escapeValue(string(text))
}

func escapeValue(text string) string {
	const blanks = " \r"
	first, end := len(text)-len(strings.TrimLeft(text, blanks)), len(strings.TrimRight(text, blanks))
	var escaped strings.Builder
	for i, character := range text {
		switch {
		case character == 0:
			escaped.WriteString(`\00`)
			continue
		case i < first || i >= end || strings.ContainsRune(`,=+<>#;"\`, character):
			escaped.WriteByte('\\')
		}
		escaped.WriteRune(character)
	}
	return escaped.String()
}
