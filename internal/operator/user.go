package operator

import (
	"context"
	"slices"
	"strings"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/klamm-io/klamm/internal/resources"
	"github.com/klamm-io/klamm/internal/survey"
)

// A claim is what a KafkaUser has been given. It is in the status before any of it is made, so that all of it and nothing
// else is taken away later, whatever the spec says by then.
type claim struct {
	user      string
	hasSecret bool
}

func claimOf(r *resource) claim {
	if !r.isHeld() { // the status is another operator's
		return claim{}
	}
	return claim{text(r.object, "status", "username"), text(r.object, "status", "secret") != ""}
}

// No name of a resource has the "=" of a subject.
func (c claim) hasCertificate() bool {
	return c.hasSecret && strings.HasPrefix(c.user, resources.SubjectPrefix)
}

func (c claim) hasPassword() bool { return c.hasSecret && !c.hasCertificate() }

// secretNames returns the Secrets whose changes concern a user.
func secretNames(item *object) []string {
	source := text(item, "spec", "authentication", "password", "valueFrom", "secretKeyRef", "name")
	return []string{item.GetName(), item.GetName() + issuedSuffix, strings.TrimSpace(source)}
}

// checkUser refuses what only Kubernetes or cert-manager would, and then only after the first change.
func (o *operator) checkUser(r *resource, user *resources.User) error {
	template := field.NewPath("spec", "template", "secret", "metadata")
	invalid := append(metavalidation.ValidateLabels(user.Template.Labels, template.Child("labels")),
		apivalidation.ValidateAnnotations(user.Template.Annotations, template.Child("annotations"))...)
	switch {
	case len(invalid) > 0: // in a map's order, which would change the status at every try
		first := slices.MinFunc(invalid, func(a, b *field.Error) int { return strings.Compare(a.Error(), b.Error()) })
		return user.Refuse(first.Field, "%s", first.ErrorBody())
	case user.PasswordFrom.Name == r.GetName():
		return user.Refuse(resources.PasswordField+".name", "the operator writes the Secret that has the user's name; keep the password in another")
	case user.Authentication == resources.TLS && o.Issuer == "":
		return user.Refuse("spec.authentication.type", "the operator has no --issuer; give it one, or use %s", resources.ExternalTLS)
	}
	return nil
}

func (o *operator) matchUser(ctx context.Context, r *resource) error {
	user, err := resources.UserOf(r.Object)
	if err != nil {
		return err
	}
	if err := o.checkUser(r, user); err != nil {
		return err
	}
	c, err := o.brokers.reach()
	if err != nil {
		return err
	}
	if c.protected[user.Name] || c.protected[r.GetName()] {
		return notReady("ProtectedUser", "%s is the operator's own user, a node's, or another that --protected-user names", user.Name)
	}
	wanted := claim{user.Name, user.Authentication == resources.SCRAM || user.Authentication == resources.TLS}
	var secret *userSecret
	var password password
	if wanted.hasSecret {
		if secret, err = o.openSecret(ctx, r, user.Template); err != nil {
			return err
		}
	}
	if wanted.hasPassword() {
		if password, err = o.choosePassword(ctx, c, user, secret); err != nil {
			return err
		}
	}
	var plan *resources.Plan
	if err := c.client.Ask(ctx, func(ctx context.Context) (err error) {
		plan, err = user.Plan(ctx, c.client, password.Password)
		return err
	}); err != nil {
		return err
	}
	had := claimOf(r)
	if err := o.changeClaim(ctx, c, r, wanted); err != nil {
		return err
	}
	if had != wanted && had.hasSecret && wanted.hasSecret { // the Secret went with the former claim
		if secret, err = o.openSecret(ctx, r, user.Template); err != nil {
			return err
		}
	}
	if wanted.hasPassword() {
		return o.applyWithPassword(ctx, c, r, plan, secret, password)
	}
	if err := o.apply(ctx, c, r, plan); err != nil || !wanted.hasCertificate() {
		return err
	}
	return o.certify(ctx, r, user, secret)
}

func (o *operator) changeClaim(ctx context.Context, c *connection, r *resource, wanted claim) error {
	if err := o.giveUp(ctx, c, r, wanted); err != nil {
		return err
	}
	r.status["username"], r.status["secret"] = wanted.user, nil
	if wanted.hasSecret {
		r.status["secret"] = r.GetName()
	}
	if err := r.writeStatus(ctx); err != nil {
		return err
	}
	return r.hold(ctx, true)
}

func (o *operator) removeUser(ctx context.Context, r *resource) error {
	c, err := o.brokers.reach()
	if err != nil {
		return err
	}
	return o.giveUp(ctx, c, r, claim{})
}

// giveUp takes away what the resource has claimed, and is not to keep.
func (o *operator) giveUp(ctx context.Context, c *connection, r *resource, kept claim) error {
	had := claimOf(r)
	if had == kept || had.user == "" || c.protected[had.user] {
		return nil
	}
	if err := c.client.Ask(ctx, func(ctx context.Context) error {
		if had.hasPassword() {
			if _, err := survey.DeletePassword(ctx, c.client, had.user); err != nil {
				return err
			}
			delete(o.unrecorded, r.GetName())
		}
		if had.user == kept.user {
			return nil
		}
		return resources.RemoveRights(ctx, c.client, had.user)
	}); err != nil {
		return err
	}
	if had.hasCertificate() {
		if err := o.deleteOwned(ctx, o.certificates, r, r.GetName()); err != nil {
			return err
		}
		if err := o.deleteOwned(ctx, o.secrets, r, r.GetName()+issuedSuffix); err != nil {
			return err
		}
	}
	if had.hasSecret {
		if err := o.deleteOwned(ctx, o.secrets, r, r.GetName()); err != nil {
			return err
		}
	}
	o.journal.Info("Took away what a user no longer asks for", "name", r.GetName(), "user", had.user)
	return nil
}
