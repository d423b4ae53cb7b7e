package cli

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"github.com/holdfast-mcp/holdfast/internal/api"
	"github.com/holdfast-mcp/holdfast/oauth"
)

func (a *app) loginCommand() *cobra.Command {
	var noBrowser bool
	command := &cobra.Command{
		Use:   "login SERVER",
		Short: "Log in to a remote server",
		Long: `login sends you to the server's login page, and keeps the tokens for every client
that you use through holdfast. With the browser on another machine, it ends on a
page that cannot load: paste that page's address here.`,
		Example:           "  holdfast login tracker",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: a.completeServers,
		RunE: func(cmd *cobra.Command, args []string) error {
			gateway, err := a.connect()
			if err != nil {
				return err
			}
			return a.login(cmd.Context(), gateway, args[0], !noBrowser)
		},
	}
	command.Flags().BoolVar(&noBrowser, "no-browser", false, "only print the address to open")
	return a.remoteFlags(command)
}

func (a *app) logoutCommand() *cobra.Command {
	command := a.serverCommand("logout", "Forget the login to a remote server",
		func(ctx context.Context, gateway *api.Client, server string) (string, error) {
			return "is logged out", gateway.Logout(ctx, server)
		})
	command.Example = "  holdfast logout tracker"
	return command
}

func (a *app) login(ctx context.Context, gateway *api.Client, server string, browse bool) error {
	authURL, callback, err := beginLogin(ctx, gateway, server)
	if err != nil {
		return err
	}
	defer callback.Close()
	fmt.Fprintf(a.stderr, "To log in to %s, open:\n\n  %s\n\n", oneLine(server), oneLine(authURL))
	if browse {
		a.openBrowser(authURL)
	}
	callbackURL, err := a.awaitBrowser(ctx, callback, authURL)
	if err != nil {
		return err
	}
	if err := gateway.FinishLogin(ctx, server, callbackURL); err != nil {
		return err
	}
	fmt.Fprintf(a.stdout, "Logged in to %s.\n", oneLine(server))
	return nil
}

// beginLogin returns the URL to open, and the open port to which that leads back.
func beginLogin(ctx context.Context, gateway *api.Client, server string) (string, *oauth.Callback, error) {
	offered, err := oauth.Listen("http://127.0.0.1:0/callback")
	if err != nil {
		return "", nil, err
	}
	authURL, err := gateway.BeginLogin(ctx, server, offered.URL)
	redirectURL := queryOf(authURL).Get("redirect_uri")
	if err == nil && redirectURL == offered.URL {
		return authURL, offered, nil
	}
	_ = offered.Close()
	if err != nil {
		return "", nil, err
	}
	registered, err := oauth.Listen(redirectURL)
	if err != nil {
		return "", nil, fmt.Errorf(`%w; that is the server's "callbackPort", so stop whatever holds it`, err)
	}
	return authURL, registered, nil
}

// awaitBrowser returns the URL at which the browser ends, whether it comes to
// this machine or a person pastes it.
func (a *app) awaitBrowser(ctx context.Context, callback *oauth.Callback, authURL string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, oauth.LoginTimeout)
	defer cancel()
	fmt.Fprintln(a.stderr, "Waiting for the browser. If it is on another machine, paste the address at which it ends.")
	pasted := make(chan string, 1)
	go func() { // a read of stdin cannot be interrupted, so this may end only with the process
		if address, ok := a.readCallbackURL(); ok {
			pasted <- address
			cancel()
		}
	}()
	address, err := callback.Wait(ctx, authURL)
	switch {
	case err == nil:
		return address, nil
	case len(pasted) > 0:
		return <-pasted, nil
	case errors.Is(err, context.DeadlineExceeded):
		return "", errors.New("nobody logged in within 15 minutes; run the command again")
	}
	return "", err
}

// readCallbackURL reads lines until one could be the end of a login, or stdin ends.
func (a *app) readCallbackURL() (string, bool) {
	for {
		line, err := a.ask("")
		if err != nil {
			return "", false
		}
		line = strings.Trim(line, `"'`)
		if query := queryOf(line); query.Has("code") || query.Has("error") {
			return line, true
		}
		fmt.Fprintln(a.stderr, `That is not it: the address is the whole of the last one, and has "code=" in it.`)
	}
}

func queryOf(address string) url.Values {
	u, err := url.Parse(address)
	if err != nil {
		return nil
	}
	return u.Query()
}
