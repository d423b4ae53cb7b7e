package api

import (
	"context"
	"encoding/json/v2"
	"errors"
	"io"
	"net/http"
	"slices"

	"github.com/holdfast-mcp/holdfast/internal/logins"
	"github.com/holdfast-mcp/holdfast/oauth"
	"github.com/holdfast-mcp/holdfast/pool"
)

const maxLoginBytes = 64 << 10

// A loginStep carries the one URL that each step of a login needs or gives.
type loginStep struct {
	URL string `json:"url"`
}

// BeginLogin starts the caller's login to a remote server, and returns the URL
// for a person to open. Its redirect_uri is redirectURL, unless the server's
// settings name another.
func (c *Client) BeginLogin(ctx context.Context, server, redirectURL string) (authURL string, err error) {
	step, err := c.fetch[loginStep](ctx, http.MethodPost, serverPath(server, "login"), loginStep{redirectURL})
	return step.URL, err
}

func (h *handler) beginLogin(r *http.Request) (any, error) {
	login, err := h.login(r)
	if err != nil {
		return nil, err
	}
	redirectURL, err := readLoginStep(r)
	if err != nil {
		return nil, err
	}
	authURL, err := login.Begin(r.Context(), login.RedirectURL(redirectURL))
	return loginStep{authURL}, loginRefusal(err)
}

// FinishLogin completes a login, given the URL to which the browser was sent.
func (c *Client) FinishLogin(ctx context.Context, server, callbackURL string) error {
	_, err := c.fetch[struct{}](ctx, http.MethodPost, serverPath(server, "login/finish"), loginStep{callbackURL})
	return err
}

func (h *handler) finishLogin(r *http.Request) (any, error) {
	login, err := h.login(r)
	if err != nil {
		return nil, err
	}
	callbackURL, err := readLoginStep(r)
	if err != nil {
		return nil, err
	}
	// The code works once, so its tokens must be stored even if the caller leaves.
	if err := login.Finish(context.WithoutCancel(r.Context()), callbackURL); err != nil {
		return nil, loginRefusal(err)
	}
	h.daemon.LoginChanged(logins.Change{Principal: login.Principal, Server: login.Server.Name, LoggedIn: true})
	return done, nil
}

// Logout forgets the caller's login to a remote server.
func (c *Client) Logout(ctx context.Context, server string) error {
	return c.post(ctx, serverPath(server, "logout"))
}

func (h *handler) logout(r *http.Request) (any, error) {
	login, err := h.login(r)
	if err != nil {
		return nil, err
	}
	if err := login.Logout(r.Context()); err != nil {
		return nil, err
	}
	h.daemon.LoginChanged(logins.Change{Principal: login.Principal, Server: login.Server.Name})
	return done, nil
}

// login returns the caller's login to the server in the request's path.
func (h *handler) login(r *http.Request) (*logins.Login, error) {
	name, who := r.PathValue("name"), caller(r)
	server := h.loginServer(who.Name, name, who.Admin)
	if server == nil || !who.MayReach(name) && !who.Admin {
		return nil, NoServer(name)
	}
	principal := who.Name
	if server.Share == pool.ShareAll {
		if !who.Admin {
			return nil, errorf(http.StatusForbidden, `every principal shares this server's login, so only one with "admin": true may change it`)
		}
		principal = ""
	}
	login, err := h.daemon.Logins().Open(principal, *server)
	if err != nil {
		return nil, errorf(http.StatusConflict, "%v", err)
	}
	return login, nil
}

// loginServer picks among the servers of one name, which a client's environment
// or a folder's own config can make differ. One that is waiting for a login
// comes first, then the configured one, then the one last used.
func (h *handler) loginServer(principal, name string, admin bool) *pool.Server {
	configured := h.gateway.Root().Server(name)
	used := h.daemon.Logins().Latest(principal, name)
	if used == nil && admin {
		used = h.daemon.Logins().Latest("", name)
	}
	if used == nil {
		return configured
	}
	waiting := slices.ContainsFunc(h.gateway.Pool().Status(), func(s pool.Status) bool {
		return s.Name == name && s.Principal == used.Principal && s.State == pool.StateNeedsLogin
	})
	if waiting || configured == nil || configured.Broken != nil {
		return &used.Server
	}
	return configured
}

func readLoginStep(r *http.Request) (url string, err error) {
	var step loginStep
	if json.UnmarshalRead(io.LimitReader(r.Body, maxLoginBytes), &step) != nil {
		return "", errorf(http.StatusBadRequest, `the body must be like {"url": "..."}, in at most 64 KiB`)
	}
	return step.URL, nil
}

// loginRefusal keeps 503 for the failures that trying again may mend.
func loginRefusal(err error) error {
	if failure, ok := errors.AsType[*oauth.Error](err); ok && !errors.Is(failure, oauth.ErrUnavailable) {
		return errorf(http.StatusConflict, "%v", err)
	}
	return err
}
