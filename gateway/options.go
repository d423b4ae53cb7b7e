package gateway

import (
	"cmp"
	"log/slog"
	"time"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/internal/wire"
	"github.com/holdfast-mcp/holdfast/pool"
)

// Options are fixed for a Gateway's life. Only StateDir is required.
type Options struct {
	// StateDir holds the embedded store and the cached catalogues. One gateway uses it at a time.
	StateDir string
	// NATS, if it has a URL, replaces the embedded store. Gateways on one cluster are replicas of each other.
	NATS NATS
	// Retention is how long streams and tasks are kept. The default is 24 hours.
	Retention time.Duration
	// StoreBytes bounds the store. The default is 2 GiB.
	StoreBytes int64
	// ApprovalTimeout is how long a held call waits for its verdict. The default is an hour.
	ApprovalTimeout time.Duration

	// Toolsets are servers whose tools are Go functions. One hides a configured server of its name.
	Toolsets []*Toolset

	// Authenticator says who a caller is. Without one, everyone is [Local].
	Authenticator Authenticator
	// Credentials returns what a principal logs in to a remote server with, or nil.
	Credentials func(principal string, s pool.Server) client.Credentials

	Logger   *slog.Logger
	Observer Observer
	// Version is what the gateway reports of itself.
	Version string
}

// NATS names an outside cluster.
type NATS struct {
	// URL names one server, or several with commas between.
	URL string
	// Credentials is the path of a NATS credentials file.
	Credentials string
	// CAFile, CertFile and KeyFile are PEM files for TLS.
	CAFile, CertFile, KeyFile string
}

// Config is what [Gateway.Apply] can change while the gateway runs. A zero field means its default.
type Config struct {
	Servers []pool.Server
	// Single serves the first toolset, or else the first server, at /mcp with its names untouched.
	Single bool
	// Hosts are the names under which the gateway is reached, besides localhost and addresses.
	Hosts []string
	// ToolSearch lists two tools, search_tools and call_tool, in place of every server's.
	ToolSearch bool
	// TaskAfter is how long a call runs before it becomes a task, for a client that has tasks. The default is 20 seconds.
	TaskAfter time.Duration
	// DrainTimeout is how long calls may take to finish at shutdown, or when their server is changed. The default is 30 seconds.
	DrainTimeout time.Duration
	Limits       Limits
}

// Limits bound what clients can ask for.
type Limits struct {
	Sessions             int           // in all; 20,000
	SessionsPerPrincipal int           // 2,000
	SessionIdle          time.Duration // 24 hours; negative for never
	MessageBytes         int           // 64 MiB
	Processes            int           // 200
	CallsInFlight        int           // for each principal on each replica; 10,000
	CallsPerSecond       int           // likewise; 100,000
	StreamBytes          int           // progress and logs buffered for one slow reader; 1 MiB
}

func (c Config) withDefaults() *Config {
	c.TaskAfter = cmp.Or(c.TaskAfter, 20*time.Second)
	c.DrainTimeout = cmp.Or(c.DrainTimeout, 30*time.Second)
	l := &c.Limits
	l.Sessions = cmp.Or(l.Sessions, 20_000)
	l.SessionsPerPrincipal = cmp.Or(l.SessionsPerPrincipal, 2_000)
	l.SessionIdle = cmp.Or(l.SessionIdle, 24*time.Hour)
	l.MessageBytes = cmp.Or(l.MessageBytes, wire.DefaultMaxBytes)
	l.CallsInFlight = cmp.Or(l.CallsInFlight, 10_000)
	l.CallsPerSecond = cmp.Or(l.CallsPerSecond, 100_000)
	l.StreamBytes = cmp.Or(l.StreamBytes, 1<<20)
	return &c
}
