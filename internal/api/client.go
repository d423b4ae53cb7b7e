package api

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// Client talks to one gateway.
type Client struct {
	base   string
	header http.Header // for every request
	http   *http.Client
}

// Local returns a client of the gateway on this machine whose socket dial opens.
func Local(dial func(context.Context) (net.Conn, error)) *Client {
	return &Client{base: "http://localhost", http: &http.Client{Transport: &http.Transport{
		DialContext:       func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) },
		DisableKeepAlives: true,
	}}}
}

// Remote returns a client of the gateway at address, which may be its MCP endpoint's.
func Remote(address, token string) (*Client, error) {
	u, err := url.Parse(address)
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Host == "" {
		return nil, errors.New("the gateway's address must look like https://HOST[:PORT]")
	}
	base := url.URL{Scheme: u.Scheme, Host: u.Host, Path: strings.TrimSuffix(strings.TrimSuffix(u.Path, "/"), "/mcp")}
	// A redirect would turn a POST into a GET, or take the token elsewhere.
	refuse := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	c := &Client{base: base.String(), http: &http.Client{CheckRedirect: refuse}}
	if token != "" {
		c.header = http.Header{"Authorization": {"Bearer " + token}}
	}
	return c, nil
}

// MCP says how to reach the gateway's MCP endpoint: that of one server, or of all for "".
func (c *Client) MCP(server string) client.Config {
	config := client.Config{URL: c.base + "/mcp", Transport: "http", HTTPClient: c.http, Header: c.header}
	if server != "" {
		config.URL += "/" + url.PathEscape(server)
	}
	return config
}

// Error is a request that the gateway refused.
type Error struct {
	Status  int    `json:"-"`
	Message string `json:"error"`
}

func (e *Error) Error() string { return e.Message }

// fetch sends in as JSON, unless it is nil, and decodes the answer.
func (c *Client) fetch[T any](ctx context.Context, method, path string, in any) (T, error) {
	return decode[T](c.open(ctx, method, path, in))
}

// post makes a request whose answer says nothing more than that it worked.
func (c *Client) post(ctx context.Context, path string) error {
	_, err := c.fetch[struct{}](ctx, http.MethodPost, path, nil)
	return err
}

func decode[T any](body io.ReadCloser, err error) (value T, _ error) {
	if err != nil {
		return value, err
	}
	defer body.Close()
	data, err := io.ReadAll(body)
	if err == nil {
		err = wire.Unmarshal(data, &value)
	}
	if err != nil {
		return value, fmt.Errorf("reading the gateway's answer: %w", err)
	}
	return value, nil
}

func (c *Client) open(ctx context.Context, method, path string, in any) (io.ReadCloser, error) {
	var body []byte
	if in != nil {
		body = wire.Marshal(in)
	}
	request, err := http.NewRequestWithContext(ctx, method, c.base+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	return c.send(request)
}

// send returns the body of a successful response.
func (c *Client) send(request *http.Request) (io.ReadCloser, error) {
	maps.Copy(request.Header, c.header)
	response, err := c.http.Do(request)
	if err != nil {
		return nil, errors.Unwrap(err) // the *url.Error adds only the path
	}
	if response.StatusCode < http.StatusMultipleChoices {
		return response.Body, nil
	}
	defer response.Body.Close()
	return nil, refusal(response)
}

func refusal(response *http.Response) *Error {
	data, _ := io.ReadAll(io.LimitReader(response.Body, 64<<10))
	body, _ := wire.ParseObject(data)
	message := body.Text("error")
	if message == "" { // the front door refuses in JSON-RPC's form
		message = body.Object("error").Text("message")
	}
	if message == "" {
		message = "the gateway answered " + response.Status
	}
	if response.StatusCode == http.StatusUnauthorized {
		message += "; give a token with HOLDFAST_TOKEN or --token"
	}
	return &Error{Status: response.StatusCode, Message: message}
}
