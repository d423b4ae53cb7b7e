package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/holdfast-mcp/holdfast/internal/api"
	"github.com/holdfast-mcp/holdfast/internal/config"
	"github.com/holdfast-mcp/holdfast/internal/shim"
	"github.com/holdfast-mcp/holdfast/internal/statedir"
)

func (a *app) stdioCommand() *cobra.Command {
	var (
		name, dir, group string
		keep             []string
		remote           bool
	)
	command := &cobra.Command{
		Use:   "stdio [SERVER] | [--name NAME] -- COMMAND [ARG...]",
		Short: "Stand in for a stdio server",
		Long: `stdio is what an MCP client starts in place of a server. It connects the client to
the daemon, which it starts if none runs, and carries on if that daemon is killed
or upgraded. Servers get this process's folder and environment.`,
		Example: `  holdfast stdio          # every configured server, and this folder's if it is trusted
  holdfast stdio files    # one of them, with its tools' names untouched
  holdfast stdio --name memory -- npx -y @modelcontextprotocol/server-memory`,
		DisableFlagsInUseLine: true,
		ValidArgsFunction:     a.completeServer,
		RunE: func(cmd *cobra.Command, args []string) error {
			runtime.GOMAXPROCS(1) // a shim only passes lines on, and a second processor makes each hand-off wake a thread
			if dir != "" {
				if err := os.Chdir(dir); err != nil {
					return err
				}
			}
			attachment, err := here()
			if err != nil {
				return err
			}
			attachment.Group, attachment.Keep = group, keep
			switch dash := cmd.ArgsLenAtDash(); {
			case remote && name != "" && len(args) == 0:
				attachment.Name, attachment.Remote = name, true
			case dash == 0 && len(args) > 0:
				attachment.Name, attachment.Command = name, args
			case dash >= 0 || len(args) > 1 || name != "":
				return usageError("give a server's name, or its command after --")
			case len(args) == 1:
				attachment.Name = args[0]
			}
			return a.runShim(cmd.Context(), attachment)
		},
	}
	flags := command.Flags()
	flags.StringVar(&name, "name", "", "the wrapped server's `NAME`, for status and for its settings in the config")
	flags.StringArrayVar(&keep, "keep-env", nil, "pass on this `VARIABLE`, even if it looks like a window's or a conversation's")
	// These are for the entries that `holdfast acp` writes.
	flags.StringVar(&dir, "dir", "", "run in this `FOLDER`")
	flags.StringVar(&group, "group", "", "be recovered and released with the other shims of this `GROUP`")
	flags.BoolVar(&remote, "remote", false, "wrap the remote server in "+config.RemoteVariable)
	for _, hidden := range []string{"dir", "group", "remote"} {
		flags.Lookup(hidden).Hidden = true
	}
	return command
}

// here is an attachment with this process's folder and environment.
func here() (api.Attachment, error) {
	dir, err := os.Getwd()
	if err != nil {
		return api.Attachment{}, fmt.Errorf("the current folder: %w", err)
	}
	return api.Attachment{Dir: dir, Env: os.Environ()}, nil
}

func (a *app) runShim(ctx context.Context, attachment api.Attachment) error {
	debug.SetGCPercent(50) // there is a shim for each server in each window, and garbage is most of its memory
	dial := func(ctx context.Context, start bool) (io.ReadWriteCloser, error) {
		dir, err := statedir.Open() // each time, since someone may have removed it
		if err != nil {
			return nil, err
		}
		if start {
			return launching(dir).Stream(ctx, attachment)
		}
		return api.Local(dir.Dial).Stream(ctx, attachment)
	}
	if shim.Run(ctx, dial, a.stdin, a.stdout, a.stderr) != nil {
		return &exitError{code: exitFailure} // the shim has said why
	}
	return nil
}
