package broker

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// StandardAuthorizer is the setting that turns ACLs on.
const StandardAuthorizer = "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer"

// Pairs returns settings as "key=value", in the order of their keys.
func Pairs(settings map[string]string) (lines []string) {
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		lines = append(lines, key+"="+settings[key])
	}
	return lines
}

// PasswordLogin is the sasl.jaas.config setting for PLAIN or SCRAM. The options are those of the login module.
func PasswordLogin(mechanism, user, password string, options ...string) string {
	module := "scram.ScramLoginModule"
	if mechanism == "PLAIN" {
		module = "plain.PlainLoginModule"
	}
	return fmt.Sprintf("sasl.jaas.config=org.apache.kafka.common.security.%s required username=%q password=%q %s;",
		module, user, password, strings.Join(options, " "))
}
