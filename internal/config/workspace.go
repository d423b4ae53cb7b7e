package config

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/holdfast-mcp/holdfast/internal/document"
	"github.com/holdfast-mcp/holdfast/pool"
)

const (
	workspaceFile = ".mcp.json"
	// maxWorkspaceBytes bounds the work that a folder can cause before it is trusted.
	maxWorkspaceBytes = 256 << 10
)

// A Workspace is a folder with servers of its own. Someone else may have written
// them, so they run only once they are trusted.
type Workspace struct {
	// Dir has its links resolved. Path is that of the .mcp.json in it.
	Dir, Path string
	// Config counts for its servers only.
	Config *Config

	digest string // of the very bytes that Config came from
}

// LoadWorkspace reads the .mcp.json in dir. The error is [fs.ErrNotExist] if
// there is none.
func LoadWorkspace(dir string) (*Workspace, error) {
	dir, err := canonical(dir)
	if err != nil {
		return nil, err
	}
	path := filepath.Join(dir, workspaceFile)
	data, err := document.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if len(data) > maxWorkspaceBytes {
		return nil, fmt.Errorf("%s is larger than %d KiB", path, maxWorkspaceBytes>>10)
	}
	doc, err := document.Parse(path, data)
	if err != nil {
		return nil, err
	}
	c := &Config{Path: path}
	if err := c.readServers(doc); err != nil {
		return nil, err
	}
	return &Workspace{Dir: dir, Path: path, Config: c, digest: digest(data)}, nil
}

func digest(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

func canonical(dir string) (string, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(dir)
}

// InWorkspace returns the servers of [Config.ForShim] and those of w. A folder
// can neither replace a server of the user's nor loosen the user's settings.
func (c *Config) InWorkspace(w *Workspace, trusted bool, caller Caller) []pool.Server {
	r, own := newResolver(caller, c.notOfTheWindow), c.entriesIn(caller.Dir)
	servers := r.servers(own)
	for _, name := range slices.Sorted(maps.Keys(w.Config.Servers)) {
		e, ok := w.Config.Servers[name].withoutShim()
		switch {
		case !ok || e.isSettings() || !own[name].isSettings():
		case trusted:
			servers = append(servers, r.server(name, e.under(own[name])))
		default:
			// Nothing is expanded, since a placeholder can read a file.
			servers = append(servers, pool.Server{Name: name, Command: e.Command, URL: e.URL, Broken: e.unsupported, Untrusted: true})
		}
	}
	return servers
}

// under returns e with the user's settings for its name applied.
func (e Entry) under(settings Entry) Entry {
	e.Disabled = e.Disabled || settings.Disabled
	env := map[string]string{}
	maps.Copy(env, e.Env)
	maps.Copy(env, settings.Env)
	e.Env = env
	e.EnvFile, e.Cwd = cmp.Or(settings.EnvFile, e.EnvFile), cmp.Or(settings.Cwd, e.Cwd)
	e.Approve = slices.Concat(e.Approve, settings.Approve)
	e.ExcludeTools = slices.Concat(e.ExcludeTools, settings.ExcludeTools)
	if len(settings.IncludeTools) > 0 {
		e.IncludeTools = settings.IncludeTools
	}
	if settings.Idempotent.Hinted || settings.Idempotent.Tools != nil {
		e.Idempotent = settings.Idempotent
	}
	e.Share = cmp.Or(settings.Share, e.Share)
	e.StartTimeout = cmp.Or(settings.StartTimeout, e.StartTimeout)
	e.CallTimeout = cmp.Or(settings.CallTimeout, e.CallTimeout)
	e.IdleStop = cmp.Or(settings.IdleStop, e.IdleStop)
	return e
}
