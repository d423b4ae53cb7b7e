package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"
)

// An endpoint is a URL, and the kind of client that goes there.
type endpoint struct {
	address, path string
	token         string
	stateless     bool
	tasks         bool   // the client declares that extension, which needs stateless
	prefix        string // what comes before the names of tools
}

// A connection writes HTTP requests by hand, to leave the processors to the gateway.
type connection struct {
	net.Conn
	endpoint endpoint
	header   string // the lines that every request has
	session  string
	in       *bufio.Reader
	head     []byte
	answer   bytes.Buffer
}

func (e endpoint) dial() (*connection, error) {
	conn, err := (&net.Dialer{Timeout: patience}).DialContext(context.Background(), "tcp", e.address)
	if err != nil {
		return nil, err
	}
	header := "Host: " + e.address + "\r\nContent-Type: application/json\r\nAccept: application/json, text/event-stream\r\n"
	if e.token != "" {
		header += "Authorization: Bearer " + e.token + "\r\n"
	}
	return &connection{Conn: conn, endpoint: e, header: header, in: bufio.NewReader(conn)}, nil
}

func (e endpoint) get() ([]byte, error) {
	c, err := e.dial()
	if err != nil {
		return nil, err
	}
	defer c.Close()
	return c.fetch(http.MethodGet, "", nil)
}

// begin sends a request, and returns its status and a body that is still to be read.
func (c *connection) begin(method, header string, body []byte) (*http.Response, error) {
	c.head = fmt.Appendf(c.head[:0], "%s %s HTTP/1.1\r\n%s%sContent-Length: %d\r\n", method, c.endpoint.path, c.header, header, len(body))
	if c.session != "" {
		c.head = fmt.Appendf(c.head, "Mcp-Session-Id: %s\r\nMcp-Protocol-Version: %s\r\n", c.session, sessionRevision)
	}
	c.head = append(c.head, "\r\n"...)
	_ = c.SetDeadline(time.Now().Add(patience)) // if it is closed, the write says so
	if _, err := (&net.Buffers{c.head, body}).WriteTo(c.Conn); err != nil {
		return nil, err
	}
	response, err := http.ReadResponse(c.in, nil)
	if err != nil {
		return nil, err
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		c.answer.Reset()
		_, _ = c.answer.ReadFrom(response.Body)
		return nil, &statusError{response.StatusCode, c.answer.String()}
	}
	if c.session == "" {
		c.session = response.Header.Get("Mcp-Session-Id")
	}
	return response, nil
}

// fetch returns a whole body, which is good until the next request.
func (c *connection) fetch(method, header string, body []byte) ([]byte, error) {
	response, err := c.begin(method, header, body)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	c.answer.Reset()
	_, err = c.answer.ReadFrom(response.Body)
	return c.answer.Bytes(), err
}

func (c *connection) exchange(header string, request []byte) ([]byte, error) {
	return c.fetch(http.MethodPost, header, request)
}

func (c *connection) notify(notification []byte) error {
	_, err := c.exchange("", notification)
	return err
}

// listen opens the session's own stream, which takes the connection for good.
func (c *connection) listen() error {
	_, err := c.begin(http.MethodGet, "", nil) //nolint:bodyclose // it ends with the connection
	return err
}

// resume returns all that follows an event of a call's stream.
func (c *connection) resume(eventID string) ([]byte, error) {
	return c.fetch(http.MethodGet, "Last-Event-ID: "+eventID+"\r\n", nil)
}

func (c *connection) endSession() error {
	_, err := c.fetch(http.MethodDelete, "", nil)
	c.session = ""
	return err
}

type statusError struct {
	status int
	body   string
}

func (e *statusError) Error() string { return fmt.Sprintf("HTTP %d: %.300s", e.status, e.body) }

// statusOf is the HTTP status behind err, or 0.
func statusOf(err error) int {
	if refusal, ok := errors.AsType[*statusError](err); ok {
		return refusal.status
	}
	return 0
}
