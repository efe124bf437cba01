package cli

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/meta"
)

const resourceFlags = "--topic, --group, --transactional-id or --cluster"

// An aclChoice is the flags that name ACLs: each principal, on each host, with each operation on each resource.
type aclChoice struct {
	principals, hosts, operations    []string
	topics, groups, transactionalIDs []string
	cluster, prefixed, deny          bool
	producer, consumer               bool
}

func (c *aclChoice) register(cmd *cobra.Command) {
	f := cmd.Flags()
	f.StringArrayVar(&c.principals, "principal", nil, "a principal, as `User:NAME`; User:* is everyone; may be repeated")
	f.StringArrayVarP(&c.topics, "topic", "t", nil, "a `TOPIC`, or * for all; may be repeated")
	f.StringArrayVarP(&c.groups, "group", "g", nil, "a `GROUP`, or * for all; may be repeated")
	f.StringArrayVar(&c.transactionalIDs, "transactional-id", nil, "a transactional `ID`, or * for all; may be repeated")
	f.BoolVar(&c.cluster, "cluster", false, "the cluster itself")
}

func (c *aclChoice) registerRights(cmd *cobra.Command, defaultHost string) {
	f := cmd.Flags()
	f.StringArrayVarP(&c.operations, "operation", "o", nil, "`OPERATIONS` such as read,describe-configs, or all")
	f.BoolVar(&c.producer, "producer", false, "write, describe and create on topics; write and describe on transactional ids")
	f.BoolVar(&c.consumer, "consumer", false, "read and describe on topics; read on groups")
	f.BoolVar(&c.prefixed, "prefixed", false, "the names are prefixes")
	f.StringArrayVar(&c.hosts, "host", nil, "a client's `ADDRESS` or CIDR range, else "+defaultHost+"; may be repeated")
	f.BoolVar(&c.deny, "deny", false, "deny, which wins over any ACL that allows")
}

// checkNames keeps an unset shell variable from becoming a filter that fits everything.
func (c *aclChoice) checkNames() error {
	if slices.Contains(slices.Concat(c.principals, c.hosts, c.topics, c.groups, c.transactionalIDs), "") {
		return errors.New("a principal, host or resource has an empty name; the wildcard is *")
	}
	for _, principal := range c.principals {
		if parsed, typed := auth.ParsePrincipal(principal); !typed || parsed.Type == "" || parsed.Name == "" {
			return fmt.Errorf("--principal is %q; write it as User:NAME", principal)
		}
	}
	return nil
}

// resources returns ACLs that have only their resource.
func (c *aclChoice) resources() (resources []meta.ACL) {
	pattern := kmsg.ACLResourcePatternTypeLiteral
	if c.cluster {
		resources = append(resources, meta.ACL{Resource: kmsg.ACLResourceTypeCluster, Pattern: pattern, Name: auth.ClusterName})
	}
	if c.prefixed {
		pattern = kmsg.ACLResourcePatternTypePrefixed
	}
	add := func(kind kmsg.ACLResourceType, names []string) {
		for _, name := range names {
			resources = append(resources, meta.ACL{Resource: kind, Pattern: pattern, Name: name})
		}
	}
	add(kmsg.ACLResourceTypeTopic, c.topics)
	add(kmsg.ACLResourceTypeGroup, c.groups)
	add(kmsg.ACLResourceTypeTransactionalId, c.transactionalIDs)
	return resources
}

func (c *aclChoice) namesOperations() bool { return len(c.operations) > 0 || c.producer || c.consumer }

// operationsOn returns what the flags ask for on a kind of resource. The shorthands are those of kafka-acls.
func (c *aclChoice) operationsOn(kind kmsg.ACLResourceType) (operations []kmsg.ACLOperation, err error) {
	if !c.namesOperations() {
		return []kmsg.ACLOperation{kmsg.ACLOperationAny}, nil
	}
	var names []string
	for _, list := range c.operations { // the flag library would take an empty list for none, which fits all
		names = append(names, strings.Split(list, ",")...)
	}
	if c.producer {
		names = append(names, map[kmsg.ACLResourceType][]string{
			kmsg.ACLResourceTypeTopic: {"write", "describe", "create"}, kmsg.ACLResourceTypeTransactionalId: {"write", "describe"},
		}[kind]...)
	}
	if c.consumer {
		names = append(names, map[kmsg.ACLResourceType][]string{
			kmsg.ACLResourceTypeTopic: {"read", "describe"}, kmsg.ACLResourceTypeGroup: {"read"},
		}[kind]...)
	}
	if len(names) == 0 {
		return nil, errors.New("--producer goes with --topic and --transactional-id, and --consumer with --topic and --group")
	}
	for _, name := range names {
		operation, err := kmsg.ParseACLOperation(name)
		if err != nil || operation == kmsg.ACLOperationAny {
			return nil, fmt.Errorf("--operation is %q; use %s", name, strings.Join(meaningfulOperations(kind), ", "))
		}
		operations = append(operations, operation)
	}
	return operations, nil
}

func meaningfulOperations(kind kmsg.ACLResourceType) []string {
	switch kind {
	case kmsg.ACLResourceTypeTopic:
		return strings.Fields("all read write create delete alter describe describe-configs alter-configs")
	case kmsg.ACLResourceTypeGroup:
		return strings.Fields("all read delete describe describe-configs alter-configs")
	case kmsg.ACLResourceTypeTransactionalId:
		return strings.Fields("all write describe")
	case kmsg.ACLResourceTypeCluster:
		return strings.Fields("all create alter describe cluster-action describe-configs alter-configs idempotent-write")
	}
	return append(meaningfulOperations(kmsg.ACLResourceTypeTopic), "cluster-action", "idempotent-write")
}

// combine completes each resource in every way that the flags name.
func (c *aclChoice) combine(resources []meta.ACL, defaultHost string) (acls []meta.ACL, err error) {
	if (c.producer || c.consumer) && len(c.topics) == 0 {
		return nil, errors.New("--producer and --consumer need a --topic")
	}
	for _, acl := range resources {
		operations, err := c.operationsOn(acl.Resource)
		if err != nil {
			return nil, err
		}
		if acl.Permission = kmsg.ACLPermissionTypeAllow; c.deny {
			acl.Permission = kmsg.ACLPermissionTypeDeny
		}
		for _, acl.Principal = range orElse(c.principals, "") {
			for _, acl.Host = range orElse(c.hosts, defaultHost) {
				for _, acl.Operation = range operations {
					acls = append(acls, acl)
				}
			}
		}
	}
	return acls, nil
}

func orElse[T any](items []T, fallback T) []T {
	if len(items) == 0 {
		return []T{fallback}
	}
	return items
}

func (c *aclChoice) additions() ([]meta.ACL, error) {
	switch err := c.checkNames(); {
	case err != nil:
		return nil, err
	case len(c.principals) == 0:
		return nil, errors.New("say who, with --principal User:NAME")
	case len(c.resources()) == 0:
		return nil, errors.New("say on what, with " + resourceFlags)
	case !c.namesOperations():
		return nil, errors.New("say which rights, with --operation, --producer or --consumer")
	case c.deny && (c.producer || c.consumer):
		return nil, errors.New("--deny takes --operation: the shorthands would deny describe, which every client needs")
	}
	acls, err := c.combine(c.resources(), meta.Wildcard)
	for _, acl := range acls {
		if err := checkEffective(acl); err != nil {
			return nil, err
		}
	}
	return acls, err
}

// checkEffective refuses an ACL that a broker would store and never apply, which leaves a hole where it denies.
func checkEffective(acl meta.ACL) error {
	_, notAddress := netip.ParseAddr(acl.Host)
	_, notRange := netip.ParsePrefix(acl.Host)
	prefixed, operations := acl.Pattern == kmsg.ACLResourcePatternTypePrefixed, meaningfulOperations(acl.Resource)
	switch {
	case acl.Host != meta.Wildcard && notAddress != nil && notRange != nil:
		return fmt.Errorf("--host is %q; use an IP address, a range such as 10.0.0.0/8, or *", acl.Host)
	case !slices.Contains(operations, spelled(acl.Operation)):
		return fmt.Errorf("%s means nothing for a %s; use %s",
			spelled(acl.Operation), spelled(acl.Resource), strings.Join(operations, ", "))
	case acl.Name == meta.Wildcard && prefixed,
		acl.Name != meta.Wildcard && acl.Resource == kmsg.ACLResourceTypeTopic && strings.ContainsAny(acl.Name, "*,"):
		return fmt.Errorf("%q is no pattern or list: use * alone, a prefix with --prefixed, or repeat the flag", acl.Name)
	}
	return nil
}

func (c *aclChoice) removals() ([]meta.ACL, error) {
	switch err := c.checkNames(); {
	case err != nil:
		return nil, err
	case len(c.principals) == 0 && len(c.resources()) == 0:
		return nil, errors.New("say whose ACLs to remove, with --principal, or on what, with " + resourceFlags)
	}
	anything := meta.ACL{Resource: kmsg.ACLResourceTypeAny, Pattern: kmsg.ACLResourcePatternTypeAny}
	if c.prefixed {
		anything.Pattern = kmsg.ACLResourcePatternTypePrefixed
	}
	return c.combine(orElse(c.resources(), anything), "")
}

// applying returns filters for all that bears on the principals and resources, by a wildcard or a prefix too.
func (c *aclChoice) applying() (filters []meta.ACL) {
	principals := []string{""}
	if len(c.principals) > 0 {
		principals = distinct(append(c.principals, "User:"+meta.Wildcard))
	}
	for _, f := range orElse(c.resources(), meta.ACL{Resource: kmsg.ACLResourceTypeAny}) {
		f.Pattern, f.Operation, f.Permission = kmsg.ACLResourcePatternTypeMatch, kmsg.ACLOperationAny, kmsg.ACLPermissionTypeAny
		for _, f.Principal = range principals {
			filters = append(filters, f)
		}
	}
	return filters
}
