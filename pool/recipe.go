package pool

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"maps"
	"slices"
	"strings"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/internal/wire"
)

type digest [sha256.Size]byte

func (d digest) String() string { return hex.EncodeToString(d[:]) }

// digestOf hashes lists of strings so that no two ways of splitting them agree.
func digestOf(lists ...[]string) digest {
	var data []byte
	for _, list := range lists {
		data = binary.AppendUvarint(data, uint64(len(list)))
		for _, s := range list {
			data = append(binary.AppendUvarint(data, uint64(len(s))), s...)
		}
	}
	return sha256.Sum256(data)
}

// recipe is what the pool derives, once, from the way that a server is reached.
type recipe struct {
	exact   digest
	shelf   digest // with Server.CacheKey in place of the environment
	secrets *secrets
}

func recipeOf(s *Server) recipe {
	var headers, env []string
	for _, name := range slices.Sorted(maps.Keys(s.Header)) {
		headers = append(headers, name, strings.Join(s.Header[name], "\n"))
	}
	if s.Env == nil {
		env = append(env, "inherited")
	}
	variables := variablesOf(s.Env)
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		env = append(env, name, variables[name])
	}
	address := []string{s.Name, s.transport(), s.Command, s.Dir, s.URL, s.Transport, s.Login}
	r := recipe{exact: digestOf(address, s.Args, headers, env), secrets: secretsOf(s)}
	r.shelf = r.exact
	if s.CacheKey != "" {
		r.shelf = digestOf(address, s.Args, headers, []string{s.CacheKey})
	}
	return r
}

// variablesOf returns an environment by name. As for a process, the last value of a name counts.
func variablesOf(env []string) map[string]string {
	variables := make(map[string]string, len(env))
	for _, assignment := range env {
		name, value, _ := strings.Cut(assignment, "=")
		variables[name] = value
	}
	return variables
}

// caller is all about a view that can lead it to a connection of its own.
type caller struct {
	principal, session  string
	capabilities, roots string // canonical JSON, or empty
	era                 client.Era
}

// key is all that makes two connections differ.
type key struct {
	caller
	recipe digest
	share  Share
}

// keyFor returns the key of the connection that a caller uses for an entry.
func (p *Pool) keyFor(who caller, e *entry) key {
	switch e.server.Share {
	case ShareAll:
		who = caller{era: who.era}
	case ShareWorkspace:
		who.session = ""
	case ShareSession:
	}
	if only, ok := p.cache.onlyEra(e.recipe.shelf); ok {
		who.era = only
	}
	return key{caller: who, recipe: e.recipe.exact, share: e.server.Share}
}

// questionCapabilities are those that change what a server may ask, and so the tools that it lists.
var questionCapabilities = []string{"elicitation", "roots", "sampling"}

// offered returns the part of a client's capabilities that belongs in a recipe.
func offered(capabilities client.Raw) string {
	all, _ := wire.ParseObject(capabilities) // what is not an object declares nothing
	var kept client.Object
	for _, name := range questionCapabilities {
		if value := all.Get(name); value.Kind() == '{' {
			kept = kept.With(name, value)
		}
	}
	if kept == nil {
		return ""
	}
	return canonical(kept.Raw())
}

// canonical spells equal JSON values alike, where it can.
func canonical(value client.Raw) string {
	if tidy := value.Clone(); tidy.Canonicalize() == nil {
		return string(tidy)
	}
	return string(value)
}

func rawOrNil(text string) client.Raw {
	if text == "" {
		return nil
	}
	return client.Raw(text)
}
