package config

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

const jaasFile = "testdata/server.jaas"

func TestAJAASFileServesEachListenerHoweverItWasSaved(t *testing.T) {
	content := readFile(t, jaasFile)
	for _, saved := range []string{content, "\uFEFF" + strings.ReplaceAll(content, "\n", "\r\n")} {
		b := mustLoad(t, Input{
			Environment: []string{"KAFKA_OPTS=-Xmx1g -Dguest='come in' -Djava.security.auth.login.config=" + save(t, saved)},
			Overrides: []string{
				"listeners=INSIDE://:1,OUTSIDE://:2", "listener.security.protocol.map=INSIDE:SASL_SSL,OUTSIDE:SASL_SSL",
				"ssl.keystore.location=k", "sasl.enabled.mechanisms=PLAIN",
				"listener.name.inside.sasl.enabled.mechanisms=PLAIN,GSSAPI",
			},
		}).Broker
		inside, outside := b.Listeners[0].SASL, b.Listeners[1].SASL
		equal(t, inside.JAAS[Plain].Options,
			pairs{"username": "admin", "password": "hunter2", "user_admin": "hunter2", "user_zoë": `a "b" \ //c`})
		equal(t, inside.JAAS[GSSAPI].Options["useKeyTab"], "true")
		equal(t, inside.Kerberos, Kerberos{"kafka", []string{"DEFAULT"}, "/etc/krb5.conf"})
		equal(t, outside.JAAS[Plain].Options, pairs{"user_guest": "come in"})
	}
}

func TestBadJAASIsLocatedAndNotRepeated(t *testing.T) {
	for text, want := range (pairs{
		`M required password="hunter2"`:                   "ends too early: want name=\"value\", or a semicolon",
		`M password="hunter2";`:                           "required, requisite",
		"M required\n password=\"hunter2\n\";":            "line 2, column 11: want a value in straight quotes",
		`M required password=“hunter2”;`:                  "straight quotes",
		`M required password=a hunter2;`:                  "with the value in straight quotes",
		`M required url=http://hunter2;`:                  "line 1, column 20",
		`M required; N required password="hunter2";`:      "nothing after the first",
		`M required /* password="hunter2";`:               "column 12",
		`KafkaServer { M required password="hunter2"; };`: "required, requisite",
	}) {
		_, err := parseJAAS(text, false)
		wantError(t, err, want)
		wantNoSecret(t, err)
	}
	for text, want := range (pairs{
		"A { M required; }; A { M required; };": "each section only once",
		"A { M required;":                       "ends too early",
		"M required;":                           "{ after the name",
	}) {
		_, err := parseJAASFile(text)
		wantError(t, err, want)
	}
}

func quoteJAAS(text string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\015`).Replace(text) + `"`
}

func TestAnyQuotedOptionReadsBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name, v := rapid.String().Draw(t, "name"), rapid.String().Draw(t, "value")
		gap := rapid.SampledFrom([]string{"", " ", "\t\n", "/* ; */", "// \"\n"}).Draw(t, "gap")
		text := fmt.Sprint("a.B required ", quoteJAAS(name), gap, "=", gap, quoteJAAS(v), gap, ";", gap)
		module, err := parseJAAS(text, rapid.Bool().Draw(t, "bare values"))
		if err != nil || len(module.Options) != 1 || module.Options[name] != v {
			t.Fatalf("got %q, %v", module, err)
		}
	})
}

func FuzzJAAS(f *testing.F) {
	f.Add(`KafkaServer { a.B required c="d\101\n" 'e'=f; /* */ }; // end`)
	f.Fuzz(func(t *testing.T, text string) {
		sections, err := parseJAASFile(text)
		if err != nil {
			return
		}
		for _, modules := range sections {
			for _, module := range modules {
				written := quoteJAAS(module.Module) + " required"
				for name, v := range module.Options {
					written += " " + quoteJAAS(name) + "=" + quoteJAAS(v)
				}
				again, err := parseJAAS(written+";", false)
				equal(t, err, nil)
				equal(t, again, module)
			}
		}
	})
}
