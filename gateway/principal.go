package gateway

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/holdfast-mcp/holdfast/internal/wire"
	"github.com/holdfast-mcp/holdfast/pool"
)

// Principal is who a caller is and what it may do. It must not change once an
// Authenticator has returned it; return the same one again, and its catalogue is reused.
type Principal struct {
	Name string
	// Allow and Deny are patterns over SERVER__NAME, in which * stands for any text. Deny wins.
	Allow, Deny []string
	// Admin may manage servers, see every call and decide any held one.
	Admin bool
	// Approves may decide its own held calls.
	Approves bool
}

// Local is the user who runs the gateway. Without an Authenticator, everyone is.
var Local = &Principal{Name: "local", Allow: []string{"*"}, Admin: true}

// An Authenticator says who sent a request, before any stream opens. method is
// the JSON-RPC method, once for each message of a batch, or "" where there is
// none, as for GET and DELETE. It must not keep body. To refuse, it returns a *Denial;
// any other error means that it cannot tell just now, and the caller gets 503.
type Authenticator interface {
	Authenticate(r *http.Request, method string, body []byte) (*Principal, error)
}

// AuthenticatorFunc makes a function an Authenticator.
type AuthenticatorFunc func(r *http.Request, method string, body []byte) (*Principal, error)

// Authenticate calls f.
func (f AuthenticatorFunc) Authenticate(r *http.Request, method string, body []byte) (*Principal, error) {
	return f(r, method, body)
}

// Denial is an Authenticator's refusal.
type Denial struct { //nolint:errname // it is a verdict first, and an error only to be returned as one
	Status    int    // 401 or 403
	Challenge string // the WWW-Authenticate header, if any
	Message   string // shown to the caller
}

func (d *Denial) Error() string { return d.Message }

type principalKey struct{}

// WithPrincipal returns a context in which PrincipalOf finds p. A request with
// such a context skips the Authenticator and the Host check: its listener has vouched for it.
func WithPrincipal(ctx context.Context, p *Principal) context.Context {
	return context.WithValue(ctx, principalKey{}, p)
}

// PrincipalOf returns the caller behind a protected handler or an in-process tool, or nil.
func PrincipalOf(ctx context.Context) *Principal {
	p, _ := ctx.Value(principalKey{}).(*Principal)
	return p
}

// MayUse reports whether the principal may see and call a server's tool.
func (p *Principal) MayUse(server, tool string) bool {
	name := server + separator + tool
	allows := func(pattern string) bool { return wire.Match([]string{pattern}, name) && concerns(pattern, server) }
	return slices.ContainsFunc(p.Allow, allows) && !wire.Match(p.Deny, name)
}

// MayReach reports whether the principal could use any tool that a server might have.
// If not, the server is hidden from it, and is never started for it.
func (p *Principal) MayReach(server string) bool {
	allows := func(pattern string) bool { return concerns(pattern, server) }
	return slices.ContainsFunc(p.Allow, allows) && !wire.Match(p.Deny, server+separator+anyTool)
}

// mayRead reports whether the principal gets what a server has besides tools: it must be allowed all of those, or one.
func (p *Principal) mayRead(server string, catalog *pool.Catalog) bool {
	return p.MayUse(server, anyTool) || slices.ContainsFunc(catalog.Tools, func(tool pool.Item) bool { return p.MayUse(server, tool.Name) })
}

// concerns reports whether a pattern is about a server. "files__*" is not about one named "files__private".
func concerns(pattern, server string) bool {
	if servers, _, named := strings.Cut(pattern, separator); named {
		return strings.HasPrefix(pattern, server+separator) || wire.Match([]string{servers}, server)
	}
	head, _, starred := strings.Cut(pattern, "*")
	return starred && strings.HasPrefix(server+separator, head)
}

// anyTool is a name that only a pattern for every tool matches.
const anyTool = "\x00"

// separator stands between a server's name and its tool's.
const separator = "__"

func (p *Principal) sameRights(other *Principal) bool {
	return p.Name == other.Name && slices.Equal(p.Allow, other.Allow) && slices.Equal(p.Deny, other.Deny)
}
