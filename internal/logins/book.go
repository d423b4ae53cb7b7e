package logins

import (
	"context"
	"fmt"
	"net/http"
	"sync"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/internal/config"
	"github.com/holdfast-mcp/holdfast/oauth"
	"github.com/holdfast-mcp/holdfast/pool"
)

// A Book hands out the logins in one store.
type Book struct {
	store oauth.Store

	mu     sync.Mutex
	latest map[holder]*Login // guarded by mu
}

// A holder is a principal, or "" for a server that all share, and a server's name.
type holder struct{ principal, server string }

// A Login is one principal's, to one remote server.
type Login struct {
	*oauth.Credentials
	Principal string
	Server    pool.Server
}

// A Change is a login or a logout, as replicas tell each other of it.
type Change struct {
	Principal string `json:"principal"`
	Server    string `json:"server"`
	LoggedIn  bool   `json:"loggedIn"`
}

// New returns a Book of the logins in store.
func New(store oauth.Store) *Book { return &Book{store: store, latest: map[holder]*Login{}} }

// Credentials is for [pool.Options].
func (b *Book) Credentials(principal string, s pool.Server) client.Credentials {
	if hasOwnCredentials(s) {
		return nil
	}
	login, err := b.Open(principal, s)
	if err != nil {
		return unusable{err}
	}
	return login
}

func hasOwnCredentials(s pool.Server) bool { return s.Header.Get("Authorization") != "" }

// Open returns a principal's login to a server, whether or not it is logged in.
func (b *Book) Open(principal string, s pool.Server) (*Login, error) {
	switch {
	case s.Broken != nil:
		return nil, fmt.Errorf("server %q: %w", s.Name, s.Broken)
	case s.URL == "":
		return nil, fmt.Errorf("server %q has no URL, and only a remote server has a login", s.Name)
	case hasOwnCredentials(s):
		return nil, fmt.Errorf("server %q is sent the Authorization header of its entry; remove that to log in instead", s.Name)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	key := holder{principal, s.Name}
	if known := b.latest[key]; known != nil && known.Server.URL == s.URL && known.Server.Login == s.Login && known.Server.Share == s.Share {
		return known, nil
	}
	settings := config.OAuthOf(s)
	credentials, err := oauth.New(oauth.Config{
		URL:               s.URL,
		Principal:         principal,
		Store:             b.store,
		Client:            oauth.Client{ID: settings.ClientID, Secret: settings.ClientSecret, Issuer: settings.Issuer, MetadataURL: settings.ClientMetadataURL},
		Scopes:            settings.Scopes,
		ClientCredentials: settings.Grant == "client_credentials",
	})
	if err != nil {
		return nil, fmt.Errorf("server %q: %w", s.Name, err)
	}
	b.latest[key] = &Login{credentials, principal, s}
	return b.latest[key], nil
}

// Latest returns the login that a principal last used under a server's name, or
// nil. That is how a server is found that only a client or a folder defines.
func (b *Book) Latest(principal, server string) *Login {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.latest[holder{principal, server}]
}

// RedirectURL returns the one that the server's client is registered with, if
// its settings name a port, and else the one that is offered.
func (l *Login) RedirectURL(offered string) string {
	if port := config.OAuthOf(l.Server).CallbackPort; port != 0 {
		return fmt.Sprintf("http://localhost:%d/callback", port)
	}
	return offered
}

// unusable are the credentials of a server whose settings are wrong.
type unusable struct{ err error }

func (u unusable) Token(context.Context) (client.Token, error) { return client.Token{}, u.err }

func (u unusable) Rejected(context.Context, client.Token, *http.Response) error { return u.err }
