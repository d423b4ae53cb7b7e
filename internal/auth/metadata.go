package auth

import (
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/holdfast-mcp/holdfast/gateway"
	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// MetadataPath is where clients look for [Authenticator.ServeMetadata], with
// or without an endpoint's path after it.
const MetadataPath = "/.well-known/oauth-protected-resource"

// invalidToken is RFC 6750's code for a token that was sent and refused.
const invalidToken = "invalid_token"

// ServeMetadata tells clients where to log in (RFC 9728). It needs no token,
// and answers 404 unless OIDC is configured.
func (a *Authenticator) ServeMetadata(w http.ResponseWriter, r *http.Request) {
	p := a.policy.Load()
	if p.provider == nil {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Access-Control-Allow-Origin", "*")
	_, _ = w.Write(wire.Marshal(struct {
		Resource      string   `json:"resource"`
		Issuers       []string `json:"authorization_servers"`
		BearerMethods []string `json:"bearer_methods_supported"`
	}{p.resource(r).String(), []string{p.config.OIDC.Issuer}, []string{"header"}}))
}

func (p *policy) unauthorized(r *http.Request, code, message string) *gateway.Denial {
	challenge := `Bearer realm="holdfast"`
	if code != "" {
		challenge += ", error=" + strconv.Quote(code)
	}
	if p.provider != nil {
		resource := p.resource(r)
		metadata := url.URL{Scheme: resource.Scheme, Host: resource.Host, Path: MetadataPath + strings.TrimSuffix(resource.Path, "/")}
		challenge += ", resource_metadata=" + strconv.Quote(metadata.String())
	}
	return &gateway.Denial{Status: http.StatusUnauthorized, Challenge: challenge, Message: message}
}

// resource returns the URL for which clients should ask the provider for a
// token. That is the audience, except with providers whose audiences are not
// URLs; then it is the address by which the client came.
func (p *policy) resource(r *http.Request) *url.URL {
	if u, err := url.Parse(p.config.OIDC.Audience); err == nil && (u.Scheme == "https" || u.Scheme == "http") {
		return u
	}
	scheme := "http"
	if r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https" {
		scheme = "https"
	}
	return &url.URL{Scheme: scheme, Host: r.Host, Path: "/mcp"}
}
