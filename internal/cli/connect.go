package cli

import (
	"cmp"
	"context"
	"net"
	"os"

	"github.com/spf13/cobra"

	"github.com/holdfast-mcp/holdfast/internal/api"
	"github.com/holdfast-mcp/holdfast/internal/daemon"
	"github.com/holdfast-mcp/holdfast/internal/statedir"
)

// remoteFlags lets a command work on a gateway elsewhere.
func (a *app) remoteFlags(command *cobra.Command) *cobra.Command {
	flags := command.PersistentFlags()
	flags.StringVar(&a.url, "url", "", "use the gateway at this `URL` (or set HOLDFAST_URL)")
	flags.StringVar(&a.token, "token", "", "the `TOKEN` for --url (or set HOLDFAST_TOKEN, which other users cannot see)")
	return command
}

// readRemoteEnv fills in the flags of remoteFlags, for a command that has them: the others
// edit this machine's files, and must tell this machine's daemon.
func (a *app) readRemoteEnv(command *cobra.Command) {
	if command.Flags().Lookup("url") != nil {
		a.url, a.token = cmp.Or(a.url, os.Getenv("HOLDFAST_URL")), cmp.Or(a.token, os.Getenv("HOLDFAST_TOKEN"))
	}
}

// connect returns a client of the gateway at --url, or else of the daemon, which
// the first request starts if none runs.
func (a *app) connect() (*api.Client, error) {
	if a.url != "" {
		return api.Remote(a.url, a.token)
	}
	dir, err := statedir.Open()
	if err != nil {
		return nil, err
	}
	return launching(dir), nil
}

func launching(dir statedir.Dir) *api.Client {
	return api.Local(func(ctx context.Context) (net.Conn, error) { return daemon.Connect(ctx, dir) })
}

// running is like connect, but starts no daemon. It returns nil if none runs.
func (a *app) running(ctx context.Context) (*api.Client, error) {
	if a.url != "" {
		return a.connect()
	}
	dir, err := statedir.Open()
	if err != nil {
		return nil, err
	}
	if conn, err := dir.Dial(ctx); err == nil {
		return api.Local(dir.Dial), conn.Close()
	}
	return nil, nil
}
