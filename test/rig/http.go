package rig

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/holdfast-mcp/holdfast/internal/testserver"
)

var httpClient = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}

// Listen opens the stream for notifications that belong to no call, and returns once it is open. In the stateless era it
// asks for changes to the tools, and to the given resources. What arrives shows in [Client.Received].
func (c *Client) Listen(resources ...string) {
	c.world.Helper()
	if c.Version == StatelessRevision {
		go c.Request("subscriptions/listen", Object{"notifications": Object{"toolsListChanged": true, "resourceSubscriptions": resources}})
		c.Await("notifications/subscriptions/acknowledged")
		return
	}
	if c.pipe == nil {
		response, err := c.send(c.world.Context(), http.MethodGet, c.Header.Clone(), nil)
		c.world.Must(err)
		if response.StatusCode != http.StatusOK {
			c.world.Fatalf("GET: %v", c.read(response))
		}
		go c.read(response)
	}
	for _, uri := range resources {
		if m := c.Request("resources/subscribe", Object{"uri": uri}); m.Result == nil {
			c.world.Fatalf("resources/subscribe: %v", m)
		}
	}
}

// Resume picks a stream up after the given event, and returns its response.
func (c *Client) Resume(lastEventID string) Message {
	return c.ResumeUntil(c.world.Context(), lastEventID)
}

// ResumeUntil is [Client.Resume] that hangs up when ctx ends.
func (c *Client) ResumeUntil(ctx context.Context, lastEventID string) Message {
	ctx, cancel := context.WithTimeout(ctx, testserver.Patience)
	defer cancel()
	header := c.Header.Clone()
	header.Set("Last-Event-Id", lastEventID)
	return c.exchange(ctx, http.MethodGet, header, nil)
}

// Delete ends the client's session.
func (c *Client) Delete() Message {
	return c.exchange(c.world.Context(), http.MethodDelete, c.Header.Clone(), nil)
}

func (c *Client) exchange(ctx context.Context, method string, header http.Header, body []byte) Message {
	response, err := c.send(ctx, method, header, body)
	if err != nil {
		return Message{Err: err}
	}
	if id := response.Header.Get("Mcp-Session-Id"); id != "" && header.Get("Mcp-Session-Id") == "" {
		c.Header.Set("Mcp-Session-Id", id)
	}
	return c.read(response)
}

func (c *Client) send(ctx context.Context, method string, header http.Header, body []byte) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.URL, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.GetBody = nil // keeps net/http from sending it again
	request.Header = header
	request.Host = header.Get("Host")
	header.Set("Accept", "application/json, text/event-stream")
	if header.Get("Content-Type") == "" {
		header.Set("Content-Type", "application/json")
	}
	return httpClient.Do(request)
}

func (c *Client) read(response *http.Response) (m Message) {
	defer response.Body.Close()
	if strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") {
		m = c.readEvents(response.Body)
	} else {
		body, err := io.ReadAll(response.Body)
		m = parse(body)
		m.Err = err
	}
	m.Status = response.StatusCode
	return m
}

// readEvents returns a stream's response, and receives all that comes before it.
func (c *Client) readEvents(body io.Reader) Message {
	var data []byte
	var id string
	for in := bufio.NewReader(body); ; {
		line, err := in.ReadBytes('\n')
		if err != nil {
			return Message{Err: fmt.Errorf("the stream ended with no response: %w", err)}
		}
		line = bytes.TrimRight(line, "\r\n")
		switch field, value, _ := bytes.Cut(line, []byte(":")); {
		case string(field) == "data":
			data = append(data, value...)
		case string(field) == "id":
			id = string(bytes.TrimSpace(value))
		case len(line) == 0 && (data != nil || id != ""):
			m := parse(data)
			m.EventID, data, id = id, nil, ""
			if m.isResponse() {
				return m
			}
			c.receive(m)
		}
	}
}
