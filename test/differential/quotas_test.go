package differential_test

import (
	"fmt"
	"math"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func init() {
	secured.script("alter-quotas", alterQuotasScript)
	secured.script("describe-quotas", describeQuotasScript)
	secured.random("quotas", randomQuotasScript)
}

// ample is a quota that no script comes near.
const ample = 1e9

var quotaKeys = []string{"producer_byte_rate", "consumer_byte_rate", "request_percentage", "controller_mutation_rate", "connection_creation_rate"}

type quotaOp = kmsg.AlterClientQuotasRequestEntryOp

// quotaEntry takes an entity such as "user=ann client-id", in which a part without a name is the default.
func quotaEntry(entity string, ops ...quotaOp) kmsg.AlterClientQuotasRequestEntry {
	entry := kmsg.AlterClientQuotasRequestEntry{Ops: ops}
	for part := range strings.FieldsSeq(entity) {
		kind, name := splitSetting(part)
		entry.Entity = append(entry.Entity, kmsg.AlterClientQuotasRequestEntryEntity{Type: kind, Name: name})
	}
	return entry
}

func alterQuotas(entries ...kmsg.AlterClientQuotasRequestEntry) *kmsg.AlterClientQuotasRequest {
	return &kmsg.AlterClientQuotasRequest{Entries: entries}
}

// describeQuotas takes an entity as quotaEntry does, in which the name * matches any.
func describeQuotas(entity string, strict bool) *kmsg.DescribeClientQuotasRequest {
	request := &kmsg.DescribeClientQuotasRequest{Strict: strict}
	for _, part := range quotaEntry(entity).Entity {
		component := kmsg.DescribeClientQuotasRequestComponent{EntityType: part.Type, Match: part.Name}
		if part.Name == nil {
			component.MatchType = kmsg.QuotasMatchTypeDefault
		} else if *part.Name == "*" {
			component.MatchType, component.Match = kmsg.QuotasMatchTypeAny, nil
		}
		request.Components = append(request.Components, component)
	}
	return request
}

// clearQuotas removes every quota, since defaults and addresses cannot be named for a run. It repeats, because Kafka
// may show an entry that it has refused only after the first round.
func (c *client) clearQuotas() {
	c.await("the removal of all quotas", func() bool { return c.removeQuotas() == 0 })
}

func (c *client) removeQuotas() (found int) {
	request := alterQuotas()
	for _, quota := range peek[kmsg.DescribeClientQuotasResponse](c, 1, describeQuotas("", false)).Entries {
		entry := quotaEntry("")
		for _, part := range quota.Entity {
			entry.Entity = append(entry.Entity, kmsg.AlterClientQuotasRequestEntryEntity(part))
		}
		for _, value := range quota.Values {
			entry.Ops = append(entry.Ops, quotaOp{Key: value.Key, Remove: true})
		}
		request.Entries = append(request.Entries, entry)
	}
	c.peek(1, request)
	c.settle()
	return len(request.Entries)
}

func alterQuotasScript(c *client) {
	bytes, connections := quotaOp{Key: quotaKeys[0], Value: ample}, quotaOp{Key: quotaKeys[4], Value: ample}
	for version := range int16(2) {
		alter := func(label string, request *kmsg.AlterClientQuotasRequest) {
			c.send(label, version, request)
			c.send(label, version, describeQuotas("", false))
			c.clearQuotas()
		}
		for _, op := range []quotaOp{bytes, connections} {
			request := alterQuotas()
			for _, entity := range []string{
				"user=a", "user", "client-id=a", "client-id", "user=a client-id=a", "client-id user=b", "user=<default>", "user=a/%2F", "ip=10.0.0.1", "ip",
				"user=", "group=a", "ip=1::2::3", "ip=10.0.0.1 user=a",
			} {
				request.Entries = append(request.Entries, quotaEntry(entity, op))
			}
			alter("entities with "+op.Key, request)
		}
		for _, key := range append([]string{"", "unknown"}, quotaKeys...) {
			request := alterQuotas()
			for i, value := range []float64{1, 1.5, 1 + 1e-9, 1e-9, 0, -1, math.MaxInt32 + 1, math.MaxInt64, 1e19, math.Inf(1), math.NaN()} {
				op := quotaOp{Key: key, Value: value}
				request.Entries = append(request.Entries, quotaEntry(fmt.Sprint("user=", value), op), quotaEntry(fmt.Sprint("ip=10.0.0.", i), op))
			}
			request.Entries = append(request.Entries, quotaEntry("user=removed", quotaOp{Key: key, Remove: true}))
			alter("values of "+key, request)
		}
		alter("no entry", alterQuotas())
		alter("no entity", alterQuotas(quotaEntry("", bytes)))
		alter("no change", alterQuotas(quotaEntry("user=a")))
		alter("a part twice", alterQuotas(quotaEntry("user=a user=b", bytes)))
		alter("a key twice", alterQuotas(quotaEntry("user=a", bytes, bytes)))
		alter("an entity twice", alterQuotas(quotaEntry("user=a", bytes), quotaEntry("user=a", quotaOp{Key: quotaKeys[1], Value: ample})))
		alter("one bad key", alterQuotas(quotaEntry("user=a", bytes, connections)))
		alter("IPv6", alterQuotas(quotaEntry("ip=fd00:0::1", connections)))
		alter("host name", alterQuotas(quotaEntry("ip=localhost", connections)))
		alter("only validate", &kmsg.AlterClientQuotasRequest{
			ValidateOnly: true, Entries: []kmsg.AlterClientQuotasRequestEntry{quotaEntry("user=a", bytes), quotaEntry("user=b", connections)},
		})
	}
	user := c.newUser("user")
	user.sendEach("no right", 0, 1, alterQuotas(quotaEntry("user=a", bytes)))
	user.sendEach("no right", 0, 1, describeQuotas("", false))
}

var quotaEntities = []string{"user=a", "user=b", "user", "client-id=a", "client-id", "user=a client-id=a", "user client-id=a", "user=a client-id", "ip=10.0.0.1", "ip"}

var quotaFilters = append([]string{"", "user=*", "client-id=*", "user=* client-id=*", "user=* client-id=a", "ip=*", "user=unknown"}, quotaEntities...)

func describeQuotasScript(c *client) {
	request := alterQuotas()
	for _, entity := range quotaEntities {
		op := quotaOp{Key: quotaKeys[0], Value: ample}
		if strings.HasPrefix(entity, "ip") {
			op.Key = quotaKeys[4]
		}
		request.Entries = append(request.Entries, quotaEntry(entity, op))
	}
	c.send("set", 1, request)
	for _, filter := range append([]string{"user=", "group=a", "=a", "user=a user=b", "user=* ip=*"}, quotaFilters...) {
		c.sendEach("filter "+filter, 0, 1, describeQuotas(filter, false))
		c.sendEach("strict filter "+filter, 0, 1, describeQuotas(filter, true))
	}
	for match := kmsg.QuotasMatchType(-1); match <= 3; match++ {
		for _, name := range []*string{nil, new("a")} {
			c.sendEach(fmt.Sprint("match ", int8(match), ", named ", name != nil), 0, 1, &kmsg.DescribeClientQuotasRequest{
				Components: []kmsg.DescribeClientQuotasRequestComponent{{EntityType: "user", MatchType: match, Match: name}},
			})
		}
	}
	c.clearQuotas()
}

func randomQuotasScript(c *client) {
	for i := range *steps / 5 {
		entry := quotaEntry(pick(c, quotaEntities...))
		for range between(c, 0, 2) {
			entry.Ops = append(entry.Ops, quotaOp{Key: pick(c, quotaKeys...), Value: pick(c, ample, 2*ample, ample+0.5, 0), Remove: between(c, 0, 3) == 0})
		}
		request := alterQuotas(entry)
		request.ValidateOnly = between(c, 0, 5) == 0
		c.send(fmt.Sprint("step ", i), between[int16](c, 0, 1), request)
		c.send(fmt.Sprint("step ", i), between[int16](c, 0, 1), describeQuotas(pick(c, quotaFilters...), pick(c, true, false)))
	}
	c.clearQuotas()
}
