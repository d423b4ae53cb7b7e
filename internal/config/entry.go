package config

import (
	"time"
)

// Entry is a server as holdfast's own file gives it, with its placeholders
// unexpanded. One with no Command or URL holds the settings for a wrapped
// server of the same name.
type Entry struct {
	Command string            `json:"command,omitzero" jsonschema:"The program that starts a stdio server."`
	Args    []string          `json:"args,omitzero" jsonschema:"The program's arguments."`
	Env     map[string]string `json:"env,omitzero" jsonschema:"Variables to add to the program's environment."`
	EnvFile string            `json:"envFile,omitzero" jsonschema:"A .env file with more variables. env wins over it."`
	Cwd     string            `json:"cwd,omitzero" jsonschema:"The folder in which the program runs."`

	URL     string            `json:"url,omitzero" jsonschema:"The address of a remote server."`
	Type    string            `json:"type,omitzero" jsonschema:"The transport. Without it, holdfast finds out."`
	Headers map[string]string `json:"headers,omitzero" jsonschema:"Headers to send to a remote server."`
	OAuth   *OAuth            `json:"oauth,omitzero" jsonschema:"How to log in to a remote server, where discovery is not enough."`

	Disabled     bool        `json:"disabled,omitzero" jsonschema:"Never start this server."`
	Share        string      `json:"share,omitzero" jsonschema:"Which callers share one connection."`
	Idempotent   Idempotence `json:"idempotent,omitzero" jsonschema:"Globs of the tools that may run again after a lost answer, or \"hinted\" to believe the server."`
	Approve      []string    `json:"approve,omitzero" jsonschema:"Globs of the tools whose calls are held until a person decides."`
	IncludeTools []string    `json:"includeTools,omitzero" jsonschema:"Globs of the only tools to offer. Empty means all."`
	ExcludeTools []string    `json:"excludeTools,omitzero" jsonschema:"Globs of the tools to hide. They win over includeTools."`

	StartTimeout time.Duration `json:"startTimeout,omitzero" jsonschema:"How long a start may take; 0 is no limit."`
	CallTimeout  time.Duration `json:"callTimeout,omitzero" jsonschema:"How long a call may take; 0 is no limit."`
	IdleStop     time.Duration `json:"idleStop,omitzero" jsonschema:"An unused server stops after this long; 0 is never."`

	// The rest is what only another client's dialect can say.
	workspace   string   // the folder that the file belongs to; empty for the caller's
	inherit     []string // variables to pass on if they are set
	unset       []string // variables to withhold
	unsupported error    // why only its own client can run the server
	warnings    []string
}

// OAuth describes a client that is registered with a remote server's provider.
type OAuth struct {
	ClientID          string   `json:"clientId,omitzero" jsonschema:"The id of a client registered beforehand."`
	ClientSecret      string   `json:"clientSecret,omitzero" jsonschema:"That client's secret, best given as ${VARIABLE}."`
	ClientMetadataURL string   `json:"clientMetadataUrl,omitzero" jsonschema:"The URL of a client metadata document."`
	Issuer            string   `json:"issuer,omitzero" jsonschema:"The provider with which the client is registered."`
	Scopes            []string `json:"scopes,omitzero" jsonschema:"The scopes to ask for."`
	CallbackPort      int      `json:"callbackPort,omitzero" jsonschema:"The loopback port of the registered redirect URI."`
	Grant             string   `json:"grant,omitzero" jsonschema:"client_credentials logs in without a person."`
}

// Idempotence names the tools that may run again. It is written as a list of
// globs, or as "hinted".
type Idempotence struct {
	Tools  []string
	Hinted bool
}

const hinted = "hinted"

// choices are the values that a key may have, wherever it appears.
var choices = map[string][]string{
	"type":  {"stdio", "http", "sse"},
	"share": {"workspace", "session", "all"},
	"grant": {"authorization_code", "client_credentials"},
}

// Unsupported returns why the entry works only in its own client, or nil.
func (e Entry) Unsupported() error { return e.unsupported }

func (e Entry) isSettings() bool { return e.Command == "" && e.URL == "" && e.unsupported == nil }

// mapText returns a copy of e with f applied wherever a placeholder may stand.
func (e Entry) mapText(f func(string) string) Entry {
	e.Command, e.Args, e.Env = f(e.Command), mapList(e.Args, f), mapValues(e.Env, f)
	e.EnvFile, e.Cwd = f(e.EnvFile), f(e.Cwd)
	e.URL, e.Headers = f(e.URL), mapValues(e.Headers, f)
	if e.OAuth != nil {
		o := *e.OAuth
		o.ClientID, o.ClientSecret, o.Scopes = f(o.ClientID), f(o.ClientSecret), mapList(o.Scopes, f)
		o.ClientMetadataURL, o.Issuer = f(o.ClientMetadataURL), f(o.Issuer)
		e.OAuth = &o
	}
	return e
}

func mapList(list []string, f func(string) string) []string {
	var mapped []string
	for _, item := range list {
		mapped = append(mapped, f(item))
	}
	return mapped
}

func mapValues(values map[string]string, f func(string) string) map[string]string {
	if len(values) == 0 {
		return nil
	}
	mapped := make(map[string]string, len(values))
	for key, value := range values {
		mapped[key] = f(value)
	}
	return mapped
}
