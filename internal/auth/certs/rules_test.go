package certs

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func mapped(text string, subject []byte) string {
	rules, err := ParseRules(text)
	if err != nil {
		return "invalid"
	}
	principal, err := rules.Principal(&x509.Certificate{RawSubject: subject})
	if err != nil {
		return "no match"
	}
	return principal.String()
}

func TestSubjectsBecomeTheUsersThatKafkaMakesOfThem(t *testing.T) {
	for _, line := range strings.Split(strings.TrimSpace(string(must(os.ReadFile("testdata/principals.txt")))), "\n")[1:] {
		var rules, want string
		var subject []byte
		must(fmt.Sscanf(line, "%q %q %x", &rules, &want, &subject))
		if got := mapped(rules, subject); got != want {
			t.Errorf("%q of %x: got %q, want %q", rules, subject, got, want)
		}
	}
}

func TestRulesThatWouldMeanSomethingElseThanInJavaAreRefused(t *testing.T) {
	for _, pattern := range []string{`^CN=(?!root)(.*)`, `([a-z&&[^b]]+)`, `([a[b]]+)`, `(a)\1`, `(a++)`} {
		_, err := ParseRules("DEFAULT,RULE:" + pattern + "/$1/")
		wantError(t, err, "ssl.principal.mapping.rules", "Java")
	}
}

func subjectOf(commonNames ...string) []byte {
	var sequence pkix.RDNSequence
	for _, name := range commonNames {
		sequence = append(sequence, pkix.RelativeDistinguishedNameSET{{Type: asn1.ObjectIdentifier{2, 5, 4, 3}, Value: name}})
	}
	return must(asn1.Marshal(sequence))
}

func TestNoValueCanPassForSeveralPartsOfASubject(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		value := rapid.StringOf(rapid.RuneFrom([]rune("a,\\ +0\x00")))
		first, second := value.Draw(t, "first"), value.Draw(t, "second")
		genuine := mapped("DEFAULT", subjectOf(second, first))
		for _, forged := range []string{first + ",CN=" + second, strings.TrimPrefix(genuine, "User:CN=")} {
			if mapped("DEFAULT", subjectOf(forged)) == genuine {
				t.Fatalf("the one name %q passes for %s", forged, genuine)
			}
		}
	})
}

func FuzzRules(f *testing.F) {
	f.Add(`RULE:^CN=(.*?),.*$/$1@${x}\$/L, DEFAULT`, "alice")
	f.Add(`RULE:(?<x>.*)/$12${x}/U`, "é")
	f.Fuzz(func(t *testing.T, text, name string) {
		subject := subjectOf(strings.ToValidUTF8(name, "?"))
		alone, followed := mapped(text, subject), mapped(text+",DEFAULT", subject)
		if alone == "no match" {
			alone = mapped("DEFAULT", subject)
		}
		if alone != "invalid" && alone != followed {
			t.Errorf("%q gives %q, and %q with DEFAULT after it", text, alone, followed)
		}
	})
}

func FuzzSubjects(f *testing.F) {
	f.Add(subjectOf(" alice, \x00é "))
	f.Add(must(asn1.Marshal(pkix.Name{CommonName: "a", Organization: []string{"b", "c"}, SerialNumber: "1"}.ToRDNSequence())))
	f.Fuzz(func(t *testing.T, subject []byte) {
		name, err := distinguishedName(subject)
		var parts []relativeNameSET
		if err != nil || unmarshal(subject, &parts) != nil || len(parts) == 0 {
			return
		}
		// A comma that is not escaped would let a value pass for another part of the name.
		if commas := strings.Count(regexp.MustCompile(`(?s)\\.`).ReplaceAllString(name, ""), ","); commas != len(parts)-1 {
			t.Fatalf("%d parts are spelled %q", len(parts), name)
		}
	})
}
