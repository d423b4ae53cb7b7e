package api

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// Client talks to one gateway.
type Client struct {
	base  string
	token string
	http  *http.Client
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
	return &Client{base: base.String(), token: token, http: &http.Client{CheckRedirect: refuse}}, nil
}

// Endpoint returns the URL of the gateway's MCP endpoint: of one server, or of all for "".
func (c *Client) Endpoint(server string) string {
	if server == "" {
		return c.base + "/mcp"
	}
	return c.base + "/mcp/" + url.PathEscape(server)
}

// Error is a request that the gateway refused.
type Error struct {
	Status  int    `json:"-"`
	Message string `json:"error"`
}

func (e *Error) Error() string { return e.Message }

// call sends in as JSON, unless it is nil, and decodes the answer into out, unless that is nil.
func (c *Client) call(ctx context.Context, method, path string, in, out any) error {
	body, err := c.open(ctx, method, path, in)
	if err != nil {
		return err
	}
	defer body.Close()
	if out == nil {
		return nil
	}
	data, err := io.ReadAll(body)
	if err == nil {
		err = wire.Unmarshal(data, out)
	}
	if err != nil {
		return fmt.Errorf("reading the gateway's answer: %w", err)
	}
	return nil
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
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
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
