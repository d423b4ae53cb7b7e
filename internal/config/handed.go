package config

import (
	"errors"

	"github.com/holdfast-mcp/holdfast/internal/wire"
	"github.com/holdfast-mcp/holdfast/pool"
)

// RemoteVariable hands a remote server to a shim, as the JSON of a [Remote]. Its URL
// and headers may be secret, and any user can read a command line.
const RemoteVariable = "HOLDFAST_REMOTE"

// Remote is a remote server as a client gave it, with nothing left to expand.
type Remote struct {
	Type    string            `json:"type"`
	URL     string            `json:"url"`
	Headers map[string]string `json:"headers"`
}

// Handed returns the server that is in the caller's [RemoteVariable], under the settings for its name.
func (c *Config) Handed(name string, caller Caller) pool.Server {
	r := newResolver(caller, c.notOfTheWindow)
	text, _ := r.env.lookup(RemoteVariable)
	var given Remote
	if wire.Unmarshal(wire.Raw(text), &given) != nil || given.URL == "" {
		return pool.Server{Name: name, Broken: errors.New(RemoteVariable + " does not give its URL")}
	}
	e := c.settingsOf(name)
	e.URL, e.Type, e.Headers = literal(given.URL), given.Type, mapValues(given.Headers, literal)
	return r.server(name, e)
}
