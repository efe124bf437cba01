package secure_test

import (
	"strings"
	"testing"

	"github.com/klamm-io/klamm/test/internal/broker"
	"github.com/klamm-io/klamm/test/internal/jvm"
)

func TestKafkasToolsManageACLsAndQuotas(t *testing.T) {
	s := startSecured(t, "SASL_SSL", "sasl.enabled.mechanisms=PLAIN", "super.users=User:ANONYMOUS",
		broker.StandardAuthorizer,
		`listener.name.client.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required `+
			`user_alice="secret";`)
	asAlice := "--command-config " + s.properties("sasl.mechanism=PLAIN",
		`sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required username="alice" password="secret";`)
	asAlice += " --bootstrap-server " + s.Address
	tools := jvm.StartTools(t, s.open)

	const right = "--allow-principal User:alice --allow-host 127.0.0.0/8 --producer --topic shop- --resource-pattern-type prefixed"
	tools.Ask("acls", "--add "+right)
	broker.Contains(t, tools.Ask("acls", "--list --topic shop-orders --resource-pattern-type match"),
		"name=shop-, patternType=PREFIXED", "principal=User:alice, host=127.0.0.0/8, operation=WRITE, permissionType=ALLOW")
	tools.Run("topics", asAlice+" --create --topic shop-orders")
	broker.Contains(t, tools.Expect("1", "topics", asAlice+" --create --topic bank"), "needs CREATE on the topic")
	tools.Ask("acls", "--remove --force "+right)
	if left := tools.Ask("acls", "--list") + tools.Run("topics", asAlice+" --list"); strings.Contains(left, "shop-") {
		t.Errorf("after the removal:\n%s", left)
	}

	for entity, quota := range map[string]string{
		"--user alice --client shop": "producer_byte_rate", "--client-defaults": "request_percentage",
		"--ip 10.0.0.1": "connection_creation_rate",
	} {
		tools.Ask("configs", entity+" --alter --add-config "+quota+"=5000")
		broker.Contains(t, tools.Ask("configs", entity+" --describe"), quota+"=5000")
		tools.Ask("configs", entity+" --alter --delete-config "+quota)
		if left := tools.Ask("configs", entity+" --describe"); strings.Contains(left, quota) {
			t.Errorf("after the deletion:\n%s", left)
		}
	}
}
