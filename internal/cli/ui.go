package cli

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/holdfast-mcp/holdfast/internal/api"
	"github.com/holdfast-mcp/holdfast/internal/dashboard"
)

func (a *app) uiCommand() *cobra.Command {
	var (
		port      uint16
		noBrowser bool
	)
	command := &cobra.Command{
		Use:   "ui",
		Short: "Open the dashboard",
		Long: `ui shows servers, calls, tasks and approvals in a browser, for as long as it runs.
Its link works once, on this machine. With --url, the page acts as the token's
principal, and the token stays with this command.`,
		Example: `  holdfast ui
  holdfast ui --port 7412 --no-browser    # for ssh -L 7412:127.0.0.1:7412`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			gateway, err := a.reach(cmd.Context())
			if err != nil {
				return err
			}
			listener, err := new(net.ListenConfig).Listen(cmd.Context(), "tcp", "127.0.0.1:"+strconv.Itoa(int(port)))
			if err != nil {
				return fmt.Errorf("%w; choose another port with --port", err)
			}
			portal := dashboard.NewPortal(listener.Addr().String(), gateway.Proxy())
			fmt.Fprintln(a.stdout, portal.Link())
			fmt.Fprintln(a.stderr, "That link opens the dashboard, once. Press Ctrl-C to close it.")
			if !noBrowser {
				a.openBrowser(portal.Link())
			}
			return (&http.Server{Handler: portal, ReadHeaderTimeout: 10 * time.Second}).Serve(listener)
		},
	}
	command.Flags().Uint16Var(&port, "port", 0, "listen on this `PORT` of 127.0.0.1, in place of any free one")
	command.Flags().BoolVar(&noBrowser, "no-browser", false, "only print the link")
	return a.remoteFlags(command)
}

// reach returns a client of a gateway that has just answered. It starts the daemon if none runs,
// but the client never does: a page that was left open must not undo `holdfast stop`.
func (a *app) reach(ctx context.Context) (*api.Client, error) {
	gateway, err := a.connect()
	if err == nil {
		_, err = gateway.Status(ctx)
	}
	if err != nil {
		return nil, err
	}
	if gateway, err = a.running(ctx); gateway == nil && err == nil {
		err = errGatewayStopped
	}
	return gateway, err
}
