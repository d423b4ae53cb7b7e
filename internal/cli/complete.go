package cli

import (
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/holdfast-mcp/holdfast/internal/config"
)

// completeServers offers the names of servers. It starts no daemon for that.
func (a *app) completeServers(cmd *cobra.Command, _ []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	var names []string
	if gateway, _ := a.running(cmd.Context()); gateway != nil {
		status, _ := gateway.Status(cmd.Context())
		names = status.Names()
	} else if c, err := config.Load(""); err == nil {
		names = slices.Sorted(maps.Keys(c.Servers))
	}
	return slices.DeleteFunc(names, func(name string) bool { return oneLine(name) != name }), cobra.ShellCompDirectiveNoFileComp
}

// completeServer is completeServers for the first argument only.
func (a *app) completeServer(cmd *cobra.Command, args []string, prefix string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveDefault
	}
	return a.completeServers(cmd, args, prefix)
}
