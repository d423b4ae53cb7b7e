package auth

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4"

	"github.com/holdfast-mcp/holdfast/internal/weburl"
)

const maxKeySetBytes = 1 << 20

// signingAlgorithms are all asymmetric, so that a published key can never
// serve as a shared secret.
var signingAlgorithms = []string{
	oidc.RS256, oidc.RS384, oidc.RS512, oidc.PS256, oidc.PS384, oidc.PS512,
	oidc.ES256, oidc.ES384, oidc.ES512, oidc.EdDSA,
}

// fetchKeys returns the signing keys that issuer publishes now.
func fetchKeys(ctx context.Context, issuer string) (*oidc.StaticKeySet, error) {
	discovered, err := oidc.NewProvider(ctx, issuer)
	if err != nil {
		return nil, err
	}
	var metadata struct {
		KeySetURL string `json:"jwks_uri"`
	}
	if err := discovered.Claims(&metadata); err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, metadata.KeySetURL, nil)
	if err != nil || !weburl.IsSecure(request.URL) {
		return nil, errors.New("its jwks_uri is not an https URL")
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("its jwks_uri answered HTTP %d", response.StatusCode)
	}
	return readKeys(io.LimitReader(response.Body, maxKeySetBytes))
}

// readKeys skips keys of unknown kinds, as RFC 7517 asks.
func readKeys(r io.Reader) (*oidc.StaticKeySet, error) {
	var published struct {
		Keys []jsontext.Value `json:"keys"`
	}
	if err := json.UnmarshalRead(r, &published); err != nil {
		return nil, fmt.Errorf("reading its key set: %w", err)
	}
	keys := &oidc.StaticKeySet{}
	for _, raw := range published.Keys {
		var key jose.JSONWebKey
		if key.UnmarshalJSON(raw) == nil && key.IsPublic() && key.Use != "enc" {
			keys.PublicKeys = append(keys.PublicKeys, key.Key)
		}
	}
	return keys, nil
}
