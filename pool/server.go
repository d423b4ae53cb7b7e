package pool

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"
)

// Share says which callers may use the same connection to a server.
type Share uint8

const (
	// ShareWorkspace shares a connection between callers whose principal and recipe are equal.
	ShareWorkspace Share = iota
	// ShareSession gives each session its own connection. A view with no session counts as its principal.
	ShareSession
	// ShareAll shares one connection across principals. The server is offered no sampling,
	// elicitation or roots, and its logs go to [Pool.Logs] only.
	ShareAll
)

// String returns the name that configuration files use.
func (s Share) String() string {
	switch s {
	case ShareSession:
		return "session"
	case ShareAll:
		return "all"
	default:
		return "workspace"
	}
}

// What a zero duration in a [Server] stands for.
const (
	DefaultStartTimeout = 2 * time.Minute
	DefaultCallTimeout  = 30 * time.Minute
	DefaultIdleStop     = 15 * time.Minute
)

// Server describes an MCP server: how to reach it, and the rules for using it.
//
// The fields from Name to Share are its recipe. Changing one of them replaces the server's
// connections; changing any other field leaves them running.
type Server struct {
	Name string

	// Command starts a stdio server, in Dir. Env is its whole environment, as NAME=VALUE;
	// nil stands for that of this process.
	Command string
	Args    []string
	Env     []string
	Dir     string

	// URL reaches a remote server. Transport is "http", "sse", or empty to find out.
	URL       string
	Header    http.Header
	Transport string
	// Login is for [Options.Credentials], which alone reads it: whatever that needs to know besides the URL.
	Login string

	// Dial opens a stream of newline-delimited JSON-RPC, which is supervised like a process.
	// Functions cannot be compared, so use Args to tell two such recipes of one name apart.
	Dial func(context.Context) (io.ReadWriteCloser, error)

	Share Share

	// Idempotent lists, as globs, the tools that may run again after a lost answer.
	// Hinted adds those that the server itself marks read-only or idempotent.
	Idempotent []string
	Hinted     bool
	// Approve lists, as globs, the tools to mark with [Item.NeedsApproval].
	Approve []string
	// IncludeTools, unless empty, lists the only tools to offer. ExcludeTools wins over it.
	IncludeTools []string
	ExcludeTools []string

	// StartTimeout bounds a start, CallTimeout one attempt at a call, and IdleStop the time that
	// an unused server runs. Zero means the default, and a negative value no limit.
	StartTimeout time.Duration
	CallTimeout  time.Duration
	IdleStop     time.Duration

	// A server that is Disabled, Untrusted or Broken never starts. Broken says why it cannot.
	Disabled  bool
	Untrusted bool
	Broken    error

	// CacheKey, if set, stands for Env in the key of the catalogue cache and in [Placement.Key],
	// so that both survive changes to variables that were merely inherited.
	CacheKey string
}

func (s *Server) validate() error {
	switch {
	case s.Name == "":
		return errors.New("a server needs a name")
	case s.Command == "" && s.URL == "" && s.Dial == nil && s.Broken == nil:
		return fmt.Errorf("server %q needs a command or a URL", s.Name)
	}
	return nil
}

// clone returns a copy that the caller's later edits cannot reach.
func (s Server) clone() *Server {
	for _, list := range []*[]string{&s.Args, &s.Env, &s.Idempotent, &s.Approve, &s.IncludeTools, &s.ExcludeTools} {
		*list = slices.Clone(*list)
	}
	s.Header = s.Header.Clone()
	return &s
}

// withRecipeOf returns a server with the rules of s, reached in the way that other is.
func (s Server) withRecipeOf(other *Server) Server {
	s.Command, s.Args, s.Env, s.Dir = other.Command, other.Args, other.Env, other.Dir
	s.URL, s.Header, s.Transport, s.Login = other.URL, other.Header, other.Transport, other.Login
	s.Dial, s.CacheKey = other.Dial, other.CacheKey
	return s
}

// sameRules reports whether s and other agree in all but their recipes.
func (s *Server) sameRules(other *Server) bool {
	return slices.Equal(s.Idempotent, other.Idempotent) && s.Hinted == other.Hinted &&
		slices.Equal(s.Approve, other.Approve) &&
		slices.Equal(s.IncludeTools, other.IncludeTools) && slices.Equal(s.ExcludeTools, other.ExcludeTools) &&
		s.StartTimeout == other.StartTimeout && s.CallTimeout == other.CallTimeout && s.IdleStop == other.IdleStop &&
		s.Disabled == other.Disabled && s.Untrusted == other.Untrusted &&
		fmt.Sprint(s.Broken) == fmt.Sprint(other.Broken)
}

func (s *Server) remote() bool { return s.URL != "" && s.Dial == nil }

func (s *Server) transport() string {
	switch {
	case s.Dial != nil:
		return "stream"
	case s.URL == "":
		return "stdio"
	case s.Transport == "":
		return "http"
	}
	return s.Transport
}

func (s *Server) startTimeout() time.Duration { return limit(s.StartTimeout, DefaultStartTimeout) }
func (s *Server) callTimeout() time.Duration  { return limit(s.CallTimeout, DefaultCallTimeout) }
func (s *Server) idleStop() time.Duration     { return limit(s.IdleStop, DefaultIdleStop) }

// forever stands for no limit, and can still be added to a time without overflow.
const forever = 100 * 365 * 24 * time.Hour

func limit(set, fallback time.Duration) time.Duration {
	switch {
	case set == 0:
		return fallback
	case set < 0:
		return forever
	}
	return min(set, forever)
}
