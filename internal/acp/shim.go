package acp

import (
	"cmp"
	"slices"

	"github.com/holdfast-mcp/holdfast/internal/config"
	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// Shim says how an agent can start holdfast's shim.
type Shim struct {
	// Program is holdfast's absolute path.
	Program string
	// Env leads the shim to this process's daemon and config. Many agents pass on little of their own.
	Env []Variable
}

// A Variable is an environment variable or a header, as ACP writes them.
type Variable struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// A server is an entry of mcpServers.
type server struct {
	Type    string     `json:"type"`
	Name    string     `json:"name"`
	Command string     `json:"command"`
	Args    []string   `json:"args"`
	Env     []Variable `json:"env"`
	URL     string     `json:"url"`
	Headers []Variable `json:"headers"`
}

// wrapAll returns a session's mcpServers with shims in their places, or nil if there is nothing to wrap.
func (s Shim) wrapAll(servers wire.Raw, group, dir string) wire.Raw {
	var entries []wire.Raw
	if wire.Unmarshal(servers, &entries) != nil {
		return nil
	}
	changed := false
	for i, entry := range entries {
		if shim := s.wrap(entry, group, dir); shim != nil {
			entries[i], changed = shim, true
		}
	}
	if !changed {
		return nil
	}
	return wire.Marshal(entries)
}

// wrap returns nil for an entry that is malformed or of an unknown type, which is the agent's to judge.
func (s Shim) wrap(raw wire.Raw, group, dir string) wire.Raw {
	var given server
	entry, err := wire.ParseObject(raw)
	if err != nil || wire.Unmarshal(raw, &given) != nil {
		return nil
	}
	args := []string{"stdio", "--group=" + group, "--dir=" + dir}
	var env []Variable
	switch kind := cmp.Or(given.Type, "stdio"); {
	case kind == "stdio" && given.Command != "":
		args = append(args, given.shimArgs()...)
	case (kind == "http" || kind == "sse") && given.URL != "":
		args = append(args, "--name="+cmp.Or(given.Name, "remote"), "--remote")
		env = append(env, given.asVariable())
		entry = entry.Without("type", "url", "headers")
	default:
		return nil
	}
	for _, ours := range s.Env {
		if !slices.ContainsFunc(given.Env, func(theirs Variable) bool { return theirs.Name == ours.Name }) {
			env = append(env, ours)
		}
	}
	return entry.With("command", wire.Quote(s.Program)).With("args", wire.Marshal(args)).With("env", extend(entry.Get("env"), env)).Raw()
}

// shimArgs tell the shim what to serve. An entry that is a shim already is not wrapped twice.
func (s server) shimArgs() []string {
	argv := append([]string{s.Command}, s.Args...)
	if _, isShim := config.Unwrap(argv); isShim {
		return s.Args[1:]
	}
	return append([]string{"--name=" + s.Name, "--"}, argv...)
}

// asVariable keeps a remote server's URL and headers off the command line.
func (s server) asVariable() Variable {
	headers := map[string]string{}
	for _, header := range s.Headers {
		if earlier, repeated := headers[header.Name]; repeated {
			header.Value = earlier + ", " + header.Value
		}
		headers[header.Name] = header.Value
	}
	return Variable{config.RemoteVariable, string(wire.Marshal(config.Remote{Type: s.Type, URL: s.URL, Headers: headers}))}
}

// extend adds to a list of variables, and leaves those in it as they were written.
func extend(list wire.Raw, more []Variable) wire.Raw {
	var all []wire.Raw
	_ = wire.Unmarshal(list, &all) // an absent list is empty
	for _, variable := range more {
		all = append(all, wire.Marshal(variable))
	}
	return wire.Marshal(all)
}
