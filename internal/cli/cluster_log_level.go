package cli

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/cli/client"
)

type loggerLevel struct {
	Broker int32  `json:"broker"`
	Logger string `json:"logger"`
	Level  string `json:"level"`
}

func logLevelCommand(flags *common) *cobra.Command {
	var broker brokerChoice
	var edit settingsEdit
	cmd := &cobra.Command{
		Use:   "log-level [LOGGER=LEVEL...]",
		Short: "Show or change what brokers log, until they restart",
		Example: `  klamm cluster log-level
  klamm cluster log-level kafka.request.logger=debug --broker 2
  klamm cluster log-level root=warn --delete kafka.request.logger`,
		RunE: flags.connected(func(cmd *cobra.Command, cluster *client.Client, args []string) error {
			edit.pairs = nil
			for _, pair := range args {
				logger, level, isPair := strings.Cut(pair, "=")
				if !isPair {
					logger, level = "root", pair
				}
				edit.pairs = append(edit.pairs, logger+"="+strings.ToUpper(level))
			}
			levels, failure := askBrokers(cmd.Context(), cluster, broker,
				func(ctx context.Context, id int32, whom kmsg.Requestor) (levels []loggerLevel, err error) {
					loggers := configurable{kmsg.ConfigResourceTypeBrokerLogger, strconv.Itoa(int(id))}
					if err := loggers.alter(ctx, whom, edit); err != nil {
						return nil, err
					}
					described, err := loggers.describe(ctx, whom, true)
					for _, each := range described {
						levels = append(levels, loggerLevel{id, each.Key, fmt.Sprint(orDash(each.Value))})
					}
					return levels, err
				})
			rows := table{{"BROKER", "LOGGER", "LEVEL"}}
			for _, each := range levels {
				rows = append(rows, []any{each.Broker, each.Logger, each.Level})
			}
			return flags.printPartly(cmd, levels, rows, failure)
		}),
	}
	broker.register(cmd)
	cmd.Flags().StringArrayVar(&edit.deleted, "delete", nil, "a `LOGGER` that is to follow root again; may be repeated")
	return cmd
}
