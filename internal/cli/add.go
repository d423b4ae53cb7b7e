package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/holdfast-mcp/holdfast/internal/config"
)

func configFlag(command *cobra.Command, path *string) {
	command.Flags().StringVar(path, "config", "", "edit this `FILE` in place of holdfast's own")
}

func (a *app) addCommand() *cobra.Command {
	var (
		path         string
		entry        config.Entry
		env, headers []string
	)
	command := &cobra.Command{
		Use:   "add NAME (URL | -- COMMAND [ARG...])",
		Short: "Add a server to the config",
		Long: `add writes a server into the config file, and leaves the rest of it as it is.
To keep a secret out of the file, give it as '${VARIABLE}'.`,
		Example: `  holdfast add files --approve 'write_*' -- npx -y @modelcontextprotocol/server-filesystem .
  holdfast add tracker https://tracker.example/mcp --header 'Authorization: Bearer ${TRACKER_TOKEN}'`,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			switch dash := cmd.ArgsLenAtDash(); {
			case dash >= 0 && len(headers) > 0:
				return usageError("--header is for a URL; a command takes --env")
			case dash < 0 && (len(env) > 0 || entry.Cwd != ""):
				return usageError("--env and --cwd are for a command after --; a URL takes --header")
			case dash == 1 && len(args) > 1:
				entry.Command, entry.Args = args[1], args[2:]
			case dash < 0 && len(args) == 2 && strings.Contains(args[1], "://"):
				entry.URL = args[1]
			default:
				return usageError("give a name, and then a URL, or a command after --")
			}
			if entry.Env, err = pairs(env, "=", "--env takes NAME=VALUE"); err != nil {
				return err
			}
			if entry.Headers, err = pairs(headers, ":", "--header takes 'Name: value'"); err != nil {
				return err
			}
			if err := config.AddServer(path, args[0], entry); err != nil {
				return err
			}
			fmt.Fprintf(a.stdout, "Added %s. See its tools with: holdfast tools %[1]s\n", oneLine(args[0]))
			return a.applyEdit(cmd.Context(), path)
		},
	}
	flags := command.Flags()
	flags.StringArrayVarP(&env, "env", "e", nil, "set a variable, as `NAME=VALUE`")
	flags.StringArrayVar(&headers, "header", nil, "send a header, as `'Name: value'`")
	flags.StringVar(&entry.Cwd, "cwd", "", "run the server in this `FOLDER`")
	flags.StringVar(&entry.Share, "share", "", "`WHO` shares a connection: workspace, session or all")
	flags.StringSliceVar(&entry.Idempotent.Tools, "idempotent", nil, "these `TOOLS` may run again after a lost answer")
	flags.StringSliceVar(&entry.Approve, "approve", nil, "hold calls to these `TOOLS` until a person decides")
	configFlag(command, &path)
	return command
}

// pairs splits each item into a name and a value. The complaint names no item, which may hold a secret.
func pairs(items []string, separator, complaint string) (map[string]string, error) {
	if len(items) == 0 {
		return nil, nil
	}
	split := map[string]string{}
	for _, item := range items {
		name, value, ok := strings.Cut(item, separator)
		if !ok || name == "" {
			return nil, usageError("%s", complaint)
		}
		if separator == ":" {
			value = strings.TrimSpace(value)
		}
		split[name] = value
	}
	return split, nil
}

func (a *app) removeCommand() *cobra.Command {
	var path string
	command := &cobra.Command{
		Use:               "remove SERVER",
		Short:             "Remove a server from the config",
		Example:           "  holdfast remove files",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: a.completeServer,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := config.RemoveServer(path, args[0]); err != nil {
				return err
			}
			fmt.Fprintf(a.stdout, "Removed %s.\n", oneLine(args[0]))
			return a.applyEdit(cmd.Context(), path)
		},
	}
	configFlag(command, &path)
	return command
}

// applyEdit makes an edit of the file at path count before the next command runs.
// The daemon would find it by itself, a moment later.
func (a *app) applyEdit(ctx context.Context, path string) error {
	gateway, err := a.running(ctx)
	if gateway == nil {
		return err
	}
	status, err := gateway.Status(ctx)
	if err != nil {
		return err
	}
	if own, _ := config.DefaultPath(); path == "" && status.Gateway.Config != own {
		fmt.Fprintf(a.stderr, "The running gateway reads another file. To edit that one, add: --config %s\n", oneLine(status.Gateway.Config))
		return nil
	}
	return gateway.Reload(ctx)
}
