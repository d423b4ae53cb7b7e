package config

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/holdfast-mcp/holdfast/internal/document"
)

// RemoteKeys are the keys, in any dialect, that say how to reach a remote server.
var RemoteKeys = []string{
	"type", "transportType", "url", "httpUrl", "serverUrl",
	"headers", "http_headers", "env_http_headers", "bearer_token_env_var", "oauth", "auth", "scopes",
}

var variableUse = regexp.MustCompile(`\$\$\{|\$\{(?:env:)?(` + variableName + `)(?:\}|:-)`)

// Remote returns the part of e that says how to reach its server, fit for
// holdfast's own file, with the variables that its placeholders read.
func (e Entry) Remote() (remote Entry, variables []string, err error) {
	remote = Entry{URL: e.URL, Type: e.Type, Headers: e.Headers, OAuth: e.OAuth}
	remote.mapText(func(s string) string {
		for _, use := range variableUse.FindAllStringSubmatch(s, -1) {
			if _, predefined := new(expansion).predefined(use[1]); use[1] != "" && !predefined {
				variables = append(variables, use[1])
			}
		}
		return s
	})
	if slices.ContainsFunc(variables, func(name string) bool { return strings.HasPrefix(name, inputPrefix) }) {
		return Entry{}, nil, errors.New("it needs an input that only its client holds")
	}
	slices.Sort(variables)
	return remote, slices.Compact(variables), nil
}

// Fingerprint is equal for entries that would be written alike.
func (e Entry) Fingerprint() string {
	data, _ := marshal(e) // fails for no Entry
	return digest(data)
}

// Stdio returns the members with which d's client runs argv, and passes the
// named variables on to it.
func (d Declaration) Stdio(doc *document.Document, argv, variables []string) []document.Member {
	members := []document.Member{{Key: "command", Source: document.Quote(argv[0])}, {Key: "args", Source: document.List(argv[1:]...)}}
	kind, env := "stdio", "env"
	if d.dialect == opencode {
		members, kind, env = []document.Member{{Key: "command", Source: document.List(argv...)}}, "local", "environment"
	}
	if d.Node.Get("type") != nil {
		members = append(members, document.Member{Key: "type", Source: document.Quote(kind)})
	}
	if len(variables) == 0 {
		return members
	}
	if d.dialect == codex {
		return append(members, document.Member{Key: "env_vars", Source: document.List(variables...)})
	}
	var passed []document.Member
	for _, name := range variables {
		passed = append(passed, document.Member{Key: name, Source: document.Quote(fmt.Sprintf(d.dialect.variable, name))})
	}
	return append(members, document.Member{Key: env, Source: doc.Object(passed...)})
}
