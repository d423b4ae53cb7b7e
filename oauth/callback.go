package oauth

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/holdfast-mcp/holdfast/internal/weburl"
)

// A Callback is a port on loopback to which a browser returns after a login.
type Callback struct {
	// URL is the redirect URL to log in with.
	URL string

	server   http.Server
	serving  sync.WaitGroup
	arrivals chan arrival
}

// An arrival is a request to the callback, and the way to say whether it was awaited.
type arrival struct {
	url     *url.URL
	awaited chan<- bool
}

// Listen serves redirectURL, an http URL on loopback, until [Callback.Close].
// For port 0, as in "http://127.0.0.1:0/callback", it picks a free port.
func Listen(redirectURL string) (*Callback, error) {
	u, err := url.Parse(redirectURL)
	if err != nil || u.Scheme != "http" || !weburl.IsLoopback(u) || u.Port() == "" {
		return nil, errors.New("oauth: a redirect URL to listen on must be http, on loopback, with a port")
	}
	listener, err := net.Listen("tcp", u.Host) //nolint:noctx // on loopback, it does not wait
	if err != nil {
		return nil, fmt.Errorf("oauth: listening for the browser: %w", err)
	}
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	u.Host = net.JoinHostPort(u.Hostname(), port)
	c := &Callback{URL: u.String(), arrivals: make(chan arrival)}
	c.server.Handler = http.HandlerFunc(c.receive)
	c.server.ReadHeaderTimeout = 10 * time.Second
	c.serving.Go(func() { _ = c.server.Serve(listener) })
	return c, nil
}

// Wait returns the URL with which a browser comes back from authURL. Any web
// page can call a loopback port, so other requests are turned away.
func (c *Callback) Wait(ctx context.Context, authURL string) (callbackURL string, err error) {
	request, err := url.Parse(authURL)
	if err != nil {
		return "", stepAuthorization.fail(ErrMalformed, "the request is not a URL")
	}
	for {
		select {
		case a := <-c.arrivals:
			awaited := isState(a.url.Query(), request.Query().Get("state"))
			a.awaited <- awaited
			if awaited {
				return c.URL + "?" + a.url.RawQuery, nil
			}
		case <-ctx.Done():
			return "", ctx.Err()
		}
	}
}

func (c *Callback) receive(w http.ResponseWriter, r *http.Request) {
	awaited := make(chan bool, 1)
	select {
	case c.arrivals <- arrival{r.URL, awaited}:
	case <-time.After(5 * time.Second): // a browser may be back before Wait is called
		awaited <- false
	case <-r.Context().Done():
		return
	}
	if !<-awaited {
		http.Error(w, "No login is waiting for this.", http.StatusNotFound)
		return
	}
	_, _ = io.WriteString(w, "You can close this page, and go back to the program that asked for the login.\n")
}

// Close frees the port, once the browser has had a moment to get its page.
func (c *Callback) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = c.server.Shutdown(ctx)
	defer c.serving.Wait()
	return c.server.Close()
}
