package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/spf13/cobra"

	"github.com/holdfast-mcp/holdfast/internal/api"
	"github.com/holdfast-mcp/holdfast/internal/wire"
	"github.com/holdfast-mcp/holdfast/pool"
)

func (a *app) toolsCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "tools [SERVER]",
		Short: "List tools",
		Example: `  holdfast tools
  holdfast tools files --json    # with their schemas`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.completeServer,
		RunE: func(cmd *cobra.Command, servers []string) error {
			gateway, err := a.connect()
			if err != nil {
				return err
			}
			if len(servers) == 0 {
				if servers, err = a.usableServers(cmd.Context(), gateway); err != nil {
					return err
				}
			}
			// One server's failure hides no other's tools.
			tools, err := a.listTools(cmd.Context(), gateway, servers)
			if asJSON {
				return errors.Join(err, a.printJSON(map[string]any{"tools": tools}))
			}
			if len(tools) > 0 || err == nil {
				a.printTools(tools)
			}
			return err
		},
	}
	jsonFlag(command, &asJSON)
	return a.remoteFlags(command)
}

func (a *app) usableServers(ctx context.Context, gateway *api.Client) ([]string, error) {
	if a.url == "" {
		// This folder's own servers are in the status only while something here is attached.
		conn, err := a.dialServer(ctx, gateway, "")
		if err != nil {
			return nil, err
		}
		defer conn.Close()
	}
	status, err := gateway.Status(ctx)
	status.Servers = slices.DeleteFunc(status.Servers, func(s api.Server) bool {
		return s.State == pool.StateDisabled || s.State == pool.StateUntrusted
	})
	return status.Names(), err
}

// listTools returns each tool's definition, with a "server" member added.
func (a *app) listTools(ctx context.Context, gateway *api.Client, servers []string) ([]wire.Object, error) {
	waiting := a.waitFor("waiting for " + count(len(servers), "server") + " to start")
	defer waiting.stop()
	lists, failures := make([][]wire.Object, len(servers)), make([]error, len(servers))
	var listing sync.WaitGroup
	for i, server := range servers {
		listing.Go(func() {
			if lists[i], failures[i] = a.toolsOf(ctx, gateway, server); failures[i] != nil && len(servers) > 1 {
				failures[i] = fmt.Errorf("%s: %w", server, failures[i])
			}
		})
	}
	listing.Wait()
	return slices.Concat(lists...), errors.Join(failures...)
}

func (a *app) toolsOf(ctx context.Context, gateway *api.Client, server string) ([]wire.Object, error) {
	conn, err := a.dialServer(ctx, gateway, server)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	tools, err := toolsOn(ctx, conn)
	for i, definition := range tools {
		tools[i] = definition.With("server", wire.Quote(server))
	}
	return tools, err
}

func (a *app) printTools(tools []wire.Object) {
	if len(tools) == 0 {
		fmt.Fprintln(a.stdout, "No tools.")
		return
	}
	t := a.table("SERVER", "TOOL", "DESCRIPTION")
	for _, tool := range tools {
		t.row(tool.Text("server"), excerpt(tool.Text("name"), 128), excerpt(tool.Text("description"), 72)).paint(1, bold)
	}
	t.print()
}
