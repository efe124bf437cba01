package resources

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/survey"
)

// A Password is offered to a SCRAM user. No cluster tells whether it is the one that the user has.
type Password struct {
	Value string
	// Replace also sets it if the user has one.
	Replace bool
	// WasSet says that the user has had it, so that whatever has become of it since was somebody's wish.
	WasSet bool
}

// Plan compares the user with the cluster's. What the cluster would refuse is a Problem.
func (u *User) Plan(ctx context.Context, cluster kmsg.Requestor, password Password) (*Plan, error) {
	p := &Plan{}
	if err := u.planACLs(ctx, p, cluster); err != nil {
		return nil, err
	}
	if err := u.planQuotas(ctx, p, cluster); err != nil {
		return nil, err
	}
	if u.Authentication == SCRAM { // last, so that nobody logs in before the limits hold
		if err := u.planPassword(ctx, p, cluster, password); err != nil {
			return nil, err
		}
	}
	return p, p.run(ctx, true)
}

// RemoveRights deletes a user's ACLs and quotas.
func RemoveRights(ctx context.Context, cluster kmsg.Requestor, name string) error {
	plan, err := (&User{Resource: Resource{origin: &origin{}}, Name: name}).Plan(ctx, cluster, Password{})
	if err != nil {
		return err
	}
	return plan.Apply(ctx)
}

// refusal is the Problem, if any, in the status of a broker's answer.
func (u *User) refusal(field string, code int16, message *string) error {
	err := survey.Refused(code, message)
	if err == nil || kerr.IsRetriable(kerr.ErrorForCode(code)) {
		return err
	}
	return u.Refuse(field, "%w", err)
}

// mayAlter stands in for the validation that the requests for ACLs and passwords lack.
func (u *User) mayAlter(ctx context.Context, cluster kmsg.Requestor, field string) error {
	request := kmsg.NewPtrDescribeClusterRequest()
	request.IncludeClusterAuthorizedOperations = true
	response, err := request.RequestWith(ctx, cluster)
	switch {
	case err != nil:
		return err
	case response.ErrorCode == 0 && response.ClusterAuthorizedOperations&(1<<kmsg.ACLOperationAlter) == 0:
		return u.Refuse(field, "this needs Alter on the cluster (%w)", kerr.ClusterAuthorizationFailed)
	}
	return u.refusal(field, response.ErrorCode, response.ErrorMessage)
}

func (u *User) planQuotas(ctx context.Context, p *Plan, cluster kmsg.Requestor) error {
	const field = "spec.quotas"
	request := kmsg.DescribeClientQuotasRequest{Strict: true, Components: []kmsg.DescribeClientQuotasRequestComponent{
		{EntityType: "user", MatchType: kmsg.QuotasMatchTypeExact, Match: &u.Name},
	}}
	response, err := request.RequestWith(ctx, cluster)
	if err == nil {
		err = u.refusal(field, response.ErrorCode, response.ErrorMessage)
	}
	if err != nil {
		return err
	}
	current, keys := map[string]float64{}, slices.Collect(maps.Keys(u.quotas))
	for _, entry := range response.Entries {
		for _, quota := range entry.Values {
			p.Exists, current[quota.Key], keys = true, quota.Value, append(keys, quota.Key)
		}
	}
	entry := kmsg.AlterClientQuotasRequestEntry{Entity: []kmsg.AlterClientQuotasRequestEntryEntity{{Type: "user", Name: &u.Name}}}
	for _, key := range slices.Compact(slices.Sorted(slices.Values(keys))) {
		have, want := current[key], u.quotas[key]
		change := Change{Alter, "quota." + key, strconv.FormatFloat(have, 'f', -1, 64), strconv.FormatFloat(want, 'f', -1, 64)}
		switch {
		case have == want:
			continue
		case have == 0:
			change.Action, change.From = Add, ""
		case want == 0:
			change.Action, change.To = Remove, ""
		}
		entry.Ops = append(entry.Ops, kmsg.AlterClientQuotasRequestEntryOp{Key: key, Value: want, Remove: want == 0})
		p.Changes = append(p.Changes, change)
	}
	if len(entry.Ops) == 0 {
		return nil
	}
	p.steps = append(p.steps, func(ctx context.Context, validateOnly bool) error {
		request := kmsg.AlterClientQuotasRequest{Entries: []kmsg.AlterClientQuotasRequestEntry{entry}, ValidateOnly: validateOnly}
		response, err := request.RequestWith(ctx, cluster)
		if err != nil || len(response.Entries) == 0 {
			return cmp.Or(err, errNoAnswer)
		}
		return u.refusal(field, response.Entries[0].ErrorCode, response.Entries[0].ErrorMessage)
	})
	return nil
}

func (u *User) planPassword(ctx context.Context, p *Plan, cluster kmsg.Requestor, password Password) error {
	const field = "spec.authentication"
	current, err := u.mechanisms(ctx, cluster, field)
	has := slices.Contains(current, meta.ScramSHA512)
	p.Exists = p.Exists || len(current) > 0
	p.PasswordDeleted = password.WasSet && len(current) == 0
	switch {
	case err != nil || has && !password.Replace || password.WasSet:
		return err
	case password.Value == "":
		return u.NoSecret("among the manifests; add its file with -f")
	case has:
		p.Changes = append(p.Changes, Change{Action: Alter, Field: "password"})
	default:
		p.Changes = append(p.Changes, Change{Action: Add, Field: "password"})
	}
	mechanisms := []meta.Mechanism{meta.ScramSHA512}
	if password.Replace && slices.Contains(current, meta.ScramSHA256) { // or the old password would go on working
		mechanisms = append(mechanisms, meta.ScramSHA256)
	}
	p.SetsPassword = true
	p.steps = append(p.steps, func(ctx context.Context, validateOnly bool) error {
		if validateOnly {
			return u.mayAlter(ctx, cluster, field)
		}
		for _, mechanism := range mechanisms {
			if err := survey.SetCredential(ctx, cluster, u.Name, mechanism, password.Value, meta.MinIterations); err != nil {
				return err
			}
		}
		return nil
	})
	return nil
}

// mechanisms returns those for which the user has a password.
func (u *User) mechanisms(ctx context.Context, cluster kmsg.Requestor, field string) (mechanisms []meta.Mechanism, err error) {
	request := kmsg.DescribeUserSCRAMCredentialsRequest{Users: []kmsg.DescribeUserSCRAMCredentialsRequestUser{{Name: u.Name}}}
	response, err := request.RequestWith(ctx, cluster)
	if err == nil {
		err = u.refusal(field, response.ErrorCode, response.ErrorMessage)
	}
	if err != nil || len(response.Results) == 0 {
		return nil, cmp.Or(err, errNoAnswer)
	}
	result := response.Results[0]
	if err := u.refusal(field, result.ErrorCode, result.ErrorMessage); err != nil && !errors.Is(err, kerr.ResourceNotFound) {
		return nil, err
	}
	for _, info := range result.CredentialInfos {
		mechanisms = append(mechanisms, meta.Mechanism(info.Mechanism))
	}
	return mechanisms, nil
}
