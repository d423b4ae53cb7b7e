package cli

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/holdfast-mcp/holdfast/internal/acp"
	"github.com/holdfast-mcp/holdfast/internal/api"
	"github.com/holdfast-mcp/holdfast/internal/statedir"
)

func (a *app) acpCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "acp -- AGENT [ARG...]",
		Short: "Stand between an editor and an ACP agent",
		Long: `acp is what an editor starts in place of an agent that speaks the Agent Client
Protocol. It puts the MCP servers of each session behind holdfast, brings back any
that have failed before each prompt, and tells the editor how they are.`,
		Example:               `  holdfast acp -- gemini --experimental-acp`,
		DisableFlagsInUseLine: true,
		Args: func(cmd *cobra.Command, args []string) error {
			if cmd.ArgsLenAtDash() != 0 || len(args) == 0 {
				return usageError("the agent's command goes after --, as in: holdfast acp -- AGENT")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, agent []string) error {
			if isTerminal(a.stdin) {
				return a.runAtTerminal(cmd.Context(), agent)
			}
			return a.runProxy(cmd.Context(), agent)
		},
	}
}

func (a *app) runProxy(ctx context.Context, agent []string) error {
	program, programErr := installedPath()
	dir, dirErr := statedir.Open()
	if err := errors.Join(programErr, dirErr); err != nil {
		return err
	}
	shim := acp.Shim{Program: program, Env: []acp.Variable{{Name: "HOLDFAST_STATE_DIR", Value: string(dir)}}}
	if folder := os.Getenv("XDG_CONFIG_HOME"); folder != "" {
		shim.Env = append(shim.Env, acp.Variable{Name: "XDG_CONFIG_HOME", Value: folder})
	}
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	return acp.Run(ctx, acp.Options{Agent: agent, Shim: shim, Daemon: api.Local(dir.Dial), Stdin: a.stdin, Stdout: a.stdout, Stderr: a.stderr})
}

// runAtTerminal steps aside. To log a user in, an editor runs its agent's command in a terminal.
func (a *app) runAtTerminal(ctx context.Context, agent []string) error {
	cmd := exec.CommandContext(ctx, agent[0], agent[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = a.stdin, a.stdout, a.stderr
	err := cmd.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() > 0 {
		return &exitError{code: exit.ExitCode()}
	}
	return err
}
