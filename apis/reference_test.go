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

var rewrite = flag.Bool("rewrite", false, "write docs/apis.md, and the generated part of docs/limits.md")

func TestScriptOfRightsAsksEveryAPI(t *testing.T) {
	for _, row := range new(Server).table() {
		if row.key != peer.HelloKey && !acltest.Covers(row.key.Int16()) {
			t.Errorf("%s has no step in internal/auth/acl/acltest", row.name)
		}
	}
}

func TestReferenceIsCurrent(t *testing.T) {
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
	keepCurrent(t, "apis.md", render(t, "apis.md", map[string]any{"rows": strings.Join(rows, "\n")}))
}

func TestReferenceOfLimitsIsCurrent(t *testing.T) {
	const begin, end = "go test ./apis -run Reference -rewrite -->\n", "<!-- End of the generated part. -->"
	stored, err := os.ReadFile("../docs/limits.md")
	before, rest, _ := strings.Cut(string(stored), begin)
	_, after, found := strings.Cut(rest, end)
	if err != nil || !found {
		t.Fatalf("docs/limits.md has no generated part: %v", err)
	}
	keepCurrent(t, "limits.md", before+begin+render(t, "limits.md", map[string]any{
		"partitions": wire.MaxPartitions, "pipeline": pipelineDepth, "blamed": maxBlamed, "producers": maxDescribedProducers,
		"ranges": maxRanges, "fileRanges": maxFileRanges, "copyKiB": copyBelowBytes >> 10, "sessions": sessionsPerConnection,
		"largeKiB": largeRequestBytes >> 10, "bulkMiB": bulkRequestBytes >> 20, "replyMiB": wire.MaxReplyBytes >> 20,
		"items": usualItemLimit, "leastItems": leastItemLimit, "freeItems": freeItems,
		"wide": wideReplies, "widePartitions": widePartitions, "reports": narrowReports,
		"retrying": maxRetrying, "verifications": maxVerifications, "copiedMiB": maxCopiedBytes >> 20, "searches": concurrentSearches,
		"topicWait": topicWait.Milliseconds(), "topicWaitInterval": topicWaitInterval.Seconds(),
	})+end+after)
}

func render(t *testing.T, page string, values map[string]any) string {
	var text strings.Builder
	parsed := template.Must(template.ParseFiles("testdata/" + page + ".tmpl"))
	if err := parsed.Option("missingkey=error").Execute(&text, values); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

func keepCurrent(t *testing.T, page, text string) {
	path := "../docs/" + page
	if *rewrite {
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if stored, _ := os.ReadFile(path); string(stored) != text {
		t.Errorf("docs/%s is stale; run: go test ./apis -run Reference -rewrite", page)
	}
}
