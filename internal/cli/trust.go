package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/holdfast-mcp/holdfast/internal/config"
	"github.com/holdfast-mcp/holdfast/internal/daemon"
	"github.com/holdfast-mcp/holdfast/internal/statedir"
	"github.com/holdfast-mcp/holdfast/internal/wire"
)

func (a *app) trustCommand() *cobra.Command {
	var revoke, yes bool
	command := &cobra.Command{
		Use:   "trust [FOLDER]",
		Short: "Let a folder's own .mcp.json start servers",
		Long: `trust shows the servers in a folder's .mcp.json, and lets a bare "holdfast stdio"
in that folder start them. Any later change to the file needs trusting again.`,
		Example: `  holdfast trust
  holdfast trust --revoke    # also stops its servers`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			dir, err := statedir.Open()
			if err != nil {
				return err
			}
			trust, folder := daemon.Trust(dir), "."
			if len(args) > 0 {
				folder = args[0]
			}
			outcome := "Trusted."
			if revoke {
				outcome, err = "No longer trusted.", trust.Revoke(folder)
			} else {
				err = a.grant(trust, folder, yes)
			}
			if err != nil {
				return err
			}
			gateway, err := a.running(cmd.Context())
			if gateway != nil {
				err = gateway.ReloadTrust(cmd.Context())
			}
			if err == nil {
				fmt.Fprintln(a.stdout, outcome)
			}
			return err
		},
	}
	command.Flags().BoolVar(&revoke, "revoke", false, "end the trust")
	yesFlag(command, &yes)
	return command
}

func (a *app) grant(trust config.Trust, folder string, yes bool) error {
	workspace, err := config.LoadWorkspace(folder)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("there is nothing to trust: %w", err)
	}
	if err != nil {
		return err
	}
	servers := workspace.Config.Servers
	fmt.Fprintf(a.stdout, "%s has %s:\n\n", oneLine(workspace.Path), count(len(servers), "server"))
	for _, name := range slices.Sorted(maps.Keys(servers)) {
		fmt.Fprintf(a.stdout, "  %s\n", a.paint(bold, oneLine(name)))
		for _, line := range describeEntry(servers[name]) {
			fmt.Fprintf(a.stdout, "    %s\n", oneLine(line))
		}
	}
	fmt.Fprintln(a.stdout)
	if err := a.confirm("They will run as you, and can read your environment. Trust them?", yes); err != nil {
		return err
	}
	return trust.Grant(workspace)
}

// describeEntry shows all that decides what runs, as it is written. A variable can
// run code as well as a command can, and a header can carry a secret away.
func describeEntry(e config.Entry) (lines []string) {
	add := func(label, text string) {
		if text != "" {
			lines = append(lines, fmt.Sprintf("%-8s %s", label, text))
		}
	}
	words := append([]string{e.Command}, e.Args...)
	for i, word := range words {
		if strings.ContainsAny(word, " \t\n\"") || word == "" && i > 0 {
			words[i] = strconv.Quote(word)
		}
	}
	add("runs", strings.Join(words, " "))
	add("in", e.Cwd)
	add("envFile", e.EnvFile)
	for _, name := range slices.Sorted(maps.Keys(e.Env)) {
		add("env", name+"="+e.Env[name])
	}
	add("calls", e.URL)
	for _, name := range slices.Sorted(maps.Keys(e.Headers)) {
		add("header", name+": "+e.Headers[name])
	}
	if e.OAuth != nil {
		add("oauth", string(wire.Marshal(e.OAuth)))
	}
	return lines
}
