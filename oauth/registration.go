package oauth

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json/v2"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/holdfast-mcp/holdfast/internal/weburl"
)

// The ways in which a client proves itself at a token endpoint.
const (
	authNone  = "none"
	authBasic = "client_secret_basic"
	authPost  = "client_secret_post"
)

// A registration is how one issuer knows this client, in RFC 7591's words.
type registration struct {
	ID         string `json:"client_id"`
	AuthMethod string `json:"token_endpoint_auth_method"`

	// These are set only after dynamic registration. A configured secret is
	// never stored.
	Secret       string   `json:"client_secret,omitzero"`
	SecretExpiry int64    `json:"client_secret_expires_at,omitzero"` // Unix time; 0 is never
	RedirectURLs []string `json:"redirect_uris,omitzero"`
}

// identify returns the registration to use with an issuer, in the order that
// the specification prefers. previous is the stored grant.
func (c *Credentials) identify(ctx context.Context, issuer issuerMetadata, previous grant, redirectURL string) (registration, error) {
	client := c.config.Client
	switch {
	case client.ID != "":
		if bound := cmp.Or(client.Issuer, previous.Issuer); bound != "" && !sameIssuer(bound, issuer.URL) {
			return registration{}, stepRegistration.fail(ErrUnsafe, "the client ID belongs to another issuer than the server now names; register with the new one")
		}
		return registration{ID: client.ID, AuthMethod: issuer.authMethod(client.Secret)}, nil
	case client.MetadataURL != "" && issuer.ReadsDocuments:
		return registration{ID: client.MetadataURL, AuthMethod: authNone}, nil
	case previous.Issuer == issuer.URL && previous.Client.serves(redirectURL):
		return previous.Client, nil
	case issuer.RegistrationURL != "":
		return c.register(ctx, issuer, redirectURL)
	}
	return registration{}, stepRegistration.fail(ErrUnsupported, "the authorization server knows only clients registered beforehand; register one and configure its client ID")
}

// serves reports whether a dynamic registration can be used again. One made
// for another port would strand the browser on an error page.
func (r registration) serves(redirectURL string) bool {
	return slices.Contains(r.RedirectURLs, redirectURL) && (r.SecretExpiry == 0 || time.Now().Unix() < r.SecretExpiry)
}

func (m issuerMetadata) authMethod(secret string) string {
	switch {
	case secret == "":
		return authNone
	case len(m.AuthMethods) == 0 || slices.Contains(m.AuthMethods, authBasic):
		return authBasic
	case slices.Contains(m.AuthMethods, authPost):
		return authPost
	}
	return authNone
}

func (c *Credentials) register(ctx context.Context, issuer issuerMetadata, redirectURL string) (registration, error) {
	request := map[string]any{
		"client_name":      cmp.Or(c.config.Client.Name, "holdfast"),
		"application_type": "web",
		"redirect_uris":    []string{redirectURL},
		"grant_types":      []string{"authorization_code", "refresh_token"},
		"response_types":   []string{"code"},
	}
	if u, err := url.Parse(redirectURL); err == nil && weburl.IsLoopback(u) {
		request["application_type"] = "native"
	}
	for _, method := range []string{authNone, authBasic, authPost} {
		if slices.Contains(issuer.AuthMethods, method) {
			request["token_endpoint_auth_method"] = method
			break
		}
	}
	body, err := json.Marshal(request)
	if err != nil {
		return registration{}, stepRegistration.fail(ErrMalformed, "the client's name is not valid UTF-8")
	}
	header := http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json"}}
	response, err := c.web.open(ctx, stepRegistration, http.MethodPost, issuer.RegistrationURL, header, bytes.NewReader(body))
	if err != nil {
		return registration{}, err
	}
	var r registration
	if err := decode(stepRegistration, response, &r); err != nil {
		return registration{}, err
	}
	if r.ID == "" {
		return registration{}, stepRegistration.fail(ErrMalformed, "the response has no client_id")
	}
	r.AuthMethod = cmp.Or(r.AuthMethod, issuer.authMethod(r.Secret))
	r.RedirectURLs = []string{redirectURL}
	return r, nil
}
