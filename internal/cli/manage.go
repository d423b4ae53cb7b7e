package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/holdfast-mcp/holdfast/internal/api"
	"github.com/holdfast-mcp/holdfast/pool"
)

func (a *app) restartCommand() *cobra.Command {
	return a.serverCommand("restart", "Restart a server now, even one that has been given up on", restart)
}

func restart(ctx context.Context, gateway *api.Client, server string) (outcome string, err error) {
	if err := gateway.Restart(ctx, server); err != nil {
		return "", err
	}
	status, err := gateway.Status(ctx)
	if slices.ContainsFunc(status.Servers, func(s api.Server) bool { return s.Name == server && s.State == pool.StateReady }) {
		return "has restarted", nil
	}
	return "will start afresh when it is next used", err
}

func (a *app) enableCommand() *cobra.Command {
	return a.serverCommand("enable", "Let a disabled server start again",
		func(ctx context.Context, gateway *api.Client, server string) (string, error) {
			return "is enabled", gateway.Enable(ctx, server)
		})
}

func (a *app) disableCommand() *cobra.Command {
	return a.serverCommand("disable", "Stop a server, and keep it stopped across restarts",
		func(ctx context.Context, gateway *api.Client, server string) (string, error) {
			return "is disabled", gateway.Disable(ctx, server)
		})
}

// serverCommand makes a command that does one thing to each server that it is given.
func (a *app) serverCommand(verb, short string, act func(context.Context, *api.Client, string) (outcome string, _ error)) *cobra.Command {
	return a.remoteFlags(&cobra.Command{
		Use:               verb + " SERVER...",
		Short:             short,
		Example:           "  holdfast " + verb + " files",
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: a.completeServers,
		RunE: func(cmd *cobra.Command, servers []string) error {
			gateway, err := a.connect()
			if err != nil {
				return err
			}
			for _, server := range servers {
				waiting := a.waitFor("waiting for " + server)
				outcome, err := act(cmd.Context(), gateway, server)
				waiting.stop()
				if err != nil {
					return err
				}
				fmt.Fprintf(a.stdout, "%s %s.\n", oneLine(server), outcome)
			}
			return nil
		},
	})
}

func (a *app) stopCommand() *cobra.Command {
	return a.remoteFlags(&cobra.Command{
		Use:   "stop",
		Short: "Stop the daemon and its servers",
		Long: `stop lets running calls finish, then stops the daemon and every server. A client
that is still open starts them again when it next needs them.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			gateway, err := a.running(cmd.Context())
			if err != nil {
				return err
			}
			if gateway == nil {
				fmt.Fprintln(a.stdout, "No daemon is running.")
				return nil
			}
			waiting := a.waitFor("waiting for running calls")
			err = gateway.Stop(cmd.Context())
			waiting.stop()
			if err == nil {
				fmt.Fprintln(a.stdout, "Stopped.")
			}
			return err
		},
	})
}
