package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/holdfast-mcp/holdfast/internal/wire"
)

const (
	maxRedirects  = 5
	maxRejections = 2 // of tokens, after which a request is not sent again
	maxStale      = 3 // idle connections found dead
	maxPeek       = 64 << 10

	// Node.js and uvicorn close an idle connection after 5 s. A request that
	// crosses that close is unknown, so ours are closed first.
	idleTimeout = 4 * time.Second
	// A silent HTTP/2 connection is pinged, to find one that died while the machine slept.
	pingAfter = 30 * time.Second
)

// errand is one HTTP request to make.
type errand struct {
	method   string
	url      *url.URL
	header   http.Header
	body     []byte
	pass     *pass
	delivery *delivery
	call     int64 // the request's id if it runs the server's own code, else 0
}

// courier makes HTTP requests. It sends one again only with proof that it did not run.
type courier struct {
	client      http.Client
	header      http.Header
	credentials Credentials
	own         *http.Transport // nil if the transport is the caller's

	// moved is where redirects last led a POST. A call goes straight there and follows
	// none itself, since nothing proves that the server did not run it before redirecting.
	moved atomic.Pointer[url.URL]
}

func newCourier(cfg *Config) *courier {
	c := &courier{header: http.Header{"User-Agent": {"holdfast"}}, credentials: cfg.Credentials}
	for name, values := range cfg.Header {
		c.header[http.CanonicalHeaderKey(name)] = values
	}
	c.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	if cfg.HTTPClient != nil {
		c.client.Transport, c.client.Jar = cfg.HTTPClient.Transport, cfg.HTTPClient.Jar
	}
	if standard, ok := http.DefaultTransport.(*http.Transport); ok && c.client.Transport == nil {
		c.own = standard.Clone()
		c.own.IdleConnTimeout, c.own.MaxIdleConns, c.own.MaxIdleConnsPerHost = idleTimeout, 256, 256
		c.own.HTTP2 = &http.HTTP2Config{SendPingTimeout: pingAfter}
		c.client.Transport = c.own
	}
	return c
}

func (c *courier) close() {
	if c.own != nil {
		c.own.CloseIdleConnections()
	}
}

// do returns the first response that is neither a redirect to follow nor a refusal of the token.
func (c *courier) do(ctx context.Context, e errand) (*http.Response, error) {
	if e.delivery == nil {
		e.delivery = new(delivery)
	}
	if moved := c.moved.Load(); moved != nil && e.body != nil {
		e.url = moved
	}
	for redirects, rejections := 0, 0; ; {
		token, err := c.token(ctx, e.pass)
		if err != nil {
			return nil, err
		}
		response, err := c.send(ctx, &e, token)
		switch {
		case err != nil:
			return nil, err
		case keepsBody(response.StatusCode) && e.call == 0, e.body == nil && response.StatusCode/100 == 3:
			redirects++
			e.url, err = redirect(e.url, response, redirects)
		case isChallenge(response, e.call):
			e.delivery.refused() // now, in case the caller gives up during a login
			rejections++
			err = c.renew(ctx, e.pass, token, response, rejections)
		default:
			if redirects > 0 && e.body != nil {
				c.moved.Store(e.url)
			}
			return response, nil
		}
		e.delivery.refused()
		_ = response.Body.Close()
		if err != nil {
			return nil, err
		}
	}
}

func (c *courier) token(ctx context.Context, p *pass) (Token, error) {
	if c.credentials == nil {
		return Token{}, nil
	}
	return p.present(ctx, c.credentials)
}

// send makes the request once, not counting idle connections that turn out dead before it is written.
func (c *courier) send(ctx context.Context, e *errand, token Token) (*http.Response, error) {
	for stale := 0; ; stale++ {
		var reused atomic.Bool
		trace := &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) { reused.Store(info.Reused) }}
		response, err := c.client.Do(c.build(httptrace.WithClientTrace(ctx, trace), e, token))
		if err == nil {
			return response, nil
		}
		if withURL, ok := errors.AsType[*url.Error](err); ok {
			err = withURL.Err // a URL can hold secrets
		}
		switch sent := e.delivery.seal(); {
		case ctx.Err() != nil:
			return nil, context.Cause(ctx)
		case sent:
			return nil, fmt.Errorf("the connection to the server broke: %w", err)
		case !reused.Load() || stale == maxStale:
			return nil, fmt.Errorf("%w: %w", ErrUnreachable, err)
		}
	}
}

func (c *courier) build(ctx context.Context, e *errand, token Token) *http.Request {
	request := &http.Request{Method: e.method, URL: e.url, Host: c.header.Get("Host"), Header: maps.Clone(c.header)}
	maps.Copy(request.Header, e.header)
	if token.Value != "" {
		request.Header.Set("Authorization", "Bearer "+token.Value)
	}
	if e.body != nil {
		request.Body, request.ContentLength = e.delivery.open(ctx, e.body), int64(len(e.body))
	}
	return request.WithContext(ctx)
}

// isChallenge reports whether a response comes from the check of credentials
// that precedes a call. Without WWW-Authenticate, a 403 could come from
// anywhere, and so could a 401 that answers the call: from the tool, say.
func isChallenge(response *http.Response, call int64) bool {
	switch status := response.StatusCode; {
	case status != http.StatusUnauthorized && status != http.StatusForbidden:
		return false
	case response.Header.Get("WWW-Authenticate") != "":
		return true
	case status == http.StatusForbidden || call == 0:
		return status == http.StatusUnauthorized
	}
	start, _ := io.ReadAll(io.LimitReader(response.Body, maxPeek))
	response.Body = peeked{io.MultiReader(bytes.NewReader(start), response.Body), response.Body}
	id, isAnswer := wire.SalvageID(start)
	return !isAnswer || parseID(id) != call
}

// peeked is a body whose start has been read and put back.
type peeked struct {
	io.Reader
	io.Closer
}

// renew returns nil if a rejected request is to be sent again with another token.
func (c *courier) renew(ctx context.Context, p *pass, token Token, response *http.Response, rejections int) error {
	status := &StatusError{Code: response.StatusCode}
	if c.credentials == nil || rejections > maxRejections {
		return status
	}
	replaceable := p.surrender()
	if err := c.credentials.Rejected(ctx, token, response); err != nil {
		return fmt.Errorf("%w: %w", status, err)
	}
	if !replaceable {
		return status
	}
	return nil
}

// keepsBody reports whether a status is a redirect that asks for the same POST again.
func keepsBody(status int) bool {
	return status == http.StatusTemporaryRedirect || status == http.StatusPermanentRedirect
}

// redirect returns where a response leads. Headers and tokens are for one origin, so it must be the same.
func redirect(from *url.URL, response *http.Response, count int) (*url.URL, error) {
	status := &StatusError{Code: response.StatusCode}
	to, err := from.Parse(response.Header.Get("Location"))
	switch {
	case err != nil || count > maxRedirects:
		return nil, fmt.Errorf("%w, and its redirects lead nowhere", status)
	case !sameOrigin(from, to):
		return nil, fmt.Errorf("%w, to %s://%s; if that is the server, configure its URL", status, to.Scheme, to.Host)
	}
	return to, nil
}

func sameOrigin(a, b *url.URL) bool {
	host := func(u *url.URL) string {
		return strings.TrimSuffix(strings.ToLower(u.Host), map[string]string{"http": ":80", "https": ":443"}[u.Scheme])
	}
	return a.Scheme == b.Scheme && host(a) == host(b)
}
