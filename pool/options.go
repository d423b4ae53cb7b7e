package pool

import (
	"context"
	"log/slog"
	"time"

	"github.com/holdfast-mcp/holdfast/client"
)

// Options configure a [Pool]. The zero value works.
type Options struct {
	// CacheDir keeps catalogues between runs, so that listing tools does not wait for a start.
	// If it is empty they are kept in memory only.
	CacheDir string
	// Linger keeps a connection that has served a call until its IdleStop, for clients that come
	// and go. Without it, a connection closes with its last view.
	Linger bool
	// Logger receives the pool's events. Nil discards them.
	Logger *slog.Logger
	// OnStatus is called with each event, in order, on a goroutine of [Pool.Run].
	OnStatus func(Event)
	// OnSkip is called when a guard stops an attempt to start a server. It must not block.
	OnSkip func(Event)
	// Credentials returns what a principal logs in to a remote server with, or nil.
	// The principal is empty for a [ShareAll] server.
	Credentials func(principal string, s Server) client.Credentials
	// Connect, if set, is called in place of [client.Connect]. Replicas use it to reach a
	// connection that runs on another one.
	Connect func(context.Context, Placement, client.Config) (*client.Conn, error)
}

// Limits bound a [Pool]. A zero field means its default.
type Limits struct {
	// Processes is how many stdio servers may run at once. The default is 200.
	Processes int
	// MessageBytes is the size of the largest message that a server may send. The default is the client's.
	MessageBytes int
	// DrainTimeout is how long a removed or changed server may take to finish its calls.
	// The default is 30 seconds, and a negative value does not wait.
	DrainTimeout time.Duration
}

// Placement identifies a connection to [Options.Connect].
type Placement struct {
	// Key is a digest of all that makes the connection differ from others, less its era, which
	// the handshake may change. It is equal on replicas with the same configuration, and holds no
	// secret. See [Server.CacheKey].
	Key    string
	Server string
	// Owner is the name of the view that defines the server.
	Owner string
	Share Share
	// The rest are the [ViewOptions] that lead to this connection, less those that Share ignores.
	Principal    string
	Session      string
	Era          client.Era
	Capabilities client.Raw
	Roots        client.Raw
}

// ViewOptions say whose a [View] is. A child takes each field that it leaves zero from its
// parent, except for Name and Notify.
type ViewOptions struct {
	// Name shows as the [Status.Owner] of the servers that are added to this view.
	Name string
	// Principal is who the calls are made for. Only [ShareAll] servers are shared across principals.
	Principal string
	// Session identifies one client or conversation, for [ShareSession] servers.
	Session string
	// Era is the one to speak to servers that speak both. The default is [client.SessionEra].
	Era client.Era
	// Capabilities are the client's. Servers are offered its sampling, elicitation and roots.
	Capabilities client.Raw
	// Roots is the answer to roots/list, as [client.Config] takes it.
	Roots client.Raw

	// Notify receives the notifications that belong to no call: changed lists, logs, and updates
	// of subscribed resources. It must not block, and must not change or release the message.
	Notify func(server string, m *client.Message)
	// Trust reports whether the view may use a server. It is asked before each use, and again
	// before and after each start. Nil trusts all.
	Trust func(*Server) bool
	// Filter reports whether the view has a tool. Others are left out of a [Snapshot], and calls
	// to them are refused. Its answers must not change. Nil keeps all.
	Filter func(server, tool string) bool
	// Permit runs before every attempt at a tool call, once the server is ready for it.
	// If it returns an error, nothing is sent.
	Permit func(context.Context, Attempt) error
}

// Attempt is a tool call that is about to be sent.
type Attempt struct {
	Server    string
	Tool      string
	Arguments client.Raw
	// Number is 1 unless the tool is idempotent and an earlier attempt may have run.
	Number int
}

// Request is a request to a server, with what the pool needs to decide on repeating it.
type Request struct {
	client.Request
	// Once forbids a second attempt that an idempotent tool would get, as an approval does.
	Once bool
	// Attempt is how many attempts were already used elsewhere.
	Attempt int
	// MarkRepeats has each repeat announced even without a progress token, for a caller that keeps count.
	MarkRepeats bool
}
