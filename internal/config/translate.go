package config

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/holdfast-mcp/holdfast/internal/document"
)

// foreignKeys are the keys of an entry that other clients add to holdfast's, or
// write in more shapes.
type foreignKeys struct {
	Command     *document.Node `json:"command"`
	Args        *document.Node `json:"args"`
	Env         *document.Node `json:"env"`
	Environment *document.Node `json:"environment"`
	EnvVars     *document.Node `json:"env_vars"`

	Type           *document.Node `json:"type"`
	TransportType  *document.Node `json:"transportType"`
	HTTPURL        string         `json:"httpUrl"`
	ServerURL      string         `json:"serverUrl"`
	Headers        *document.Node `json:"headers"`
	HTTPHeaders    *document.Node `json:"http_headers"`
	EnvHTTPHeaders *document.Node `json:"env_http_headers"`
	BearerVariable string         `json:"bearer_token_env_var"`
	OAuth          *document.Node `json:"oauth"`
	Auth           *document.Node `json:"auth"`
	Scopes         []string       `json:"scopes"`

	Enabled       *bool    `json:"enabled"`
	EnabledTools  []string `json:"enabled_tools"`
	DeniedTools   []string `json:"disabled_tools"`
	DisabledTools []string `json:"disabledTools"`

	Timeout        *document.Node `json:"timeout"`
	StartupSeconds *document.Node `json:"startup_timeout_sec"`
	StartupMillis  *document.Node `json:"startup_timeout_ms"`
	ToolSeconds    *document.Node `json:"tool_timeout_sec"`
}

// A translation turns one declaration into an entry. It goes on after an error,
// and keeps the first.
type translation struct {
	Declaration
	keys  foreignKeys
	entry Entry
	err   error
}

// Entry translates d into holdfast's dialect.
func (d Declaration) Entry() (Entry, error) {
	t := translation{Declaration: d}
	if d.Name == "" {
		return Entry{}, d.Node.Errorf("a server's name cannot be empty")
	}
	if err := decodeObject(d.Node, amongOthers, &t.entry, &t.keys); err != nil {
		return Entry{}, err
	}
	t.readCommand()
	t.readAddress()
	t.readOAuth()
	t.readTransport()
	t.readRestrictions()
	t.readTimeouts()
	t.entry = t.entry.mapText(func(s string) string { return d.file.anchor(d.dialect.translate(s)) })
	t.readVariableHeaders()
	t.entry.workspace = cmp.Or(d.Project, d.file.workspace)
	return t.entry, t.err
}

func (t *translation) fail(err error) { t.err = cmp.Or(t.err, err) }

// scalar accepts a number or a boolean where text is meant, as VS Code does.
func (t *translation) scalar(n *document.Node) string {
	if !n.Is(document.Number) && !n.Is(document.Bool) {
		t.fail(n.Want(document.String))
	}
	return n.Text
}

func (t *translation) list(n *document.Node) []string {
	if n == nil || n.Is(document.Null) {
		return nil
	}
	t.fail(n.Want(document.Array))
	var items []string
	for _, item := range n.Children() {
		items = append(items, t.scalar(item))
	}
	return items
}

// table merges objects of text, and lists apart the keys whose value is null.
func (t *translation) table(objects ...*document.Node) (values map[string]string, nulls []string) {
	values = map[string]string{}
	for _, object := range objects {
		members, err := object.Members()
		t.fail(err)
		for _, member := range members {
			if member.Is(document.Null) {
				nulls = append(nulls, member.Key)
			} else {
				values[member.Key] = t.scalar(member)
			}
		}
	}
	return values, nulls
}

func (t *translation) readCommand() {
	e := &t.entry
	command, args := t.Launch()
	var argv []string
	if command.Is(document.Array) {
		argv = t.list(command)
	} else if command != nil && !command.Is(document.Null) {
		t.fail(command.Want(document.String))
		argv = []string{command.Text}
	}
	if t.keys.Command != nil && (len(argv) == 0 || strings.TrimSpace(argv[0]) == "") && e.URL == "" {
		t.fail(t.keys.Command.Errorf(`"command" is empty`))
	}
	if rest := t.list(args); len(argv) > 0 {
		e.Command, e.Args = argv[0], slices.Concat(argv[1:], rest)
	} else if len(rest) > 0 && e.URL == "" {
		t.fail(args.Errorf(`%q has "args" but no "command"`, t.Name))
	}
	e.Env, e.unset = t.table(t.keys.Env, t.keys.Environment, t.keys.Command.Get("env"))
	for _, variable := range t.keys.EnvVars.Children() {
		e.inherit = append(e.inherit, cmp.Or(variable.Get("name"), variable).Text)
	}
}

// needsItsClient finds what a server would silently lose outside its client.
func (t *translation) needsItsClient() error {
	for _, need := range [][2]string{
		{"sandboxEnabled", "its client runs it in a sandbox"},
		{"remote", "its client runs it on another machine"},
		{"environment_id", "its client runs it in another environment"},
		{"headersHelper", "its client runs a program to get its headers"},
		{"authProviderType", "its client logs in with credentials of its own"},
	} {
		key, loss := need[0], need[1]
		if value := textOf(t.Node.Get(key)); !slices.Contains([]string{"", "false", "null", "local", "dynamic_discovery"}, value) {
			return fmt.Errorf("%s (%s)", loss, key)
		}
	}
	if t.dialect == zed && t.entry.isSettings() {
		return errors.New("an extension of its client starts it")
	}
	return nil
}

func (t *translation) readRestrictions() {
	e := &t.entry
	if t.keys.Enabled != nil && !*t.keys.Enabled {
		e.Disabled = true
	}
	e.ExcludeTools = slices.Concat(e.ExcludeTools, t.keys.DeniedTools, t.keys.DisabledTools)
	allowed := t.keys.EnabledTools
	if allowed == nil && t.dialect == gemini {
		allowed = e.IncludeTools
	}
	// To these clients an empty list allows nothing, where to holdfast it allows all.
	if allowed != nil && len(allowed) == 0 {
		e.ExcludeTools = []string{"*"}
	}
	if len(e.IncludeTools) == 0 {
		e.IncludeTools = allowed
	} else if t.keys.EnabledTools != nil {
		t.fail(t.Node.Get("enabled_tools").Errorf(`"enabled_tools" and "includeTools" mean the same; remove one`))
	}
	t.file.restrict(e, t.Name, t.dialect)
}

func (t *translation) readTimeouts() {
	e, timeout, unit := &t.entry, t.keys.Timeout, t.dialect.timeoutUnit
	start := cmp.Or(t.duration(t.keys.StartupSeconds, time.Second), t.duration(t.keys.StartupMillis, time.Millisecond))
	call := t.duration(t.keys.ToolSeconds, time.Second)
	switch {
	case timeout == nil:
	case unit == 0:
		e.warnings = append(e.warnings, timeout.Errorf(`"timeout" is ignored, since its unit differs between clients; write "callTimeout", such as "60s"`).Error())
	case timeout.Is(document.Object): // opencode's second format
		start = t.duration(timeout.Get("startup"), unit)
		call = t.duration(cmp.Or(timeout.Get("execution"), timeout.Get("request")), unit)
	default:
		call = t.duration(timeout, unit)
	}
	e.StartTimeout, e.CallTimeout = cmp.Or(e.StartTimeout, start), cmp.Or(e.CallTimeout, call)
}

func (t *translation) duration(n *document.Node, unit time.Duration) time.Duration {
	if n == nil {
		return 0
	}
	const century = 100 * 365 * 24 * time.Hour
	count, err := strconv.ParseFloat(n.Text, 64)
	if err != nil || math.IsNaN(count) || count < 0 {
		t.fail(n.Errorf("%s must be a number, 0 or more", n.Name()))
		return 0
	}
	return time.Duration(min(count*float64(unit), float64(century)))
}
