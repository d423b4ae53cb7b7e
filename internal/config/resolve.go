package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/joho/godotenv"
	"golang.org/x/net/http/httpguts"

	"github.com/holdfast-mcp/holdfast/internal/document"
	"github.com/holdfast-mcp/holdfast/internal/wire"
	"github.com/holdfast-mcp/holdfast/pool"
)

// A Caller is the process whose folder and environment a server starts from: the
// gateway itself, or a shim.
type Caller struct {
	Dir string
	Env []string
	// Keep names the variables that a stdio server gets even if they would be dropped.
	Keep []string
}

// Served returns the servers as `serve` runs them: each has its own env and a
// base set of variables, and so never sees another's secret.
func (c *Config) Served(caller Caller) []pool.Server {
	return newResolver(caller, baseOnly).servers(c.entriesIn(caller.Dir))
}

// ForShim returns the servers as they run for a shim, with its environment less
// what only identifies a window.
func (c *Config) ForShim(caller Caller) []pool.Server {
	return newResolver(caller, c.notOfTheWindow).servers(c.entriesIn(caller.Dir))
}

// Single returns the one server of `serve -- COMMAND`, which is called
// "default" and inherits all but holdfast's own variables.
func (c *Config) Single(argv []string, caller Caller) pool.Server {
	return c.wrap("default", argv, newResolver(caller, allButOurs))
}

// Wrapped returns the server of `stdio -- COMMAND`. Without a name, it gets one
// from its command.
func (c *Config) Wrapped(name string, argv []string, caller Caller) pool.Server {
	r := newResolver(caller, c.notOfTheWindow)
	if name == "" {
		x := expansion{env: r.env}
		name = nameOf(append(x.splitCommand(argv[0], r.dir), argv[1:]...))
	}
	return c.wrap(name, argv, r)
}

func (c *Config) wrap(name string, argv []string, r resolver) pool.Server {
	e := c.settingsOf(name)
	// The client or the shell has expanded these already.
	e.Command, e.Args, e.workspace = literal(argv[0]), mapList(argv[1:], literal), ""
	return r.server(name, e)
}

// settingsOf returns the entry for a wrapped server of that name, which may be empty.
func (c *Config) settingsOf(name string) Entry {
	if e := c.Servers[name]; e.isSettings() {
		return e
	}
	return Entry{}
}

// OAuthOf returns the expanded OAuth settings of a server that this package resolved.
func OAuthOf(s pool.Server) (settings OAuth) {
	_ = wire.Unmarshal(wire.Raw(s.Login), &settings) // most servers have none
	return settings
}

// AsClient returns the server as its own client would start it for caller.
func (e Entry) AsClient(name string, caller Caller) pool.Server {
	return newResolver(caller, func(string, string) bool { return true }).server(name, e)
}

type resolver struct {
	dir            string
	env, inherited environment
}

func newResolver(caller Caller, inherits policy) resolver {
	env := parseEnvironment(caller.Env)
	return resolver{caller.Dir, env, env.filter(func(name, value string) bool {
		return inherits(name, value) || slices.ContainsFunc(caller.Keep, func(kept string) bool { return envKey(kept) == envKey(name) })
	})}
}

func (r resolver) servers(entries map[string]Entry) []pool.Server {
	var servers []pool.Server
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		if e, ok := entries[name].withoutShim(); ok && !e.isSettings() {
			servers = append(servers, r.server(name, e))
		}
	}
	return servers
}

// withoutShim returns the entry that an imported one wraps. It reports false
// for a shim that wraps nothing, which would only lead back to holdfast.
func (e Entry) withoutShim() (Entry, bool) {
	wrapped, isShim := Unwrap(append([]string{e.Command}, e.Args...))
	if len(wrapped) > 0 {
		e.Command, e.Args = wrapped[0], wrapped[1:]
	}
	return e, !isShim || len(wrapped) > 0
}

func (r resolver) server(name string, e Entry) pool.Server {
	s := pool.Server{
		Name: name, Disabled: e.Disabled,
		Idempotent: e.Idempotent.Tools, Hinted: e.Idempotent.Hinted, Approve: e.Approve,
		IncludeTools: e.IncludeTools, ExcludeTools: e.ExcludeTools,
		StartTimeout: e.StartTimeout, CallTimeout: e.CallTimeout, IdleStop: e.IdleStop,
	}
	x := expansion{env: r.env, workspace: cmp.Or(e.workspace, r.dir)}
	if e.URL != "" {
		x.remote(&s, e.mapText(x.expand))
	} else {
		r.stdio(&s, e.mapText(x.expand), &x)
	}
	s.Share = shareOf(e.Share, s)
	s.Broken = cmp.Or(e.unsupported, x.err)
	return s
}

func shareOf(share string, s pool.Server) pool.Share {
	switch {
	case share == "all":
		return pool.ShareAll
	case share == "session", share == "" && holdsClientState.MatchString(s.Command+" "+strings.Join(s.Args, " ")):
		return pool.ShareSession
	}
	return pool.ShareWorkspace
}

func (x *expansion) remote(s *pool.Server, e Entry) {
	s.URL, s.Transport = strings.TrimSpace(e.URL), e.Type
	if u, err := url.Parse(s.URL); x.err == nil && (err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https") {
		x.fail(errors.New(`its "url" is not an address that begins with http:// or https://`))
	}
	if e.OAuth != nil {
		s.Login = string(wire.Marshal(e.OAuth))
	}
	s.Header = http.Header{}
	for _, name := range slices.Sorted(maps.Keys(e.Headers)) {
		switch value := strings.TrimSpace(e.Headers[name]); {
		case !httpguts.ValidHeaderFieldName(name):
			x.fail(errors.New("the name of one of its headers holds a character that HTTP forbids, such as a space or a colon"))
		case !httpguts.ValidHeaderFieldValue(value):
			x.fail(fmt.Errorf("its header %s holds a line break or another control character", name))
		case value != "":
			s.Header.Set(name, value)
		}
	}
}

func (r resolver) stdio(s *pool.Server, e Entry, x *expansion) {
	s.Dir = within(x.workspace, x.tilde(e.Cwd))
	argv := mapList(append(x.splitCommand(e.Command, s.Dir), e.Args...), x.tilde)
	s.Command, s.Args = argv[0], argv[1:]
	if s.Command == "" && x.err == nil {
		x.fail(errors.New(`its "command" is empty`))
	}

	own := x.ownVariables(e)
	env := maps.Clone(r.inherited)
	env.set("PWD", s.Dir)
	maps.Copy(env, own)
	for _, name := range e.unset {
		delete(env, envKey(name))
	}
	s.Env = env.list()
	s.CacheKey = digest([]byte(strings.Join(own.list(), "\x00")))
}

// ownVariables returns the variables that e itself gives its server.
func (x *expansion) ownVariables(e Entry) environment {
	own := environment{}
	for _, name := range e.inherit {
		if value, ok := x.env.lookup(name); ok {
			own.set(name, value)
		}
	}
	for name, value := range x.envFile(e.EnvFile) {
		own.set(name, value)
	}
	for name, value := range e.Env {
		own.set(name, value)
	}
	return own
}

func (x *expansion) envFile(path string) map[string]string {
	if path == "" {
		return nil
	}
	path = within(x.workspace, x.tilde(path))
	data, err := document.ReadFile(path)
	if err != nil {
		x.fail(fmt.Errorf("reading its envFile: %w", err))
		return nil
	}
	values, err := godotenv.UnmarshalBytes(bytes.TrimPrefix(data, []byte("\ufeff")))
	if err != nil {
		// The parser's own message quotes the file.
		x.fail(fmt.Errorf("its envFile %s has a line that is not NAME=VALUE, or a quote that is not closed", path))
	}
	return values
}
