package config

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/holdfast-mcp/holdfast/internal/document"
)

func (t *translation) readAddress() {
	t.entry.URL = cmp.Or(t.keys.HTTPURL, t.entry.URL, t.keys.ServerURL)
	t.entry.Headers, _ = t.table(t.keys.Headers, t.keys.HTTPHeaders)
}

// readVariableHeaders reads Codex's headers, which name a variable in place of a value.
func (t *translation) readVariableHeaders() {
	headers, _ := t.table(t.keys.EnvHTTPHeaders)
	for name, variable := range headers {
		headers[name] = "${" + variable + ":-}"
	}
	if t.keys.BearerVariable != "" {
		headers["Authorization"] = "Bearer ${" + t.keys.BearerVariable + "}"
	}
	if len(headers) > 0 {
		maps.Copy(headers, t.entry.Headers)
		t.entry.Headers = headers
	}
}

// foreignOAuth are other clients' names for the fields of [OAuth].
type foreignOAuth struct {
	CursorID     string `json:"CLIENT_ID"`
	CursorSecret string `json:"CLIENT_SECRET"`
	ID           string `json:"client_id"`
	Secret       string `json:"client_secret"`
	Port         int    `json:"callback_port"`
	Scope        string `json:"scope"`

	Scopes *document.Node `json:"scopes"`
}

func (t *translation) readOAuth() {
	var o OAuth
	var other foreignOAuth
	// opencode writes false for a server that needs no login.
	if n := cmp.Or(t.keys.OAuth, t.keys.Auth); n.Is(document.Object) {
		t.fail(decodeObject(n, amongOthers, &o, &other))
	} else if n = t.keys.OAuth; n != nil && !n.Is(document.Bool) {
		t.fail(n.Want(document.Object))
	}
	o.ClientID = cmp.Or(o.ClientID, other.ID, other.CursorID)
	o.ClientSecret = cmp.Or(o.ClientSecret, other.Secret, other.CursorSecret)
	o.CallbackPort = cmp.Or(o.CallbackPort, other.Port)
	if other.Scopes.Is(document.String) {
		other.Scope, other.Scopes = other.Scopes.Text, nil
	}
	o.Scopes = slices.Concat(t.list(other.Scopes), strings.Fields(other.Scope), t.keys.Scopes)
	if !reflect.ValueOf(o).IsZero() {
		t.entry.OAuth = &o
	}
}

func (t *translation) readTransport() {
	e := &t.entry
	named := cmp.Or(t.keys.Type, t.keys.TransportType)
	if named != nil {
		t.fail(named.Want(document.String))
	}
	switch kind := separators.Replace(strings.ToLower(textOf(named))); kind {
	case "":
		if e.Command != "" && e.URL != "" {
			t.fail(t.Node.Errorf(`%q has both a command and a URL; remove one, or set "type"`, t.Name))
		}
		if t.keys.HTTPURL != "" {
			e.Type = "http"
		}
	case "stdio", "local":
		if e.URL = ""; e.Command == "" {
			t.fail(named.Errorf(`a server of this type needs a "command"`))
		}
	case "http", "streamablehttp", "sse", "remote":
		if e.Command = ""; e.URL == "" {
			t.fail(named.Errorf(`a server of this type needs a "url"`))
		}
		// VS Code and opencode fall back from one HTTP transport to the other.
		if kind != "remote" && (kind != "http" || t.dialect != vscode) {
			e.Type = strings.TrimPrefix(kind, "streamable")
		}
	default:
		e.unsupported = named.Errorf(`holdfast knows the types stdio, http and sse, and not this one`)
	}
	e.unsupported = cmp.Or(e.unsupported, t.needsItsClient())
}
