package cli

import (
	"fmt"

	"github.com/spf13/cobra"
)

func (a *app) logsCommand() *cobra.Command {
	var asJSON, follow bool
	command := &cobra.Command{
		Use:               "logs SERVER",
		Short:             "Print what a server has logged",
		Long:              "logs prints a server's last 1,000 lines: its standard error, stray output, log\nmessages and failures, across its restarts.",
		Example:           "  holdfast logs files --follow",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: a.completeServer,
		RunE: func(cmd *cobra.Command, args []string) error {
			gateway, err := a.connect()
			if err != nil {
				return err
			}
			lines, err := gateway.Logs(cmd.Context(), args[0], follow)
			if err != nil {
				return err
			}
			for line, err := range lines {
				switch {
				case err != nil:
					return fmt.Errorf("%w: %w", errGatewayStopped, err)
				case asJSON:
					a.printLine(line)
				default:
					fmt.Fprintln(a.stdout, a.clock(line.Time), indented(line.Text))
				}
			}
			return nil
		},
	}
	jsonFlag(command, &asJSON)
	command.Flags().BoolVarP(&follow, "follow", "f", false, "go on printing new lines")
	return a.remoteFlags(command)
}
