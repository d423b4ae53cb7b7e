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
	flags.StringVar(&a.url, "url", os.Getenv("HOLDFAST_URL"), "use the gateway at this `URL` (or set HOLDFAST_URL)")
	flags.StringVar(&a.token, "token", "", "the `TOKEN` for --url (or set HOLDFAST_TOKEN, which other users cannot see)")
	return command
}

// bearer is the token for a gateway elsewhere. As a flag's default it would show in the help.
func (a *app) bearer() string {
	return cmp.Or(a.token, os.Getenv("HOLDFAST_TOKEN"))
}

// connect returns a client of the gateway at --url, or else of the daemon, which
// the first request starts if none runs.
func (a *app) connect() (*api.Client, error) {
	if a.url != "" {
		return api.Remote(a.url, a.bearer())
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
