package resources

import (
	"cmp"
	"fmt"
	"math"
	"net/netip"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
	"go.yaml.in/yaml/v3"

	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/meta"
)

// The kinds of authentication. A user with none has only ACLs and quotas.
const (
	SCRAM       = "scram-sha-512"
	TLS         = "tls"
	ExternalTLS = "tls-external"
)

const (
	// SubjectPrefix makes the name of a user with a certificate.
	SubjectPrefix = "CN="
	// maxTextBytes is the longest text that every version of a request carries.
	maxTextBytes       = math.MaxInt16
	maxUserNameBytes   = 1024
	maxCommonNameBytes = 64
	maxACLs            = 10_000

	// PasswordField names the Secret that has a user's password.
	PasswordField = "spec.authentication.password.valueFrom.secretKeyRef"
)

type userSpec struct {
	Authentication authentication `field:"authentication"`
	Authorization  struct {
		Type string `field:"type" oneof:"simple" required:""`
		ACLs []rule `field:"acls" required:""`
	} `field:"authorization"`
	Quotas struct {
		ProducerByteRate       int64   `field:"producerByteRate"`
		ConsumerByteRate       int64   `field:"consumerByteRate"`
		RequestPercentage      int32   `field:"requestPercentage"`
		ControllerMutationRate float64 `field:"controllerMutationRate"`
	} `field:"quotas"`
	Template struct {
		Secret struct {
			Metadata Template `field:"metadata"`
		} `field:"secret"`
	} `field:"template"`
}

type authentication struct {
	Type     string `field:"type" oneof:"scram-sha-512 tls tls-external" required:""`
	Password struct {
		ValueFrom struct {
			SecretKeyRef SecretKey `field:"secretKeyRef" required:""`
		} `field:"valueFrom" required:""`
	} `field:"password"`
	ValidityDays int16 `field:"validityDays"`
	RenewalDays  int16 `field:"renewalDays"`
}

type rule struct {
	Type     string `field:"type" oneof:"allow deny"`
	Resource struct {
		Type        string `field:"type" oneof:"topic group cluster transactionalId" required:""`
		Name        string `field:"name"`
		PatternType string `field:"patternType" oneof:"literal prefix"`
	} `field:"resource" required:""`
	Host       string   `field:"host"`
	Operation  string   `field:"operation" oneof:"Read Write Create Delete Alter Describe ClusterAction AlterConfigs DescribeConfigs IdempotentWrite All"`
	Operations []string `field:"operations" oneof:"Read Write Create Delete Alter Describe ClusterAction AlterConfigs DescribeConfigs IdempotentWrite All"`
}

// A SecretKey names one value of a Secret.
type SecretKey struct {
	Name     string  `field:"name" required:""`
	Key      string  `field:"key" required:""`
	Optional ignored `field:"optional"`
}

// A Template is what a user's Secret is to carry.
type Template struct {
	Labels      map[string]string `field:"labels"`
	Annotations map[string]string `field:"annotations"`
}

// A User is a valid KafkaUser.
type User struct {
	Resource
	// Name is the user's name in the cluster, which for one with a certificate is that of its subject.
	Name string
	// Authentication is SCRAM, TLS, ExternalTLS or empty.
	Authentication string
	// PasswordFrom is empty for a password that is to be generated.
	PasswordFrom              SecretKey
	ValidityDays, RenewalDays int16
	Template                  Template

	acls   []meta.ACL
	quotas map[string]float64
}

func (d *decoder) user(node *yaml.Node) *User {
	m, resource, ok := readManifest[userSpec](d, node)
	if !ok {
		return nil
	}
	login, quotas := m.Spec.Authentication, m.Spec.Quotas
	u := &User{
		Resource: resource, Name: d.userName(m.Metadata.Name, login.Type), Authentication: login.Type,
		PasswordFrom: login.Password.ValueFrom.SecretKeyRef, ValidityDays: login.ValidityDays, RenewalDays: login.RenewalDays,
		Template: m.Spec.Template.Secret.Metadata,
		quotas: map[string]float64{
			"producer_byte_rate": float64(quotas.ProducerByteRate), "consumer_byte_rate": float64(quotas.ConsumerByteRate),
			"request_percentage": float64(quotas.RequestPercentage), "controller_mutation_rate": quotas.ControllerMutationRate,
		},
	}
	switch days := login.ValidityDays != 0 || login.RenewalDays != 0; {
	case u.PasswordFrom.Name != "" && login.Type != SCRAM:
		d.refuse("spec.authentication.password", "only a user of type %s has one", SCRAM)
	case days && login.Type != TLS:
		d.refuse("spec.authentication.type", "only a user of type %s has validityDays and renewalDays", TLS)
	case days && (login.RenewalDays == 0 || login.RenewalDays >= login.ValidityDays):
		d.refuse("spec.authentication.renewalDays", "give both validityDays and a smaller renewalDays, or neither")
	}
	for i, rule := range m.Spec.Authorization.ACLs {
		if u.acls = append(u.acls, d.acls(rule, u.Name, fmt.Sprintf("spec.authorization.acls[%d]", i))...); len(u.acls) > maxACLs {
			d.refuse("spec.authorization.acls", "a user may have %d ACLs, one for each operation of a rule", maxACLs)
			break
		}
	}
	return u
}

func (d *decoder) userName(name, login string) string {
	if login != TLS && login != ExternalTLS {
		if len(name) > maxUserNameBytes {
			d.refuse("metadata.name", "it is longer than %d bytes", maxUserNameBytes)
		} else if name == meta.Wildcard {
			d.refuse("metadata.name", `in an ACL, "*" stands for every user; give everybody a right with "klamm acl add"`)
		}
		return name
	}
	if len(name) > maxCommonNameBytes || strings.ContainsAny(name, `,=+<>#;"\`) {
		d.refuse("metadata.name", "want a certificate's common name, of up to %d bytes; for a whole subject, leave out spec.authentication",
			maxCommonNameBytes)
	}
	return SubjectPrefix + name
}

// acls checks all that a broker would, since no request validates an ACL without creating it.
func (d *decoder) acls(r rule, user, path string) (acls []meta.ACL) {
	acl := meta.ACL{
		Name: r.Resource.Name, Pattern: kmsg.ACLResourcePatternTypeLiteral, Principal: principal(user), Host: cmp.Or(r.Host, meta.Wildcard),
	}
	acl.Resource, _ = kmsg.ParseACLResourceType(r.Resource.Type) // the decoder takes only known words
	acl.Permission, _ = kmsg.ParseACLPermissionType(cmp.Or(r.Type, "allow"))
	switch {
	case acl.Resource == kmsg.ACLResourceTypeCluster:
		acl.Name = auth.ClusterName
	case acl.Name == "" || len(acl.Name) > maxTextBytes:
		d.refuse(path+".resource.name", `want a name of up to %d bytes, or "*" for every %s`, maxTextBytes, r.Resource.Type)
	case r.Resource.PatternType == "prefix":
		acl.Pattern = kmsg.ACLResourcePatternTypePrefixed
	}
	if !isHost(acl.Host) {
		d.refuse(path+".host", `want "*", an address or a range such as 10.0.0.0/8; %q would match nobody`, shortened(acl.Host))
	}
	switch {
	case r.Operation != "" && len(r.Operations) > 0:
		d.refuse(path+".operation", "give operation or operations, not both")
	case r.Operation != "":
		r.Operations = []string{r.Operation}
	case len(r.Operations) == 0:
		d.refuse(path+".operations", "it is required")
	}
	for i, operation := range r.Operations {
		var err error
		if acl.Operation, err = kmsg.ParseACLOperation(operation); err != nil {
			d.refuse(fmt.Sprintf("%s.operations[%d]", path, i), "the item is empty")
		}
		acls = append(acls, acl)
	}
	return acls
}

func isHost(host string) bool {
	if hosts, err := netip.ParsePrefix(host); err == nil {
		return !hosts.Addr().Is4In6()
	}
	address, err := netip.ParseAddr(host)
	return host == meta.Wildcard || err == nil && address.Zone() == ""
}

func principal(user string) string { return "User:" + user }
