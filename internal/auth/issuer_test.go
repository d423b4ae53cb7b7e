package auth

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/zitadel/oidc/v3/example/server/storage"
	"github.com/zitadel/oidc/v3/pkg/oidc"
	"github.com/zitadel/oidc/v3/pkg/op"
	"golang.org/x/oauth2/clientcredentials"
)

const audience = "https://tools.example/mcp"

// An issuer is ZITADEL's certified OpenID provider on loopback. The methods
// below are its storage: they choose its key and what its tokens claim.
type issuer struct {
	*storage.Storage
	t   *testing.T
	url string

	key      atomic.Pointer[signingKey]
	next     atomic.Pointer[claims]
	down     atomic.Bool
	keyReads atomic.Int64
}

type claims struct {
	subject, audience string
	groups            any
}

func startIssuer(t *testing.T) *issuer {
	server := httptest.NewUnstartedServer(nil)
	i := &issuer{t: t, url: "http://" + server.Listener.Addr().String()}
	i.Storage = storage.NewStorage(storage.NewUserStore(i.url))
	i.rotate()
	provider, err := op.NewProvider(&op.Config{CryptoKey: digestOf("test")}, i, op.StaticIssuer(i.url), op.WithAllowInsecure())
	if err != nil {
		t.Fatal(err)
	}
	server.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if i.down.Load() {
			http.Error(w, "down", http.StatusBadGateway)
			return
		}
		provider.ServeHTTP(w, r)
	})
	server.Start()
	t.Cleanup(server.Close)
	return i
}

// token gets an access token, good for an hour, from the token endpoint.
func (i *issuer) token(c claims) string {
	i.t.Helper()
	i.next.Store(&c)
	grant := clientcredentials.Config{ClientID: "sid1", ClientSecret: "verysecret", TokenURL: i.url + "/oauth/token"}
	token, err := grant.Token(i.t.Context())
	if err != nil {
		i.t.Fatal(err)
	}
	return token.AccessToken
}

// rotate replaces the signing key, and withdraws the old one.
func (i *issuer) rotate() {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		i.t.Fatal(err)
	}
	i.key.Store(&signingKey{rand.Text(), key})
}

func (i *issuer) SigningKey(context.Context) (op.SigningKey, error) { return i.key.Load(), nil }

func (i *issuer) KeySet(context.Context) ([]op.Key, error) {
	i.keyReads.Add(1)
	return []op.Key{publicKey{i.key.Load()}}, nil
}

func (i *issuer) ClientCredentials(ctx context.Context, id, secret string) (op.Client, error) {
	client, err := i.Storage.ClientCredentials(ctx, id, secret)
	return jwtClient{client}, err
}

func (i *issuer) ClientCredentialsTokenRequest(context.Context, string, []string) (op.TokenRequest, error) {
	c := i.next.Load()
	return &oidc.JWTTokenRequest{Subject: c.subject, Audience: []string{c.audience}}, nil
}

func (*issuer) CreateAccessToken(context.Context, op.TokenRequest) (id string, expiry time.Time, err error) {
	return rand.Text(), time.Now().Add(time.Hour), nil
}

func (i *issuer) GetPrivateClaimsFromScopes(context.Context, string, string, []string) (map[string]any, error) {
	return map[string]any{"groups": i.next.Load().groups}, nil
}

type jwtClient struct{ op.Client }

func (jwtClient) AccessTokenType() op.AccessTokenType { return op.AccessTokenTypeJWT }

type signingKey struct {
	id  string
	key *ecdsa.PrivateKey
}

func (k *signingKey) ID() string                                { return k.id }
func (k *signingKey) Key() any                                  { return k.key }
func (*signingKey) SignatureAlgorithm() jose.SignatureAlgorithm { return jose.ES256 }

type publicKey struct{ *signingKey }

func (k publicKey) Key() any                         { return k.key.Public() }
func (publicKey) Algorithm() jose.SignatureAlgorithm { return jose.ES256 }
func (publicKey) Use() string                        { return "sig" }
