package api

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
)

// StreamPath is where a request to the daemon's socket becomes a stream of MCP messages, one a line.
const StreamPath = "/stream"

// streamProtocol changes when a shim and a daemon of different versions could misunderstand each other.
const streamProtocol = "holdfast-stream/1"

// TerminalCapabilities are those that the commands declare. They are part of a recipe,
// so having one set lets the commands share their connections.
const TerminalCapabilities = `{"elicitation":{"form":{},"url":{}}}`

// An Attachment says what a stream is for: a wrapped server if it has a Command or is Remote,
// else the configured server of that Name, else every server.
type Attachment struct {
	Name    string
	Command []string
	Dir     string   // the client's folder
	Env     []string // and its environment
	Keep    []string // the names in Env to pass on, even if they look like a window's

	// Borrow adds the servers that other streams wrap, so that a command reaches all that status shows.
	Borrow bool
	// Remote wraps the remote server that Env describes, under config.RemoteVariable.
	Remote bool
	// Group, if set, names the streams that are acted on together; see [Groups].
	Group string
}

// Wraps reports whether the stream brings a server of its own.
func (a Attachment) Wraps() bool { return len(a.Command) > 0 || a.Remote }

// Stream opens a stream to the daemon.
func (c *Client) Stream(ctx context.Context, a Attachment) (io.ReadWriteCloser, error) {
	body, err := c.attach(ctx, StreamPath, a)
	if err != nil {
		return nil, err
	}
	stream, ok := body.(io.ReadWriteCloser)
	if !ok {
		return nil, errors.Join(errors.New("the gateway did not open a stream"), body.Close())
	}
	return stream, nil
}

func (c *Client) attach(ctx context.Context, path string, a Attachment) (io.ReadCloser, error) {
	// A form carries any bytes. JSON would spoil a path or a variable that is not UTF-8.
	form := url.Values{"name": {a.Name}, "command": a.Command, "dir": {a.Dir}, "env": a.Env, "keep": a.Keep, "group": {a.Group}}
	if a.Borrow {
		form.Set("borrow", "true")
	}
	if a.Remote {
		form.Set("remote", "true")
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.base+path, strings.NewReader(form.Encode()))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Header.Set("Connection", "Upgrade")
	request.Header.Set("Upgrade", streamProtocol)
	return c.send(request)
}

// ReadAttachment is the daemon's side of [Client.Stream].
func ReadAttachment(r *http.Request) (Attachment, error) {
	if r.Header.Get("Upgrade") != streamProtocol {
		return Attachment{}, errors.New("the running daemon is of another version; run `holdfast stop`")
	}
	if err := r.ParseForm(); err != nil {
		return Attachment{}, err
	}
	form := r.PostForm
	a := Attachment{
		Name: form.Get("name"), Command: form["command"], Dir: form.Get("dir"), Env: form["env"], Keep: form["keep"],
		Borrow: form.Has("borrow"), Remote: form.Has("remote"), Group: form.Get("group"),
	}
	if !filepath.IsAbs(a.Dir) {
		return Attachment{}, errors.New("a stream needs its client's folder, as an absolute path")
	}
	return a, nil
}

// AcceptStream answers the request and takes over its connection.
func AcceptStream(w http.ResponseWriter) (io.ReadWriteCloser, error) {
	// Nothing is lost in the buffer: a client sends no message before this answer.
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return nil, err
	}
	const answer = "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: " + streamProtocol + "\r\n\r\n"
	if _, err := io.WriteString(conn, answer); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}
