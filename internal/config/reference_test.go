package config

import (
	"flag"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"text/template"
)

const referencePath = "../../docs/settings.md"

var rewrite = flag.Bool("rewrite", false, "write docs/settings.md from the declarations")

func TestReferenceIsCurrent(t *testing.T) {
	page := reference(t)
	if *rewrite {
		if err := os.WriteFile(referencePath, []byte(page), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if readFile(t, referencePath) != page {
		t.Error("docs/settings.md is stale; run: go test ./internal/config -rewrite")
	}
}

func reference(t *testing.T) string {
	t.Helper()
	idle := func(d setting) bool { return !d.hasEffect() && d.refusal == "" }
	active := func(d setting) bool { return !idle(d) }
	without := func(all []setting, unwanted func(setting) bool) []setting {
		return slices.DeleteFunc(slices.Clone(all), unwanted)
	}
	var page strings.Builder
	err := template.Must(template.ParseFiles("testdata/settings.md.tmpl")).Execute(&page, map[string]any{
		"Node": brokerTable(nodeSettings), "Network": brokerTable(networkSettings),
		"Storage": brokerTable(storageSettings), "Requests": brokerTable(requestSettings),
		"Operation": brokerTable(operationSettings), "Fallbacks": brokerTable(fallbackSettings),
		"Quorum": brokerTable(quorumSettings), "Liveness": brokerTable(livenessSettings),
		"Replication": brokerTable(replicationSettings), "Cleaner": brokerTable(cleanerSettings),
		"Balance": brokerTable(balanceSettings), "Tier": brokerTable(tierSettings),
		"Offsets": brokerTable(offsetSettings), "Groups": brokerTable(groupSettings),
		"Transactions": brokerTable(transactionSettings), "Shares": brokerTable(shareSettings),
		"TLS": brokerTable(tlsSettings), "SASL": brokerTable(saslSettings), "OAuth": brokerTable(oauthSettings),
		"NodeLogins": brokerTable(nodeLoginSettings), "Authorizer": brokerTable(authorizerSettings),
		"Audit": brokerTable(auditSettings), "HTTP": brokerTable(httpSettings), "Quotas": brokerTable(quotaSettings),
		"OneGroup": groupTable(activeGroupSettings), "IdleGroups": groupTable(idleGroupSettings),
		"Subscriptions": groupTable(subscriptionSettings), "MaxMatchBytes": maxMatchBytes, "MaxMatchSteps": maxMatchSteps,
		"Topics": topicTable(append(without(topicSettings, idle), tieredTopicSettings...)), "IdleTopics": topicTable(without(topicSettings, active)),
		"Idle": brokerTable(idleSettings), "Refused": refusedTable(), "Families": familyTable(),
		"ScriptVariables": codes(scriptVariables...),
		"MaxFileMiB":      maxFileBytes >> 20, "MaxValueBytes": maxValueBytes, "MaxDynamicKeys": maxDynamicKeys,
	})
	if err != nil {
		t.Fatal(err)
	}
	return page.String()
}

func row(cells ...string) string { return "| " + strings.Join(cells, " | ") + " |\n" }

func header(cells ...string) string {
	return row(cells...) + strings.Repeat("|---", len(cells)) + "|\n"
}

func codes(words ...string) string {
	if strings.Join(words, "") == "" {
		return ""
	}
	return "`" + strings.Join(words, "`, `") + "`"
}

// brief shortens the words in which an error says what is allowed. The page explains these forms.
func brief(allowed string) string {
	allowed = regexp.MustCompile(`^an integer from (\S+) to 2147483647$`).ReplaceAllString(allowed, "int ≥ $1")
	return strings.NewReplacer(
		"an integer from ", "", "a 64-bit integer of at least", "long ≥", "a 64-bit integer", "long", "a 32-bit integer", "int",
		"true or false", "boolean", "printable UTF-8 text", "printable", "a comma-separated list, each item", "list:",
	).Replace(strings.TrimPrefix(allowed, "one of "))
}

func brokerTable(settings []setting) string {
	table := header("Setting", "Default", "Allowed", "Live", "Meaning")
	for _, d := range settings {
		live := ""
		switch {
		case d.store:
			live = "per listener"
		case d.perBroker:
			live = "per broker"
		case d.live:
			live = "yes"
		}
		table += row(codes(d.name), codes(d.initial), brief(d.kind.allowed), live, d.doc)
	}
	return table
}

func topicTable(settings []setting) string {
	table := header("Setting", "Broker setting", "Default", "Allowed", "Meaning")
	for _, d := range settings {
		allowed := brief(d.kind.allowed)
		if d.refusal != "" {
			allowed = d.initial
		}
		table += row(codes(d.name), codes(d.parent), codes(d.initial), allowed, d.doc)
	}
	return table
}

func groupTable(settings []setting) string {
	table := header("Setting", "Default", "Allowed", "Meaning")
	for _, d := range settings {
		table += row(codes(d.name), codes(d.initial), brief(d.kind.allowed), d.doc)
	}
	return table
}

func refusedTable() string {
	table := header("Setting", "Accepted value", "Why, and what to do")
	for _, d := range refusedSettings {
		table += row(codes(d.name), codes(d.initial), d.refusal+".")
	}
	return table
}

func familyTable() string {
	table := header("Subject", "Names that start with")
	for _, f := range families {
		table += row(f.subject, codes(f.prefixes...))
	}
	return table
}
