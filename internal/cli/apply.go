package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/klamm-io/klamm/internal/cli/client"
	"github.com/klamm-io/klamm/internal/resources"
)

// plansAtOnce is how many resources are compared together, so that a distant cluster's round trips overlap.
const plansAtOnce = 16

type application struct {
	common
	files                  []string
	cluster                string
	dryRun, resetPasswords bool
}

// applied is what became of one resource.
type applied struct {
	Kind    string             `json:"kind"`
	Name    string             `json:"name"`
	Status  string             `json:"status"`
	Changes []resources.Change `json:"changes"`
	Note    string             `json:"note,omitempty"`
	// Password is one that was generated, and that nothing else keeps.
	Password string `json:"password,omitempty"`
	Error    string `json:"error,omitempty"`

	plan      *resources.Plan // nil for a resource on hold
	problem   error
	generated string
}

func applyCommand() *cobra.Command {
	var a application
	cmd := &cobra.Command{
		Use:   "apply -f FILE",
		Short: "Make topics and users match KafkaTopic and KafkaUser manifests",
		Example: `  klamm apply -f topics.yaml -f users/ --dry-run
  sops decrypt secrets.yaml | klamm apply -f users/ -f - --reset-passwords`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 || len(a.files) == 0 {
				return fmt.Errorf("give each file or directory after a -f of its own: %s", cmd.UseLine())
			}
			if cmd.Flags().Changed("cluster") && a.cluster == "" {
				return errors.New("--cluster is empty; name a cluster, or leave the flag out")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			set, err := readInput(cmd.Context(), func() (*resources.Set, error) {
				return resources.Read(a.files, cmd.InOrStdin(), a.cluster)
			})
			if err != nil {
				return unchanged(err)
			}
			return a.connected(func(cmd *cobra.Command, cluster *client.Client, _ []string) error {
				results, err := a.plan(cmd.Context(), cluster, set)
				if err != nil {
					return unchanged(err)
				}
				if !a.dryRun {
					err = carryOut(cmd.Context(), cluster, results)
				}
				return errors.Join(err, a.print(cmd.OutOrStdout(), results, a.describe(results)))
			})(cmd, args)
		},
	}
	a.register(cmd)
	f := cmd.Flags()
	f.StringArrayVarP(&a.files, "filename", "f", nil, "a `FILE` of YAML or JSON, a directory of them, or - for standard input; may be repeated")
	f.StringVar(&a.cluster, "cluster", "", "take only the resources whose label "+resources.ClusterLabel+" is this `NAME`")
	f.BoolVar(&a.dryRun, "dry-run", false, "validate and show the changes, and make none")
	f.BoolVar(&a.resetPasswords, "reset-passwords", false, "also give users that have a password the one in their Secret")
	return cmd
}

func unchanged(err error) error { return fmt.Errorf("nothing was changed:\n%w", err) }

// plan has the cluster validate every resource. It goes on after a problem, so that one run shows them all.
func (a *application) plan(ctx context.Context, cluster *client.Client, set *resources.Set) ([]*applied, error) {
	var results []*applied
	planners, ctx := errgroup.WithContext(ctx)
	planners.SetLimit(plansAtOnce)
	add := func(r *applied, hold resources.Hold, plan func(context.Context) (*resources.Plan, error)) {
		r.Status, r.Changes, results = string(hold), []resources.Change{}, append(results, r)
		if hold == "" && ctx.Err() == nil {
			planners.Go(func() error { return r.compare(ctx, cluster, plan) })
		}
	}
	for _, topic := range set.Topics {
		add(&applied{Kind: resources.TopicKind, Name: topic.Name}, topic.Hold, func(ctx context.Context) (*resources.Plan, error) {
			return topic.Plan(ctx, cluster)
		})
	}
	for _, user := range set.Users {
		r := &applied{Kind: resources.UserKind, Name: user.Name}
		add(r, user.Hold, func(ctx context.Context) (*resources.Plan, error) { return a.planUser(ctx, cluster, set, user, r) })
	}
	for _, other := range set.Others {
		add(&applied{Kind: other.Kind, Name: other.Name}, "ignored", nil)
	}
	interrupted := context.Cause(ctx) // before Wait, which ends ctx
	if err := cmp.Or(planners.Wait(), interrupted); err != nil {
		return nil, err
	}
	var problems []error
	for _, r := range results {
		if r.problem != nil {
			problems = append(problems, r.problem)
		}
	}
	return results, resources.Join(problems)
}

// compare keeps a manifest's problem, and returns only a failure of the cluster.
func (r *applied) compare(ctx context.Context, cluster *client.Client, plan func(context.Context) (*resources.Plan, error)) error {
	err := cluster.Ask(ctx, func(ctx context.Context) (err error) {
		r.plan, err = plan(ctx)
		return err
	})
	switch _, isProblem := errors.AsType[*resources.Problem](err); {
	case isProblem:
		r.problem = err
		return nil
	case err != nil:
		return fmt.Errorf("%s %s: %w", r.Kind, printable(r.Name, ""), err)
	case r.plan.IsEmpty():
		r.Status = "unchanged"
	case r.plan.Exists:
		r.Status = "changed"
	default:
		r.Status = "created"
	}
	r.Changes = append(r.Changes, r.plan.Changes...)
	return nil
}

func (a *application) planUser(
	ctx context.Context, cluster *client.Client, set *resources.Set, user *resources.User, r *applied,
) (*resources.Plan, error) {
	given, err := set.Password(user)
	if err != nil {
		return nil, err
	}
	password := resources.Password{Value: given, Replace: a.resetPasswords}
	if user.PasswordFrom.Name == "" {
		r.generated = resources.NewPassword()
		password = resources.Password{Value: r.generated}
	}
	plan, err := user.Plan(ctx, cluster, password)
	switch {
	case err != nil:
	case user.Authentication == resources.TLS:
		r.Note = "only the operator has certificates issued"
	case given != "" && !plan.SetsPassword:
		r.Note = "it keeps the password that it has; --reset-passwords sets the Secret's"
	}
	return plan, err
}

// carryOut stops at the first failure, which after validation is the cluster's and would meet the rest too.
func carryOut(ctx context.Context, cluster *client.Client, results []*applied) (failure error) {
	for _, r := range results {
		switch {
		case r.plan == nil || r.plan.IsEmpty():
		case failure != nil:
			r.Status = "skipped"
		default:
			if r.plan.SetsPassword { // also after a failure, which may be only that of the answer
				r.Password = r.generated
			}
			if err := cluster.Ask(ctx, r.plan.Apply); err != nil {
				r.Status, r.Error = "failed", err.Error()
				failure = fmt.Errorf("%s %s failed, and the same command goes on from there: %w", r.Kind, printable(r.Name, ""), err)
			}
		}
	}
	return failure
}

func (a *application) describe(results []*applied) string {
	var text strings.Builder
	passwords := table{{"USER", "PASSWORD"}}
	for _, r := range results {
		fmt.Fprintf(&text, "%s %s: %s\n", printable(r.Kind, ""), printable(r.Name, ""), r.Status)
		for _, change := range r.Changes {
			fmt.Fprintf(&text, "  %s\n", change)
		}
		if r.Note != "" {
			fmt.Fprintf(&text, "  note: %s\n", r.Note)
		}
		if r.Password != "" {
			passwords = append(passwords, []any{r.Name, r.Password})
		}
	}
	if len(passwords) > 1 {
		fmt.Fprintf(&text, "\nThese passwords were generated, and are shown only now:\n%s", passwords)
	}
	if a.dryRun {
		text.WriteString(dryRunNote)
	}
	return text.String()
}
