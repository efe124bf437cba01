package operator

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/resources"
	"github.com/klamm-io/klamm/internal/survey"
)

// markAnnotation, on a user's Secret, is the mark of the password that the operator last set. A password is set only
// when its mark differs, which is how one that was changed or deleted through the SCRAM API stays so.
const markAnnotation = "klamm.io/password-set"

// A password is the one that a resource asks for.
type password struct {
	resources.Password
	mark string
}

// mark is as slow to guess from as a broker's own keys, since annotations are shown where data is not. It holds for one
// cluster id, so that a cluster that was made anew gets its passwords.
func mark(ctx context.Context, c *connection, user, password string) (string, error) {
	var cluster *kmsg.DescribeClusterResponse
	if err := c.client.Ask(ctx, func(ctx context.Context) (err error) {
		if cluster, err = kmsg.NewPtrDescribeClusterRequest().RequestWith(ctx, c.client); err != nil {
			return err
		}
		return survey.Refused(cluster.ErrorCode, cluster.ErrorMessage)
	}); err != nil {
		return "", err
	}
	salted, err := meta.ScramSHA256.Salt(password, []byte(markAnnotation+"/"+cluster.ClusterID+"/"+user), meta.MinIterations)
	return base64.RawURLEncoding.EncodeToString(salted), err
}

func (o *operator) choosePassword(ctx context.Context, c *connection, user *resources.User, secret *userSecret) (p password, err error) {
	switch kept := valuesOf(secret.object)["password"]; {
	case user.PasswordFrom.Name != "":
		p.Value, err = o.givenPassword(ctx, user)
	case kept == "":
		p.Value = resources.NewPassword()
	default:
		if p.Value, err = resources.CleanPassword(kept); err != nil {
			err = notReady("InvalidSecret", "Secret %s: %w", secret.GetName(), err)
		}
	}
	if err != nil {
		return p, err
	}
	p.mark, err = mark(ctx, c, user.Name, p.Value)
	p.WasSet = p.mark == cmp.Or(o.unrecorded[secret.GetName()], secret.GetAnnotations()[markAnnotation])
	p.Replace = !p.WasSet
	return p, err
}

func (o *operator) givenPassword(ctx context.Context, user *resources.User) (string, error) {
	source, err := o.secrets.Get(ctx, user.PasswordFrom.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return "", user.NoSecret("in the namespace " + o.Namespace)
	} else if err != nil {
		return "", err
	}
	return user.PasswordIn(valuesOf(source))
}

// applyWithPassword stores a password before it sets it, so that none is lost, and of two operators only one's is used.
func (o *operator) applyWithPassword(ctx context.Context, c *connection, r *resource, plan *resources.Plan, secret *userSecret, p password) error {
	name, quoted := r.GetName(), strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(p.Value)
	values := map[string]string{
		"password":         p.Value,
		"sasl.jaas.config": fmt.Sprintf(`org.apache.kafka.common.security.scram.ScramLoginModule required username="%s" password="%s";`, name, quoted),
	}
	recorded := secret.GetAnnotations()[markAnnotation]
	if err := secret.write(ctx, values, recorded); err != nil {
		return err
	}
	if err := o.apply(ctx, c, r, plan); err != nil {
		return err
	}
	if plan.PasswordDeleted {
		return notReady("PasswordDeleted", "the password was deleted through the SCRAM API; to give the user one again, delete the Secret %s", name)
	}
	if !plan.SetsPassword && o.unrecorded[name] == "" {
		return nil
	}
	// If this write fails, another operator may have set and recorded a newer password before this one arrived.
	o.unrecorded[name] = p.mark
	if err := secret.write(ctx, values, p.mark); err != nil {
		return err
	}
	delete(o.unrecorded, name)
	return nil
}
