package client

import (
	"context"
	"io"
	"net/http"
)

// Config says how to reach a server. Set one of Command, URL and Dial.
type Config struct {
	// Command is a program that speaks MCP on its standard input and output.
	Command string
	Args    []string
	Dir     string
	// Env is the program's whole environment. Nil stands for this process's.
	Env []string

	// URL is the endpoint of a remote server.
	URL    string
	Header http.Header
	// Transport is "http" for Streamable HTTP, "sse" for the old HTTP+SSE, or
	// empty to find out.
	Transport   string
	Credentials Credentials
	// HTTPClient, if set, lends its Transport and Jar. Redirects and timeouts
	// are always decided by this package.
	HTTPClient *http.Client

	// Dial opens any stream of newline-delimited messages. It may be called a
	// second time while the server's era is found out. If both are set, it
	// takes the place of Command or URL.
	Dial func(context.Context) (io.ReadWriteCloser, error)

	// Prefer is the era to try first; the other is tried if the server refuses,
	// stays silent or exits. The zero value tries the stateless era first. To
	// skip the search next time, pass the Era that [Conn.Server] reported.
	Prefer Era
	// EraKnown says that Prefer has worked with this server before. An exit
	// during the handshake is then a failed start, and no second process is tried.
	EraKnown bool

	// Capabilities is the client capabilities object. Nil declares none.
	Capabilities Raw
	// Roots is the JSON array that answers roots/list. If it is nil,
	// roots/list is a question like any other.
	Roots Raw
	// Askers remembers which tools ask questions. Share one between the
	// successive connections to a server. Nil starts with none known.
	Askers *Askers

	// OnNotification receives the notifications that belong to no call. It
	// must not block.
	OnNotification func(*Message)
	// OnLog receives the server's standard error, and whatever on its standard
	// output is not a message, a line at a time, cut to 8 KiB. It must not block,
	// and may be called from several goroutines at once.
	OnLog func(line string)

	// MaxMessageBytes limits one message from the server. Zero stands for
	// 64 MiB.
	MaxMessageBytes int
}
