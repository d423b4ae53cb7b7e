package oauth

import (
	"context"
	"net/url"
	"slices"
	"strings"
)

// An authority is where and for what a server's tokens are issued.
type authority struct {
	resource resourceMetadata
	issuer   issuerMetadata
}

// resourceMetadata is RFC 9728's document.
type resourceMetadata struct {
	URL     string   `json:"resource"`
	Issuers []string `json:"authorization_servers"`
	Scopes  []string `json:"scopes_supported"`
}

// issuerMetadata is RFC 8414's document, or OpenID Connect's.
type issuerMetadata struct {
	URL              string   `json:"issuer"`
	AuthorizationURL string   `json:"authorization_endpoint"`
	TokenURL         string   `json:"token_endpoint"`
	RegistrationURL  string   `json:"registration_endpoint"`
	RevocationURL    string   `json:"revocation_endpoint"`
	Scopes           []string `json:"scopes_supported"`
	AuthMethods      []string `json:"token_endpoint_auth_methods_supported"`
	ChallengeMethods []string `json:"code_challenge_methods_supported"`
	NamesItself      bool     `json:"authorization_response_iss_parameter_supported"`
	ReadsDocuments   bool     `json:"client_id_metadata_document_supported"`
}

// discover finds the server's authority. Of several issuers it takes the
// preferred one, else the first.
func (w web) discover(ctx context.Context, metadataURL, preferred string) (authority, error) {
	resource, err := w.resourceMetadata(ctx, metadataURL)
	if err != nil {
		return authority{}, err
	}
	chosen := slices.IndexFunc(resource.Issuers, func(issuer string) bool { return sameIssuer(issuer, preferred) })
	issuer, err := w.issuerMetadata(ctx, resource.Issuers[max(chosen, 0)])
	return authority{resource, issuer}, err
}

func (w web) resourceMetadata(ctx context.Context, metadataURL string) (resourceMetadata, error) {
	const wellKnown = "/.well-known/oauth-protected-resource"
	origin, path := split(w.server)
	addresses := slices.Compact([]string{origin + wellKnown + path, origin + wellKnown})
	if metadataURL != "" {
		addresses = []string{metadataURL}
	}
	var m resourceMetadata
	found, err := w.get(ctx, stepResource, addresses, &m)
	switch {
	case err != nil:
		return m, err
	case !found:
		// Under revision 2025-03-26, a server is its own issuer.
		return resourceMetadata{URL: origin + path, Issuers: []string{origin}}, nil
	case len(m.Issuers) == 0:
		return m, stepResource.fail(ErrMalformed, "it names no authorization server")
	case !covers(m.URL, w.server):
		// Else a server could collect tokens that are good at another.
		return m, stepResource.fail(ErrUnsafe, "it describes another resource than this server")
	}
	return m, nil
}

func (w web) issuerMetadata(ctx context.Context, issuer string) (issuerMetadata, error) {
	const oauth, openID = "/.well-known/oauth-authorization-server", "/.well-known/openid-configuration"
	var m issuerMetadata
	u, err := w.check(stepIssuer, issuer)
	if err != nil {
		return m, err
	}
	origin, path := split(u)
	found, err := w.get(ctx, stepIssuer, slices.Compact([]string{origin + oauth + path, origin + openID + path, origin + path + openID}), &m)
	switch {
	case err != nil:
		return m, err
	case !found:
		return m, stepIssuer.fail(ErrUnsupported, "there is none; the server may want a key in an Authorization header instead")
	case !sameIssuer(m.URL, issuer):
		return m, stepIssuer.fail(ErrUnsafe, "it describes another issuer than the one asked")
	case m.TokenURL == "":
		return m, stepIssuer.fail(ErrMalformed, "it names no token endpoint")
	}
	return m, nil
}

// sameIssuer overlooks a last slash and nothing else. Both spellings lead to
// the same metadata, and large providers mix them.
func sameIssuer(a, b string) bool {
	return strings.TrimSuffix(a, "/") == strings.TrimSuffix(b, "/")
}

// covers reports whether the server is the resource, or lies under it.
func covers(resource string, server *url.URL) bool {
	u, err := url.Parse(resource)
	if err != nil {
		return false
	}
	origin, path := split(u)
	serverOrigin, serverPath := split(server)
	return origin == serverOrigin && strings.HasPrefix(serverPath+"/", path+"/")
}

// split returns u's origin in lower case with no default port, and its path
// with no last slash.
func split(u *url.URL) (origin, path string) {
	defaultPort := ":80"
	if u.Scheme == "https" {
		defaultPort = ":443"
	}
	return u.Scheme + "://" + strings.TrimSuffix(strings.ToLower(u.Host), defaultPort), strings.TrimSuffix(u.EscapedPath(), "/")
}
