package oauth

import (
	"context"
	"net/http"
)

// Config describes one principal's login to one server. Only URL is required.
type Config struct {
	// URL is the MCP server's endpoint.
	URL string
	// Principal tells apart the logins of several users in one Store.
	Principal string
	// Store keeps the login. Nil keeps it in memory.
	Store Store

	// Client identifies this program to the authorization server.
	Client Client
	// Scopes, if set, are asked for in place of all that the server lists. Those
	// that the server demands are always added.
	Scopes []string
	// ClientCredentials logs in as the Client itself, with its ID and Secret,
	// and never involves a person.
	ClientCredentials bool

	// Authorize, if set, is called when a request needs a login. It has a person
	// open authURL, and returns the URL to which their browser was then sent; see
	// [Callback]. Without it, such a request fails with client.ErrNeedsLogin, and
	// the login is made with [Credentials.Begin] and [Credentials.Finish].
	Authorize func(ctx context.Context, authURL string) (callbackURL string, err error)
	// RedirectURL is where Authorize expects the browser.
	RedirectURL string

	// Transport carries the requests. Nil stands for [http.DefaultTransport].
	Transport http.RoundTripper
}

// Client says who is asking for a login. An ID is used if there is one, else a
// MetadataURL if the authorization server accepts those; else the client
// registers itself under Name.
type Client struct {
	// ID and Secret are those of a client registered beforehand. A public client
	// has no Secret.
	ID, Secret string
	// Issuer is the only authorization server that may be shown ID and Secret.
	// If it is empty, that is the one that granted the stored login.
	Issuer string

	// MetadataURL is the https address of a client ID metadata document.
	MetadataURL string
	// Name is what a consent page calls the program. Empty stands for "holdfast".
	Name string
}
