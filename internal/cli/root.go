package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// Run runs the command that args name, and returns its exit code.
func Run(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	a := newApp(stdin, stdout, stderr)
	root := a.rootCommand()
	root.SetArgs(args)
	// Whatever fails before a command begins is a mistake on the command line.
	begun := false
	root.PersistentPreRun = func(command *cobra.Command, _ []string) {
		begun = true
		a.readRemoteEnv(command)
	}

	command, err := root.ExecuteC()
	if err == nil {
		return 0
	}
	code := exitCode(err)
	if !begun {
		code = exitUsage
	}
	if text := err.Error(); text != "" && !errors.Is(err, context.Canceled) {
		fmt.Fprintln(stderr, "holdfast:", wire.Printable(text))
	}
	if code == exitUsage {
		fmt.Fprintf(stderr, "Run \"%s --help\" for usage.\n", command.CommandPath())
	}
	return code
}

func (a *app) rootCommand() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:   "holdfast",
		Short: "Keep MCP servers working",
		Long: `holdfast stands between MCP clients and servers. It shares and restarts servers,
keeps clients connected through every failure, and never repeats a call that may
have run.`,
		Example: `  holdfast import     # put the servers of your installed clients behind holdfast
  holdfast serve -- npx -y @modelcontextprotocol/server-everything`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)

	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, command := range commands {
			command.GroupID = title
			root.AddCommand(command)
		}
	}
	group("Run", a.serveCommand(), a.stdioCommand(), a.acpCommand(), a.stopCommand())
	group("Look", a.statusCommand(), a.logsCommand(), a.doctorCommand(), a.uiCommand())
	group("Use", a.toolsCommand(), a.callCommand(), a.tasksCommand(), a.approvalsCommand(), a.approveCommand(), a.rejectCommand())
	group("Manage", a.importCommand(), a.addCommand(), a.removeCommand(), a.enableCommand(), a.disableCommand(), a.restartCommand(),
		a.trustCommand(), a.loginCommand(), a.logoutCommand(), a.tokenCommand())
	root.AddCommand(a.versionCommand(), a.daemonCommand(), a.orphanCommand())
	return root
}
