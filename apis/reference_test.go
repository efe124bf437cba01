package apis

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
	"text/template"

	"github.com/klamm-io/klamm/internal/auth/acl/acltest"
	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/wire"
)

var rewrite = flag.Bool("rewrite", false, "write docs/apis.md from the table")

func TestScriptOfRightsAsksEveryAPI(t *testing.T) {
	for _, row := range new(Server).table() {
		if row.key != peer.HelloKey && !acltest.Covers(row.key.Int16()) {
			t.Errorf("%s has no step in internal/auth/acl/acltest", row.name)
		}
	}
}

func TestReferenceIsCurrent(t *testing.T) {
	const path = "../docs/apis.md"
	listeners := map[role]string{onBroker: "Broker", onController: "Controller", onBoth: "Both"}
	var rows []string
	for _, row := range new(Server).table() {
		versions, limit := fmt.Sprint(row.oldest), "`socket.request.max.bytes`"
		if row.last > row.oldest {
			versions += fmt.Sprint("-", row.last)
		}
		if row.maxBytes > 0 {
			limit = fmt.Sprint(row.maxBytes>>20, " MiB")
		}
		rows = append(rows, fmt.Sprintf("| %d | %s | %s | %s | %s | %s | %s |",
			row.key, row.name, versions, listeners[row.on], limit, row.needs, row.note))
	}
	var page strings.Builder
	err := template.Must(template.ParseFiles("testdata/apis.md.tmpl")).Option("missingkey=error").Execute(&page, map[string]any{
		"rows": strings.Join(rows, "\n"), "partitions": wire.MaxPartitions, "pipeline": pipelineDepth, "blamed": maxBlamed,
		"ranges": maxRanges, "fileRanges": maxFileRanges, "copyKiB": copyBelowBytes >> 10, "sessions": sessionsPerConnection,
		"largeKiB": largeRequestBytes >> 10, "bulkMiB": bulkRequestBytes >> 20, "wide": wideReplyTurns,
		"topicWait": topicWait.Milliseconds(), "topicWaitInterval": topicWaitInterval.Seconds(),
	})
	if err == nil && *rewrite {
		err = os.WriteFile(path, []byte(page.String()), 0o644)
	}
	if err != nil {
		t.Fatal(err)
	}
	if stored, _ := os.ReadFile(path); string(stored) != page.String() {
		t.Error("docs/apis.md is stale; run: go test ./apis -run Reference -rewrite")
	}
}
