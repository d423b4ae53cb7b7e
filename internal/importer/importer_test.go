//go:build unix

package importer

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/holdfast-mcp/holdfast/internal/config"
)

const executable = "/opt/tools/holdfast"

// A laptop is a home folder of its own.
type laptop struct {
	*testing.T
	Importer
	home string
}

func newLaptop(t *testing.T) *laptop {
	home := t.TempDir()
	return &laptop{T: t, home: home,
		Machine:    Machine{OS: "linux", Home: home, Dir: filepath.Join(home, "project"), Getenv: func(string) string { return "" }},
		Executable: executable, StateDir: filepath.Join(home, "state"), ConfigPath: filepath.Join(home, "holdfast", "config.json")}
}

func (l *laptop) must(err error) {
	l.Helper()
	if err != nil {
		l.Fatal(err)
	}
}

func (l *laptop) write(name, text string) string {
	l.Helper()
	path := filepath.Join(l.home, name)
	l.must(os.MkdirAll(filepath.Dir(path), 0o700))
	l.must(os.WriteFile(path, []byte(text), 0o600))
	return path
}

func (l *laptop) read(path string) string {
	l.Helper()
	data, err := os.ReadFile(path)
	l.must(err)
	return string(data)
}

func (l *laptop) want(got, want string) {
	l.Helper()
	if got != want {
		l.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func (l *laptop) run(r Request) *Plan {
	l.Helper()
	plan, err := l.Plan(l.Context(), r)
	l.must(err)
	plan, err = l.Apply(l.Context(), plan)
	l.must(err)
	return plan
}

// eachSample runs a test on every client's file, as Unix and as Windows would save it.
func eachSample(t *testing.T, test func(l *laptop, path, original string)) {
	samples := os.DirFS("../config/testdata/clients")
	err := fs.WalkDir(samples, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || filepath.Ext(name) == ".env" {
			return err
		}
		data, err := fs.ReadFile(samples, name)
		for _, text := range []string{string(data), "\ufeff" + strings.ReplaceAll(string(data), "\n", "\r\n")} {
			t.Run(name, func(t *testing.T) {
				l := newLaptop(t)
				test(l, l.write(name, text), text)
			})
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

// served is all that holdfast understands of a file.
func (l *laptop) served(path string) string {
	l.Helper()
	c, err := config.Load(path)
	l.must(err)
	return fmt.Sprint(c.Served(config.Caller{Dir: "/work/site", Env: []string{"SECRET=hush"}}))
}

func TestImportAndUndo(t *testing.T) {
	eachSample(t, func(l *laptop, path, original string) {
		before := l.served(path)
		plan := l.run(Request{Targets: []string{path}})
		imported := l.read(path)
		if n := strings.Count(imported, executable); n == 0 || n != plan.Count() {
			l.Fatalf("%d changes gave:\n%s", plan.Count(), imported)
		}
		l.want(l.served(path), before)
		l.want(l.read(plan.Files[0].Backup), original)

		l.run(Request{Targets: []string{path}})
		l.want(l.read(path), imported)
		l.run(Request{Undo: true})
		l.want(l.read(path), original)
	})
}

func TestUndoKeepsLaterEdits(t *testing.T) {
	eachSample(t, func(l *laptop, path, original string) {
		l.run(Request{Targets: []string{path}})
		l.must(os.WriteFile(path, []byte(l.read(path)+"\n\n"), 0o600))
		l.run(Request{Undo: true})
		l.want(l.read(path), original+"\n\n")
	})
}

func TestRemoteEntriesMoveAndComeBack(t *testing.T) {
	for _, edit := range []string{"", "\n\n"} {
		eachSample(t, func(l *laptop, path, original string) {
			before := l.served(path)
			l.run(Request{Targets: []string{path}, Remote: true})
			if moved := l.read(path); strings.Contains(moved, "https://tracker") && !strings.Contains(moved, "${input:") {
				l.Errorf("a remote entry stayed:\n%s", moved)
			}
			l.must(os.WriteFile(path, []byte(l.read(path)+edit), 0o600))
			l.run(Request{Undo: true})
			l.want(l.served(path), before)
			if edit == "" {
				l.want(l.read(path), original)
			}
			left, err := config.Entries(l.ConfigPath)
			l.must(err)
			l.want(fmt.Sprint(left), "map[]")
		})
	}
}

func TestWhatImportWrites(t *testing.T) {
	l := newLaptop(t)
	cursor := l.write(".cursor/mcp.json", `{"mcpServers": {
  "notes": {
    "command": "npx", // pinned below
    "args": [
      "notes@1"
    ]
  },
  "tracker": {"url": "https://tracker.example", "headers": {"Authorization": "Bearer ${env:KEY}"}, "disabled": true}
}}`)
	codex := l.write(".codex/config.toml", `[mcp_servers.notes]
command = 'C:\bin\notes' # no arguments

[mcp_servers.tracker]
url = "https://other.example"
bearer_token_env_var = "KEY"
enabled_tools = ["read"]
`)
	l.run(Request{Remote: true})
	l.want(l.read(cursor), `{"mcpServers": {
  "notes": {
    "command": "/opt/tools/holdfast", // pinned below
    "args": [
      "stdio", "--name", "notes", "--", "npx",
      "notes@1"
    ]
  },
  "tracker": {"command": "/opt/tools/holdfast", "args": ["stdio", "tracker"], "env": { "KEY": "${env:KEY}" }, "disabled": true}
}}`)
	l.want(l.read(codex), `[mcp_servers.notes]
command = "/opt/tools/holdfast" # no arguments
args = ["stdio", "--name", "notes", "--", 'C:\bin\notes']

[mcp_servers.tracker]
command = "/opt/tools/holdfast"
args = ["stdio", "tracker-2"]
env_vars = ["KEY"]
enabled_tools = ["read"]
`)
	c, err := config.Load(l.ConfigPath)
	l.must(err)
	var got []string
	for _, s := range c.ForShim(config.Caller{Env: []string{"KEY=hush"}}) {
		got = append(got, s.Name, s.URL, s.Header.Get("Authorization"))
	}
	l.want(fmt.Sprint(got), "[tracker https://tracker.example Bearer hush tracker-2 https://other.example Bearer hush]")
}

func TestAMovedServerStaysWhileUsedOrOnceEdited(t *testing.T) {
	l := newLaptop(t)
	const servers = `{"mcpServers": {"shared": {"url": "https://a.example"}, "edited": {"url": "https://b.example"}}}`
	l.write(".cursor/mcp.json", servers)
	l.write(".claude.json", servers)
	l.run(Request{Remote: true})
	l.must(os.WriteFile(l.ConfigPath, []byte(strings.Replace(l.read(l.ConfigPath), "b.example", "c.example", 1)), 0o600))
	for _, step := range [][2]string{{"cursor", "2"}, {"claude-code", "1"}} {
		l.run(Request{Targets: []string{step[0]}, Undo: true})
		left, err := config.Entries(l.ConfigPath)
		l.must(err)
		l.want(fmt.Sprint(len(left), left["edited"].URL), step[1]+"https://c.example")
	}
}

const oneServer = `{"mcpServers": {"notes": {"command": "notes --key hush", "env": {"KEY": "hush"}}, "far": {"url": "https://hush.example"}}}`

func TestFindsClientsOnEachPlatform(t *testing.T) {
	for platform, names := range map[string][]string{
		"linux":   {".config/Claude/claude_desktop_config.json", ".config/Code/User/profiles/-1a/mcp.json", ".config/zed/settings.json"},
		"darwin":  {"Library/Application Support/Cursor/User/globalStorage/rooveterinaryinc.roo-cline/settings/mcp_settings.json", ".config/zed/settings.json", "project/.mcp.json"},
		"windows": {"AppData/Roaming/Zed/settings.json", "AppData/Local/Packages/Claude_x/LocalCache/Roaming/Claude/claude_desktop_config.json", ".qwen/settings.json"},
	} {
		l := newLaptop(t)
		l.Machine.OS = platform
		for _, name := range names {
			l.write(name, oneServer)
		}
		plan, err := l.Plan(t.Context(), Request{})
		l.must(err)
		l.want(fmt.Sprint(platform, plan.Count()), fmt.Sprint(platform, len(names)))
		l.want(fmt.Sprint(plan.Files[0].Changes), "[{notes  notes … /opt/tools/holdfast stdio --name notes -- notes … } {far    it is remote; --remote moves it behind holdfast}]")
		l.want(l.read(plan.Files[0].Path), oneServer)
	}
}

func TestFilesThatAreLeftAlone(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("needs git")
	}
	l := newLaptop(t)
	tracked, untracked := l.write("project/.mcp.json", oneServer), l.write("project/.cursor/mcp.json", oneServer)
	l.must(exec.Command("git", "init", "-q", l.Machine.Dir).Run())
	l.must(exec.Command("git", "-C", l.Machine.Dir, "add", "-f", ".mcp.json").Run())
	broken := l.write(".gemini/settings.json", "{\n  oops")
	l.must(os.Chmod(l.write(".qwen/settings.json", oneServer), 0o400))

	reasons := map[string]string{}
	for _, f := range l.run(Request{Remote: true}).Files {
		reasons[f.Path] = f.Reason
		if len(f.Wrapped) > 0 || len(f.moved) > 0 {
			t.Errorf("%s was only found in the folder, yet its servers would be started or adopted", f.Path)
		}
	}
	for path, want := range map[string]string{tracked: "version control", broken: "settings.json:2:3", filepath.Join(l.home, ".qwen/settings.json"): "read-only"} {
		if !strings.Contains(reasons[path], want) {
			t.Errorf("%s was left alone because %q, want %q", path, reasons[path], want)
		}
	}
	l.want(l.read(tracked), oneServer)
	l.want(fmt.Sprint(strings.Contains(l.read(untracked), executable)), "true")

	l.want(fmt.Sprint(l.run(Request{Targets: []string{".mcp.json"}}).Count()), "1")
	l.run(Request{Undo: true})
	l.want(l.read(tracked), oneServer)
	if _, err := l.Plan(t.Context(), Request{Targets: []string{broken}}); err == nil {
		t.Error("a broken file that was named gave no error")
	}
}

func TestAFileThatChangesBeforeTheAnswer(t *testing.T) {
	l := newLaptop(t)
	path := l.write(".claude.json", oneServer)
	plan, err := l.Plan(t.Context(), Request{})
	l.must(err)

	l.write(".claude.json", strings.Replace(oneServer, "notes", "other", 1))
	if _, err := l.Apply(t.Context(), plan); err == nil {
		t.Error("a change that was never shown was made")
	}
	l.write(".claude.json", "// elsewhere\n"+oneServer)
	_, err = l.Apply(t.Context(), plan)
	l.must(err)
	l.run(Request{Undo: true})
	l.want(l.read(path), "// elsewhere\n"+oneServer)
}

func TestImportFollowsAMovedHoldfast(t *testing.T) {
	l := newLaptop(t)
	path := l.write(".claude.json", oneServer)
	l.run(Request{})
	imported := l.read(path)
	l.Executable = "/usr/bin/holdfast"
	l.run(Request{})
	l.want(l.read(path), strings.Replace(imported, executable, l.Executable, 1))
	l.run(Request{Undo: true})
	l.want(l.read(path), oneServer)
}
