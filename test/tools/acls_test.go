package tools_test

import (
	"regexp"
	"slices"
	"strings"

	"github.com/klamm-io/klamm/test/internal/broker"
)

var aclLine = regexp.MustCompile(`resourceType=(\w+), name=(\S+), patternType=(\w+)|` +
	`principal=(\S+), host=(\S+), operation=(\w+), permissionType=(\w+)`)

// listsACLs checks the output of kafka-acls --list, which groups the entries by resource in no order.
func (r rig) listsACLs(printed string, want ...string) {
	r.T.Helper()
	var resource string
	var got []string
	for _, match := range aclLine.FindAllStringSubmatch(printed, -1) {
		if match[1] != "" {
			resource = strings.Join(match[1:4], " ")
		} else {
			got = append(got, resource+" "+strings.Join(match[4:], " "))
		}
	}
	r.equal("ACLs", strings.Join(slices.Sorted(slices.Values(got)), "\n"), strings.Join(slices.Sorted(slices.Values(want)), "\n"))
}

func acls(r rig) {
	const tool = "acls"
	consumer := []string{
		"TOPIC orders LITERAL User:ann * READ ALLOW", "TOPIC orders LITERAL User:ann * DESCRIBE ALLOW",
		"GROUP billing LITERAL User:ann * READ ALLOW",
	}
	denial := "TOPIC * LITERAL User:* 127.0.0.2 ALL DENY"
	producer := []string{
		"TOPIC ord PREFIXED User:bob * WRITE ALLOW", "TOPIC ord PREFIXED User:bob * DESCRIBE ALLOW",
		"TOPIC ord PREFIXED User:bob * CREATE ALLOW", "TRANSACTIONAL_ID tx PREFIXED User:bob * WRITE ALLOW",
		"TRANSACTIONAL_ID tx PREFIXED User:bob * DESCRIBE ALLOW", "CLUSTER kafka-cluster LITERAL User:bob * IDEMPOTENT_WRITE ALLOW",
	}
	tokens := []string{
		"DELEGATION_TOKEN one LITERAL User:cy * DESCRIBE ALLOW", "USER User:ann LITERAL User:cy * CREATE_TOKENS ALLOW",
	}
	const consume = "--allow-principal User:ann --consumer --topic orders --group billing"
	for _, line := range []string{
		consume, "--deny-principal User:* --deny-host 127.0.0.2 --topic *",
		"--allow-principal User:bob --producer --idempotent --topic ord --transactional-id tx --resource-pattern-type prefixed",
		"--allow-principal User:cy --operation Describe --delegation-token one",
	} {
		broker.Contains(r.T, r.Ask(tool, "--add "+line), "Adding ACLs for resource")
	}
	r.viaController(tool, "--add --allow-principal User:cy --operation CreateTokens --user-principal User:ann")
	r.settle()
	broker.Contains(r.T, r.Ask(tool, "--add "+consume), "already exists")

	all := slices.Concat(consumer, producer, tokens, []string{denial})
	r.listsACLs(r.Ask(tool, "--list"), all...)
	r.listsACLs(r.viaController(tool, "--list"), all...)
	r.listsACLs(r.Ask(tool, "--list --principal User:cy"), tokens...)
	r.listsACLs(r.Ask(tool, "--list --topic orders --group billing"), consumer...)
	r.listsACLs(r.Ask(tool, "--list --cluster"), producer[5])
	r.listsACLs(r.Ask(tool, "--list --topic ord --resource-pattern-type any"), producer[:3]...)
	r.listsACLs(r.Ask(tool, "--list --topic orders --resource-pattern-type match"),
		slices.Concat(consumer[:2], producer[:3], []string{denial})...)

	r.Ask(tool, "--remove --force "+consume)
	r.Ask(tool, "--remove --force --topic orders --resource-pattern-type match")
	r.Ask(tool, "--remove --force --cluster")
	r.viaController(tool, "--remove --force --transactional-id tx --resource-pattern-type any")
	r.settle()
	r.listsACLs(r.Ask(tool, "--list"), tokens...)
}
