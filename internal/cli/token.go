package cli

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/cli/client"
)

// brokersPeriod, as a lifetime or a renewal, leaves the choice to the broker. As an expiry it means at once.
const brokersPeriod = -time.Millisecond

func tokenCommand() *cobra.Command {
	cmd, flags := commandGroup("token", "Create, list, renew and expire delegation tokens")
	cmd.AddCommand(tokenCreateCommand(flags), tokenListCommand(flags),
		flags.redating("renew", "Extend a token's life", (*kadm.Client).RenewDelegationToken),
		flags.redating("expire", "End a token at once", (*kadm.Client).ExpireDelegationToken))
	return cmd
}

type tokenDescription struct {
	ID         string   `json:"id"`
	Owner      string   `json:"owner"`
	Renewers   []string `json:"renewers"`
	Expires    int64    `json:"expires"`
	MaxExpires int64    `json:"max_expires"`
	// Password is shown only to who creates the token.
	Password string `json:"password,omitempty"`
}

func describeToken(t kadm.DelegationToken) tokenDescription {
	d := tokenDescription{
		ID: t.TokenID, Owner: t.Owner.Type + ":" + t.Owner.Name, Renewers: []string{},
		Expires: t.ExpiryTimestamp.UnixMilli(), MaxExpires: t.MaxTimestamp.UnixMilli(),
	}
	for _, renewer := range t.Renewers {
		d.Renewers = append(d.Renewers, renewer.Type+":"+renewer.Name)
	}
	return d
}

func tokensTable(tokens ...tokenDescription) table {
	rows := table{{"ID", "OWNER", "RENEWERS", "EXPIRES", "AT THE LATEST"}}
	for _, t := range tokens {
		rows = append(rows, []any{t.ID, t.Owner, cmp.Or(strings.Join(t.Renewers, ","), "-"), millisText(t.Expires), millisText(t.MaxExpires)})
	}
	return rows
}

func explainTokens(err error) error {
	switch {
	case errors.Is(err, kerr.DelegationTokenAuthDisabled):
		return reword(err, "this cluster has no tokens; give every node the same delegation.token.secret.key")
	case errors.Is(err, kerr.DelegationTokenRequestNotAllowed):
		return reword(err, "tokens need a login by SASL or certificate, and not by a token; use --profile or --command-config")
	}
	return err
}

func userNamed(text string) kadm.Principal {
	return kadm.Principal{Type: "User", Name: strings.TrimPrefix(text, "User:")}
}

func tokenCreateCommand(flags *common) *cobra.Command {
	var owner string
	var renewers []string
	var lifetime time.Duration
	cmd := &cobra.Command{
		Use:   "create",
		Short: "Create a token, and print the id and password with which it logs in by SCRAM",
		Example: `  klamm token create --profile prod
  klamm token create --owner User:batch --renewer User:scheduler --lifetime 24h --json`,
		Args: cobra.NoArgs,
		RunE: flags.asking(func(ctx context.Context, cmd *cobra.Command, cluster *client.Client) error {
			if lifetime < 0 {
				return errors.New("--lifetime cannot be negative")
			}
			wanted := kadm.CreateDelegationToken{MaxLifetime: cmp.Or(lifetime, brokersPeriod)}
			if owner != "" {
				wanted.Owner = new(userNamed(owner))
			}
			for _, renewer := range renewers {
				wanted.Renewers = append(wanted.Renewers, userNamed(renewer))
			}
			token, err := cluster.Admin.CreateDelegationToken(ctx, wanted)
			if err != nil {
				return explainTokens(err)
			}
			d := describeToken(token)
			d.Password = base64.StdEncoding.EncodeToString(token.HMAC)
			return flags.print(cmd.OutOrStdout(), d, tokensTable(d).String()+"\nPassword: "+d.Password+"\n")
		}),
	}
	cmd.Flags().StringVar(&owner, "owner", "", "the `PRINCIPAL` as whom it logs in, if not you")
	cmd.Flags().StringArrayVar(&renewers, "renewer", nil, "a `PRINCIPAL` who may renew and expire it; may be repeated")
	cmd.Flags().DurationVar(&lifetime, "lifetime", 0, "how long it can be renewed for, if less than the cluster allows")
	return cmd
}

func tokenListCommand(flags *common) *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List the tokens that you may see, without their passwords", Example: "  klamm token list", Args: cobra.NoArgs,
		RunE: flags.asking(func(ctx context.Context, cmd *cobra.Command, cluster *client.Client) error {
			tokens, err := cluster.Admin.DescribeDelegationTokens(ctx)
			if err != nil {
				return explainTokens(err)
			}
			described := []tokenDescription{}
			for _, token := range tokens {
				described = append(described, describeToken(token))
			}
			return flags.print(cmd.OutOrStdout(), described, tokensTable(described...).String())
		}),
	}
}

// redating looks a token's password up, which so stays off the command line.
func (c *common) redating(
	name, short string, change func(*kadm.Client, context.Context, []byte, time.Duration) (time.Time, error),
) *cobra.Command {
	return &cobra.Command{
		Use: name + " TOKEN", Short: short, Example: "  klamm token " + name + " Zk3uQyLbR1qkV0C7sNw4dA", Args: oneName("name one token by its id"),
		RunE: c.askingAbout(func(ctx context.Context, cmd *cobra.Command, cluster *client.Client, args []string) error {
			tokens, err := cluster.Admin.DescribeDelegationTokens(ctx)
			if err != nil {
				return explainTokens(err)
			}
			i := slices.IndexFunc(tokens, func(t kadm.DelegationToken) bool { return t.TokenID == args[0] })
			if i < 0 {
				return reword(kerr.DelegationTokenNotFound, `there is no token %q that you may see; see "klamm token list"`, args[0])
			}
			if tokens[i].ExpiryTimestamp, err = change(cluster.Admin, ctx, tokens[i].HMAC, brokersPeriod); err != nil {
				return fmt.Errorf("token %q: %w", args[0], err)
			}
			d := describeToken(tokens[i])
			return c.print(cmd.OutOrStdout(), d, tokensTable(d).String())
		}),
	}
}
