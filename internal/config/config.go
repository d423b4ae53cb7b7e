package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/holdfast-mcp/holdfast/internal/document"
)

// Config is the content of a config file. A zero field was not given, and means
// the default. A duration written as 0 is negative.
type Config struct {
	// Path is absolute. Warnings tell of what was passed over.
	Path     string   `json:"-"`
	Warnings []string `json:"-"`
	// TokenError says why Principals must not be used. It stops only a gateway that asks for
	// tokens: a daemon that a desktop app started has none of their variables, and needs none.
	TokenError error `json:"-"`

	Servers         map[string]Entry     `json:"mcpServers,omitzero" jsonschema:"The servers, by name."`
	Principals      map[string]Principal `json:"principals,omitzero" jsonschema:"Who may use the gateway: token holders, OIDC subjects, and OIDC groups as group:NAME."`
	OIDC            *OIDC                `json:"oidc,omitzero" jsonschema:"The provider whose access tokens are accepted."`
	Hosts           []string             `json:"hosts,omitzero" jsonschema:"More names to accept in a request's Host header."`
	TaskAfter       time.Duration        `json:"taskAfter,omitzero" jsonschema:"A call that runs longer becomes a task, if its client allows."`
	DrainTimeout    time.Duration        `json:"drainTimeout,omitzero" jsonschema:"How long running calls get to finish when a server or the gateway stops."`
	Retention       time.Duration        `json:"retention,omitzero" jsonschema:"How long finished calls and tasks are kept. Idempotency keys stay for at least 24 hours."`
	ApprovalTimeout time.Duration        `json:"approvalTimeout,omitzero" jsonschema:"How long a held call waits for a decision."`
	IgnoreEnv       []string             `json:"ignoreEnv,omitzero" jsonschema:"Globs of more variables that the shim does not pass on."`
	ToolSearch      bool                 `json:"toolSearch,omitzero" jsonschema:"List search_tools and call_tool in place of every tool."`
	Audit           Audit                `json:"audit,omitzero" jsonschema:"What the audit log holds beyond who called what."`
	Limits          Limits               `json:"limits,omitzero" jsonschema:"Bounds on what clients and servers may use."`

	projects map[string]project // by folder
}

// OIDC names a provider of access tokens.
type OIDC struct {
	Issuer   string `json:"issuer" jsonschema:"The provider's URL."`
	Audience string `json:"audience" jsonschema:"The audience that a token must name: the gateway's URL, as a rule."`
}

// Audit says what the audit log holds beyond who called what.
type Audit struct {
	Arguments bool `json:"arguments,omitzero" jsonschema:"Record each call's arguments."`
	Results   bool `json:"results,omitzero" jsonschema:"Record each call's result."`
}

// Limits bound what clients and servers may use.
type Limits struct {
	Sessions             int           `json:"sessions,omitzero" jsonschema:"Open sessions in all."`
	SessionsPerPrincipal int           `json:"sessionsPerPrincipal,omitzero" jsonschema:"Open sessions of one principal."`
	SessionIdle          time.Duration `json:"sessionIdle,omitzero" jsonschema:"An unused session ends after this long; 0 is never."`
	MessageBytes         int           `json:"messageBytes,omitzero" jsonschema:"The largest message."`
	Processes            int           `json:"processes,omitzero" jsonschema:"Server processes at once."`
	CallsInFlight        int           `json:"callsInFlight,omitzero" jsonschema:"Calls that one principal may have running."`
	CallsPerSecond       int           `json:"callsPerSecond,omitzero" jsonschema:"Calls that one principal may start each second."`
	StreamBytes          int           `json:"streamBytes,omitzero" jsonschema:"What is buffered for one slow reader."`
	StoreBytes           int64         `json:"storeBytes,omitzero" jsonschema:"The size of the store."`
}

// DefaultPath returns where holdfast's own file is, whether or not it exists.
func DefaultPath() (string, error) {
	base := os.Getenv("XDG_CONFIG_HOME")
	if !filepath.IsAbs(base) {
		var err error
		if base, err = os.UserConfigDir(); err != nil {
			return "", fmt.Errorf("no config folder: %w; name a file with --config", err)
		}
	}
	return filepath.Join(base, "holdfast", "config.json"), nil
}

// locate makes path absolute. An empty one stands for the default.
func locate(path string) (string, error) {
	if path == "" {
		return DefaultPath()
	}
	return filepath.Abs(path)
}

// Load reads the file at path, in any dialect. An empty path stands for the
// default file, which need not exist.
func Load(path string) (*Config, error) {
	located, data, err := read(path)
	if err != nil {
		return nil, err
	}
	return load(located, data)
}

func read(path string) (located string, data []byte, err error) {
	if located, err = locate(path); err != nil {
		return "", nil, err
	}
	data, err = document.ReadFile(located)
	if errors.Is(err, fs.ErrNotExist) {
		if standard, _ := DefaultPath(); located == standard {
			return located, nil, nil
		}
		err = fmt.Errorf("config file %s: %w", located, fs.ErrNotExist)
	}
	return located, data, err
}

func load(path string, data []byte) (*Config, error) {
	doc, err := document.Parse(path, data)
	if err != nil {
		return nil, err
	}
	c, err := parse(doc)
	if err != nil {
		return nil, err
	}
	c.TokenError = c.expandTokens(doc.Root.Get("principals"))
	return c, nil
}

// otherKeys claims the keys that [Declarations] reads, and a client's own that look like slips for ours.
type otherKeys struct {
	Audio *document.Node `json:"audio"` // Zed's, and not "audit"
	Own   *document.Node `json:"mcpServers"`
	Codex *document.Node `json:"mcp_servers"`
}

// parse reads a document without looking at the environment.
func parse(doc *document.Document) (*Config, error) {
	c := &Config{Path: doc.Path}
	if err := decodeObject(doc.Root, amongOthers, c, new(otherKeys)); err != nil {
		return nil, err
	}
	for key, d := range map[string]time.Duration{"retention": c.Retention, "approvalTimeout": c.ApprovalTimeout} {
		if d != 0 && d < time.Second {
			return nil, doc.Root.Get(key).Errorf("%q must be a second or more", key)
		}
	}
	if err := c.checkPrincipals(doc.Root); err != nil {
		return nil, err
	}
	if err := c.readServers(doc); err != nil {
		return nil, err
	}
	return c, nil
}

func (c *Config) readServers(doc *document.Document) error {
	declarations, err := Declarations(doc)
	if err != nil {
		return err
	}
	c.Servers, c.projects = map[string]Entry{}, readProjects(doc.Root)
	for _, d := range declarations {
		entry, err := d.Entry()
		if err != nil {
			return err
		}
		c.Warnings = append(c.Warnings, entry.warnings...)
		servers := c.Servers
		if d.Project != "" {
			servers = c.projects[d.Project].servers
		}
		if _, taken := servers[d.Name]; taken {
			return d.Node.Errorf("the server %q appears twice; remove one", d.Name)
		}
		servers[d.Name] = entry
	}
	if len(declarations) == 0 && len(doc.Root.Children()) > 0 && doc.Root.Get("mcpServers") == nil {
		c.Warnings = append(c.Warnings, fmt.Sprintf(`%s lists no servers; they go under "mcpServers"`, c.Path))
	}
	return nil
}
