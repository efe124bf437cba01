package differential_test

import (
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func init() {
	secured.script("create-acls", createACLsScript)
	secured.script("acl-filters", aclFiltersScript)
	secured.random("acls", randomACLsScript)
}

type (
	acl       = kmsg.CreateACLsRequestCreation
	aclFilter = kmsg.DeleteACLsRequestFilter
)

// acl lets this run's user read a topic.
func (s *session) acl(name string) acl {
	return acl{
		ResourceType: kmsg.ACLResourceTypeTopic, ResourceName: s.name(name), ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral,
		Principal: "User:" + s.name("user"), Host: "*", Operation: kmsg.ACLOperationRead, PermissionType: kmsg.ACLPermissionTypeAllow,
	}
}

// anyACL selects all of this run's user.
func (s *session) anyACL() aclFilter {
	return aclFilter{
		ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny, Principal: new(s.acl("").Principal),
		Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
	}
}

func exactly(a acl) aclFilter {
	return aclFilter{
		ResourceType: a.ResourceType, ResourceName: &a.ResourceName, ResourcePatternType: a.ResourcePatternType,
		Principal: &a.Principal, Host: &a.Host, Operation: a.Operation, PermissionType: a.PermissionType,
	}
}

func createACLs(acls ...acl) *kmsg.CreateACLsRequest { return &kmsg.CreateACLsRequest{Creations: acls} }

func deleteACLs(filters ...aclFilter) *kmsg.DeleteACLsRequest {
	return &kmsg.DeleteACLsRequest{Filters: filters}
}

func describeACLs(f aclFilter) *kmsg.DescribeACLsRequest {
	return &kmsg.DescribeACLsRequest{
		ResourceType: f.ResourceType, ResourceName: f.ResourceName, ResourcePatternType: f.ResourcePatternType,
		Principal: f.Principal, Host: f.Host, Operation: f.Operation, PermissionType: f.PermissionType,
	}
}

// labelled is a case of a script.
type labelled[T any] struct {
	label string
	value T
}

// aclVariants changes one field at a time, to each of its values and to some that it does not have.
func (s *session) aclVariants() (variants []labelled[acl]) {
	vary := func(label string, change func(*acl)) {
		variants = append(variants, labelled[acl]{label, *with(new(s.acl("t")), change)})
	}
	for n := int8(-1); n <= 16; n++ {
		vary(fmt.Sprint("operation ", n), func(a *acl) { a.Operation = kmsg.ACLOperation(n) })
		if n <= 8 {
			vary(fmt.Sprint("resource ", n), func(a *acl) { a.ResourceType = kmsg.ACLResourceType(n) })
		}
		if n <= 5 {
			vary(fmt.Sprint("pattern ", n), func(a *acl) { a.ResourcePatternType = kmsg.ACLResourcePatternType(n) })
			vary(fmt.Sprint("permission ", n), func(a *acl) { a.PermissionType = kmsg.ACLPermissionType(n) })
		}
	}
	for _, host := range []string{"", "127.0.0.1", "::1", "localhost", "10.0.0.0/8", "10.0.0.1/8", "10.0.0.0/33", "10.0.0.0/", "fd00::/8", "::ffff:10.0.0.0/104"} {
		vary("host "+host, func(a *acl) { a.Host = host })
	}
	for _, principal := range []string{"", "ann", ":", "User:", "User:*", "Group:a:b"} {
		vary("principal "+principal, func(a *acl) { a.Principal = principal })
	}
	vary("no name", func(a *acl) { a.ResourceName = "" })
	vary("wildcard", func(a *acl) { a.ResourceName = "*" })
	vary("prefixed wildcard", func(a *acl) { a.ResourceName, a.ResourcePatternType = "*", kmsg.ACLResourcePatternTypePrefixed })
	vary("cluster", func(a *acl) { a.ResourceType, a.ResourceName = kmsg.ACLResourceTypeCluster, "kafka-cluster" })
	return variants
}

// clearACLs deletes every ACL, since some variants are not named for their run.
func (c *client) clearACLs() {
	c.send("clear", 3, deleteACLs(*with(new(c.anyACL()), func(f *aclFilter) { f.Principal = nil })))
}

func createACLsScript(c *client) {
	for i, variant := range c.aclVariants() {
		request := createACLs(variant.value)
		if !strings.HasSuffix(variant.label, " 0") { // at which Kafka closes the connection
			request.Creations = append(request.Creations, c.acl("beside "+variant.label))
		}
		c.send(variant.label, int16(1+i%3), request)
	}
	c.sendEach("twice", 1, 3, createACLs(c.acl("twice"), c.acl("twice")))
	c.sendEach("none", 1, 3, createACLs())
	c.sendEach("all", 1, 3, describeACLs(c.anyACL()))
	user := c.newUser("stranger")
	user.sendEach("no right", 1, 3, createACLs(c.acl("t")))
	user.sendEach("no right", 1, 3, describeACLs(c.anyACL()))
	user.sendEach("no right", 1, 3, deleteACLs(c.anyACL()))
	c.clearACLs()
}

func aclFiltersScript(c *client) {
	prefixed := *with(new(c.acl("")), func(a *acl) { a.ResourcePatternType = kmsg.ACLResourcePatternTypePrefixed })
	wildcard := *with(new(c.acl("")), func(a *acl) { a.ResourceName = "*" })
	for i, variant := range c.aclVariants() {
		c.peek(3, createACLs(c.acl("t"), prefixed, wildcard))
		c.settle()
		c.send(variant.label, int16(1+i%3), describeACLs(exactly(variant.value)))
		c.send(variant.label, int16(1+i%3), deleteACLs(exactly(variant.value), exactly(c.acl("t"))))
	}
	c.sendEach("none", 1, 3, deleteACLs())
	c.clearACLs()
}

func randomACLsScript(c *client) {
	draw := func() acl {
		a := c.acl(pick(c, "a", "ab", "abc"))
		a.ResourceName = pick(c, a.ResourceName, a.ResourceName, "*")
		a.ResourceType = pick(c, kmsg.ACLResourceTypeTopic, kmsg.ACLResourceTypeGroup)
		a.ResourcePatternType = pick(c, kmsg.ACLResourcePatternTypeLiteral, kmsg.ACLResourcePatternTypePrefixed)
		a.Host = pick(c, "*", "127.0.0.1", "127.0.0.0/8", "10.0.0.1")
		a.Operation = pick(c, kmsg.ACLOperationAll, kmsg.ACLOperationRead, kmsg.ACLOperationDescribe, kmsg.ACLOperationDelete)
		a.PermissionType = pick(c, kmsg.ACLPermissionTypeAllow, kmsg.ACLPermissionTypeAllow, kmsg.ACLPermissionTypeDeny)
		return a
	}
	drawFilter := func() aclFilter {
		f := exactly(draw())
		f.ResourceType, f.ResourceName = pick(c, f.ResourceType, kmsg.ACLResourceTypeAny), pick(c, f.ResourceName, nil)
		f.ResourcePatternType = pick(c, f.ResourcePatternType, kmsg.ACLResourcePatternTypeAny, kmsg.ACLResourcePatternTypeMatch)
		f.Host, f.Operation = pick(c, f.Host, nil), pick(c, f.Operation, kmsg.ACLOperationAny)
		f.PermissionType = pick(c, f.PermissionType, kmsg.ACLPermissionTypeAny)
		return f
	}
	user, t := c.newUser("user"), c.createTopic("ab", 1)
	for i := range *steps / 2 {
		label, version, g := fmt.Sprint("step ", i), between[int16](c, 1, 3), outsider(c.name(pick(c, "a", "abc")))
		switch between(c, 0, 5) {
		case 0:
			c.send(label, version, createACLs(draw(), draw(), draw()))
		case 1:
			c.send(label, version, deleteACLs(drawFilter(), drawFilter()))
		case 2:
			c.send(label, version, describeACLs(drawFilter()))
		case 3:
			user.send(label, between[int16](c, 2, 10), g.commit(t, int64(i), 0, 1))
			user.send(label, between[int16](c, 2, 10), pick(c, g.allOffsets(), g.offsets(t, 0)))
		case 4:
			user.send(label, between[int16](c, 0, 6), &kmsg.DescribeGroupsRequest{Groups: []string{g.group}, IncludeAuthorizedOperations: true})
			user.send(label, between[int16](c, 0, 5), &kmsg.ListGroupsRequest{})
			user.send(label, between[int16](c, 0, 6), findCoordinator(groupKey, g.group))
		default:
			user.send(label, 0, deleteOffsets(g.group, t, 0))
			user.send(label, between[int16](c, 0, 3), deleteGroups(g.group))
		}
	}
	c.clearACLs()
}
