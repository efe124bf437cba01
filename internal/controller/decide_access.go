package controller

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"google.golang.org/protobuf/proto"

	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/wire"
)

// maxExaminedACLs bounds the time for which the filters of one request keep the controller from other decisions.
const maxExaminedACLs = 20_000_000

func (d *decision) createACLs(acls []meta.ACL) (plan, error) {
	p, added := plan{results: make([]peer.Result, len(acls))}, map[meta.ACL]bool{}
	for _, acl := range acls {
		if !added[acl] && !d.image().HasACL(acl) {
			added[acl], p.records = true, append(p.records, meta.AddACL(acl))
		}
	}
	d.noteCount("Created ACLs", p)
	return p, nil
}

func (d *decision) deleteACLs(filters []meta.ACLFilter) (p plan, err error) {
	removed, examined, bytes := map[meta.ACL]bool{}, 0, 0
	for _, filter := range filters {
		found, count := d.image().FindACLs(filter)
		if examined += count; examined > maxExaminedACLs {
			return p, wire.Errorf(kerr.PolicyViolation,
				"The filters of one request may look at %d ACLs; send fewer, or name their resources.", maxExaminedACLs)
		}
		for _, acl := range found {
			removal := meta.RemoveACL(acl)
			// An ACL counts for each filter that selects it, since the reply lists it each time.
			if bytes += proto.Size(removal); bytes > maxDecisionBytes {
				return p, wire.Errorf(kerr.PolicyViolation,
					"One request may delete %d bytes of ACLs; use narrower filters.", maxDecisionBytes)
			}
			if !removed[acl] {
				removed[acl], p.records = true, append(p.records, removal)
			}
		}
		p.results = append(p.results, peer.Result{ACLs: found})
	}
	d.noteCount("Deleted ACLs", p)
	return p, nil
}

func (d *decision) alterCredentials(changes []peer.CredentialChange) (plan, error) {
	p := plan{results: make([]peer.Result, len(changes))}
	for i, change := range changes {
		c := change.Credential
		switch _, exists := d.image().Credential(c.User, c.Mechanism); {
		case !change.Delete:
			p.records = append(p.records, meta.SetCredential(c))
		case exists:
			p.records = append(p.records, meta.RemoveCredential(c.User, c.Mechanism))
		default:
			p.results[i].Err = wire.Errorf(kerr.ResourceNotFound, "User %q has no credential for %v.", c.User, c.Mechanism)
		}
	}
	d.noteCount("Altered SCRAM credentials", p)
	return p, nil
}

func (d *decision) alterQuotas(changes []peer.QuotaChange) (plan, error) {
	p := plan{results: make([]peer.Result, len(changes))}
	for _, change := range changes {
		current := d.image().Quota(change.Entity)
		var values meta.QuotaValues
		for key, value := range current.All {
			if !slices.Contains(change.Remove, key) {
				values[key] = value
			}
		}
		for key, value := range change.Set.All {
			values[key] = value
		}
		if values != current {
			p.records = append(p.records, meta.SetQuota(meta.Quota{Entity: change.Entity, Values: values}))
		}
	}
	d.noteCount("Altered client quotas", p)
	return p, nil
}

func (d *decision) noteCount(message string, p plan) {
	if len(p.records) > 0 {
		d.account.note(message, "count", len(p.records))
	}
}
