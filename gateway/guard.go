package gateway

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// A Screener is an Authenticator that can refuse a request by its headers
// alone. That spares the gateway from reading a stranger's large body.
type Screener interface {
	Screen(r *http.Request) error
}

// Protect gives a handler the checks that /mcp has: Host, Origin and the
// Authenticator. The handler finds its caller with PrincipalOf.
func (g *Gateway) Protect(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := g.CheckOrigin(r); err != nil {
			turnAway(w, nil, err)
			return
		}
		principal, err := g.authenticate(r, "", nil)
		if err != nil {
			turnAway(w, nil, err)
			return
		}
		next.ServeHTTP(w, r.WithContext(WithPrincipal(r.Context(), principal)))
	})
}

// CheckOrigin refuses a request that another site's page may have made, directly or by DNS rebinding.
func (g *Gateway) CheckOrigin(r *http.Request) error {
	hosts := g.config.Load().Hosts
	if !g.knownHost(r, hosts) && PrincipalOf(r.Context()) == nil {
		return refuse(http.StatusForbidden, wire.CodeRefused, `Forbidden: the Host %.100q is not this gateway's; if it is, add it to "hosts" in the config`, r.Host)
	}
	for _, origin := range r.Header["Origin"] {
		page, err := url.Parse(origin)
		if err != nil || !strings.EqualFold(page.Host, r.Host) && !listed(hosts, page.Hostname()) {
			return refuse(http.StatusForbidden, wire.CodeRefused, "Forbidden: requests from the Origin %.100q are not accepted", origin)
		}
	}
	return nil
}

// knownHost reports whether the Host header is one that a stranger's DNS cannot have pointed here.
func (g *Gateway) knownHost(r *http.Request, hosts []string) bool {
	name := (&url.URL{Host: r.Host}).Hostname()
	if _, err := netip.ParseAddr(name); err == nil || strings.EqualFold(name, "localhost") || listed(hosts, name) {
		return true
	}
	// A browser checks a name against the certificate, and has no token for a rebound page to send.
	// Loopback is stricter, since no other name has any business there.
	local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	public := local != nil && !local.IP.IsLoopback()
	tokenChecked := g.options.Authenticator != nil && r.Header["Authorization"] != nil
	return local == nil || public && len(hosts) == 0 && (r.TLS != nil || tokenChecked)
}

func listed(hosts []string, name string) bool {
	return slices.ContainsFunc(hosts, func(host string) bool { return strings.EqualFold(host, name) })
}

func (g *Gateway) authenticate(r *http.Request, method string, body []byte) (*Principal, error) {
	if vouched := PrincipalOf(r.Context()); vouched != nil {
		return vouched, nil
	}
	if g.options.Authenticator == nil {
		return Local, nil
	}
	principal, err := g.options.Authenticator.Authenticate(r, method, body)
	if _, denied := errors.AsType[*Denial](err); denied || principal != nil && err == nil {
		return principal, err
	}
	g.log.Warn("the authenticator failed", "error", err)
	return nil, errors.New("the caller could not be authenticated")
}

func (g *Gateway) screen(r *http.Request) error {
	if screener, ok := g.options.Authenticator.(Screener); ok && PrincipalOf(r.Context()) == nil {
		return screener.Screen(r)
	}
	return nil
}

// whileWelcome returns the context of a stream that has no end of its own. It
// ends at shutdown, and soon after the caller's token has expired or been revoked.
func (x *exchange) whileWelcome(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(parent)
	stop := context.AfterFunc(x.g.stopping, cancel)
	if x.http != nil && x.g.options.Authenticator != nil {
		var check func()
		check = func() {
			if ctx.Err() != nil {
				return
			}
			principal, err := x.g.authenticate(x.http, x.request.Method, x.body)
			if _, denied := errors.AsType[*Denial](err); denied || err == nil && !principal.sameRights(x.principal) {
				cancel()
			}
			time.AfterFunc(heartbeat, check)
		}
		time.AfterFunc(heartbeat, check)
	}
	return ctx, func() {
		stop()
		cancel()
	}
}
