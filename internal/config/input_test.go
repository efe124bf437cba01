package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func writeFile(t testing.TB, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "server.properties")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func readFile(t testing.TB, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func TestPrecedence(t *testing.T) {
	b := mustLoad(t, Input{
		File:        writeFile(t, "node.id=1\nnum.partitions=1\nbroker.rack=${HOME}\n"),
		Environment: []string{"KAFKA_NODE_ID=2", "KAFKA_NUM_PARTITIONS=2", "CLUSTER_ID= my-cluster "},
		Overrides:   []string{"node.id=9", "node.id=3"},
	}).Broker
	equal(t, []any{b.NodeID, b.DefaultPartitions, b.Rack, b.ClusterID}, []any{int32(3), int32(2), "${HOME}", "my-cluster"})
}

func TestVariableNames(t *testing.T) {
	given, err := Input{Environment: []string{
		"KAFKA_A_B__C___D=x=y", "KAFKA_KLAMM_HTTP_LISTENER=", "KAFKA_SASL_KERBEROS_SERVICE_NAME=k",
		"PATH=/bin", "KAFKAESQUE=1", "KAFKA_HEAP_OPTS=-Xmx1G", "KAFKA_OPTS=-Dx", "KAFKA_JMX_PORT=9999",
		"KAFKA_PORT=tcp://10.0.0.1:9092", "KAFKA_PORT_9092_TCP=tcp://10.0.0.1:9092", "KAFKA_PORT_9092_TCP_ADDR=10.0.0.1",
		"KAFKA_SERVICE_HOST=10.0.0.1", "KAFKA_UI_SERVICE_PORT_HTTP=80",
	}}.read()
	equal(t, err, nil)
	equal(t, given, map[string]string{"a.b_c-d": "x=y", "klamm.http.listener": "", "sasl.kerberos.service.name": "k"})
}

func TestAdvertisedVariableAloneOpensEveryInterface(t *testing.T) {
	const advertised = "PLAINTEXT://broker:19092"
	in := Input{Environment: []string{"KAFKA_ADVERTISED_LISTENERS=" + advertised}}
	listener := mustLoad(t, in).Broker.Listeners[0]
	equal(t, []any{listener.Host, listener.Port, listener.AdvertisedHost}, []any{"", 19092, "broker"})

	in.Overrides = []string{"listeners=PLAINTEXT://127.0.0.1:1"}
	equal(t, mustLoad(t, in).Broker.Listeners[0].Host, "127.0.0.1")
	equal(t, with(t, "advertised.listeners="+advertised).Broker.Listeners[0].Host, "127.0.0.1")
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	clean := readFile(t, combinedFile) + "broker.rack=Zürich\nlog.message.timestamp.type=LogAppendTime\n"
	want := mustLoad(t, Input{File: writeFile(t, clean)})
	equal(t, want.Broker.Rack, "Zürich")
	utf16 := func(order unicode.Endianness) string {
		encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(clean)
		equal(t, err, nil)
		return encoded
	}
	for name, content := range map[string]string{
		"CRLF":         strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":           strings.ReplaceAll(clean, "\n", "\r"),
		"BOM":          "\ufeff" + clean,
		"UTF-16LE":     utf16(unicode.LittleEndian),
		"UTF-16BE":     utf16(unicode.BigEndian),
		"no last LF":   strings.TrimSuffix(clean, "\n"),
		"spaces":       strings.NewReplacer("\\\n", "\\\n", "\n", " \t\n  ", "=", " = ", ",", " , ").Replace(clean),
		"spaces, CRLF": strings.ReplaceAll(clean, "\n", " \t\r\n"),
		"hard spaces":  strings.ReplaceAll(clean, "=", "\u00a0=\u00a0"),
		"letter case": strings.NewReplacer("PLAINTEXT", "plaintext", "LogAppend", "LOGAPPEND", "log.", "Log.").
			Replace(clean),
	} {
		t.Run(name, func(t *testing.T) { equal(t, mustLoad(t, Input{File: writeFile(t, content)}), want) })
	}
}

func TestAnEscapedSpaceDoesNotSwallowTheNextSetting(t *testing.T) {
	b := mustLoad(t, Input{File: writeFile(t, "broker.rack=a\\ \nnum.partitions=3\nlog.dirs=/a,\\ \n  /b\n")}).Broker
	equal(t, []any{b.Rack, b.DefaultPartitions, b.LogDirs}, []any{"a", int32(3), []string{"/a", "/b"}})
}

func TestOnlyWhatIsNoSettingContinuesALineWithSpacesAfterItsBackslash(t *testing.T) {
	for next, want := range map[string]int{
		"listeners=A://:1": 2, "Acks = all": 2, "retries=1": 2, "broker.rack: r1": 2,
		"b.example.com:9092": 1, "CONTROLLER://:9093": 1, `user_a="b";`: 1,
	} {
		parsed, err := ParseProperties("a.b=c \\ \n" + next)
		equal(t, []any{next, err, parsed.Len()}, []any{next, nil, want})
	}
}

func TestUnreadableFiles(t *testing.T) {
	for path, want := range map[string]string{
		filepath.Join(t.TempDir(), "missing"): "no such file",
		t.TempDir():                           "is a directory",
		writeFile(t, "a\x00=\x001\x00"):       "save it as UTF-8",
		writeFile(t, "a=1\nb=C:\\users\n"):    "Line 2",

		writeFile(t, strings.Repeat("#", maxFileBytes+1)): "larger than 4194304 bytes",
	} {
		_, err := Load(Input{File: path})
		wantError(t, err, path, want)
	}
}

func FuzzLoad(f *testing.F) {
	f.Add(readFile(f, combinedFile), "KAFKA_ADVERTISED_LISTENERS=PLAINTEXT://[::1]:0")
	f.Add("max.connections.per.ip.overrides=[::1]:5\ncontroller.quorum.voters=1@a:1", "KAFKA_LOG_DIRS=a,b")
	path := writeFile(f, "")
	f.Fuzz(func(t *testing.T, content, variable string) {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		s, err := Load(Input{File: path, Environment: []string{variable}})
		if err != nil {
			return
		}
		if len(s.Broker.Listeners) == 0 || !filepath.IsAbs(s.Broker.MetadataDir) {
			t.Errorf("unusable settings: %+v", s.Broker)
		}
		for _, listener := range s.Broker.Listeners {
			if isWildcard(listener.AdvertisedHost) {
				t.Errorf("advertises a wildcard: %+v", listener)
			}
		}
		if notices := fmt.Sprint(s.Notices()); strings.ContainsAny(notices, "\r\n") {
			t.Errorf("a notice breaks its line: %q", notices)
		}
	})
}
