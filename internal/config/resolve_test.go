//go:build unix

package config

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-mcp/holdfast/pool"
)

func TestPlaceholders(t *testing.T) {
	secret := write(t, filepath.Join(t.TempDir(), "secret"), "from a file\n")
	env := parseEnvironment([]string{"A=a", "EMPTY=", "TRICKY=${A}"})
	for text, want := range map[string]string{
		"${A}${env:A}$A":         "aa$A",
		"${EMPTY}|${EMPTY:-x}":   "|x",
		"${NONE:-${A}}${NONE:-}": "a",
		"$${A} ${TRICKY}":        "${A} ${A}",
		"${1%.txt} ${} ${":       "${1%.txt} ${} ${",
		"${file:" + secret + "}": "from a file",
	} {
		x := expansion{env: env}
		wantEqual(t, x.expand(text), want)
		must(t, x.err)
	}
}

func TestABadEntryBreaksOnlyItsServer(t *testing.T) {
	dir := t.TempDir()
	write(t, filepath.Join(dir, "bad.env"), `KEY="hush`)
	servers := loadText(t, `{"mcpServers": {
		"a": {"command": "a", "env": {"KEY": "${NONE}"}},
		"b": {"url": "ftp://user:hush@files.example"},
		"c": {"command": "c", "envFile": "bad.env"},
		"d": {"type": "ws", "url": "wss://tracker.example"},
		"e": {"command": "e", "args": ["${config:editor.fontSize}"]},
		"f": {"url": "https://tracker.example", "headers": {"X-Key": "hush\nmore"}},
		"good": {"command": "good"},
	}}`).Served(Caller{Dir: dir})
	for i, want := range []string{"the variable NONE is not set", "begins with http", "not NAME=VALUE", "knows the types", "only the editor", "X-Key holds a line break"} {
		wantError(t, servers[i].Broken, want)
		if text := fmt.Sprint(servers[i].Broken); strings.Contains(text, "hush") {
			t.Errorf("the cause holds a secret: %s", text)
		}
	}
	must(t, servers[6].Broken)
}

func TestWhatEachServerInherits(t *testing.T) {
	c := loadText(t, `{"ignoreEnv": ["my_*"], "mcpServers": {"f": {"command": "f", "env": {"KEY": "${OWN}"}}}}`)
	caller := Caller{Dir: "/work", Env: []string{"PATH=/bin", "https_proxy=p", "OWN=1", "HOLDFAST_TOKEN=t", "SHLVL=2", "MY_TAB=3"}}
	wantEqual(t, c.Served(caller)[0].Env, []string{"KEY=1", "PATH=/bin", "PWD=/work", "https_proxy=p"})
	wantEqual(t, c.Single([]string{"f"}, caller).Env, []string{"MY_TAB=3", "OWN=1", "PATH=/bin", "PWD=/work", "SHLVL=2", "https_proxy=p"})
	wantEqual(t, c.ForShim(caller)[0].Env, []string{"HOLDFAST_TOKEN=t", "KEY=1", "OWN=1", "PATH=/bin", "PWD=/work", "https_proxy=p"})
}

func TestWindowsDifferOnlyInWhatMatters(t *testing.T) {
	kept := []string{"CLAUDE_CODE_OAUTH_TOKEN=t", "GIT_ASKPASS=/usr/bin/askpass", "PWD=/work", "SSH_AUTH_SOCK=/run/agent"}
	for _, window := range [][]string{
		{"TERM=xterm-kitty", "KITTY_WINDOW_ID=3", "KITTY_PID=77", "WINDOWID=9", "SHLVL=1", "_=/usr/bin/claude", "OLDPWD=/"},
		{"TERM_PROGRAM=iTerm.app", "ITERM_SESSION_ID=w0t1", "TMUX=/tmp/tmux-0,1,0", "TMUX_PANE=%4", "CLAUDECODE=1", "CLAUDE_CODE_SESSION_ID=a"},
		{"VSCODE_PID=5", "VSCODE_GIT_IPC_HANDLE=/run/a.sock", "SSH_ASKPASS=/opt/code/extensions/git/dist/askpass.sh", "CODEX_THREAD_ID=b"},
	} {
		wantEqual(t, new(Config).Wrapped("f", []string{"f"}, Caller{Dir: "/work", Env: slices.Concat(kept, window)}).Env, kept)
	}
}

func TestSettingsReachAWrappedServer(t *testing.T) {
	c := loadText(t, `{"mcpServers": {
		"notes": {"approve": ["write"], "idempotent": "hinted", "idleStop": "0", "share": "all", "callTimeout": "1m"},
		"other": {"command": "other", "disabled": true},
	}}`)
	s := c.Wrapped("notes", []string{"sh", "-c", "echo ${NONE} $${x}"}, testCaller)
	must(t, s.Broken)
	wantEqual(t, []any{s.Args, s.Approve, s.Hinted, s.IdleStop, s.CallTimeout, s.Share},
		[]any{[]string{"-c", "echo ${NONE} $${x}"}, []string{"write"}, true, time.Duration(-1), time.Minute, pool.ShareAll})
	wantEqual(t, c.Wrapped("other", []string{"mine"}, testCaller).Disabled, false)
	wantEqual(t, len(c.Served(testCaller)), 1)
}

func TestCommands(t *testing.T) {
	spaced := write(t, filepath.Join(t.TempDir(), "My App", "run"), "")
	for _, test := range []struct {
		argv, want []string
		name       string
		share      pool.Share
	}{
		{[]string{spaced}, []string{spaced}, "run", pool.ShareWorkspace},
		{[]string{"/no such/run"}, []string{"/no such/run"}, "run", pool.ShareWorkspace},
		{[]string{"'" + spaced + "' -v", "x"}, []string{spaced, "-v", "x"}, "run", pool.ShareWorkspace},
		{[]string{"~/bin/notes", "~/notes", "~other"}, []string{"/home/user/bin/notes", "/home/user/notes", "~other"}, "notes", pool.ShareWorkspace},
		{[]string{"npx -y @playwright/mcp@latest"}, []string{"npx", "-y", "@playwright/mcp@latest"}, "playwright-mcp", pool.ShareSession},
		{[]string{"uvx", "mcp-server-git"}, []string{"uvx", "mcp-server-git"}, "mcp-server-git", pool.ShareWorkspace},
		{[]string{"npx", "--token", "hush"}, []string{"npx", "--token", "hush"}, "npx", pool.ShareWorkspace},
	} {
		s := new(Config).Wrapped("", test.argv, testCaller)
		wantEqual(t, []any{append([]string{s.Command}, s.Args...), s.Name, s.Share}, []any{test.want, test.name, test.share})
	}
}

func TestAnImportedFileDoesNotLeadBackToHoldfast(t *testing.T) {
	servers := loadText(t, `{"mcpServers": {
		"all": {"command": "holdfast", "args": ["stdio"]},
		"notes": {"command": "/usr/bin/holdfast", "args": ["stdio", "--name", "notes", "--", "notes", "--", "x"]},
	}}`).Served(testCaller)
	wantEqual(t, len(servers), 1)
	wantEqual(t, describe(servers[0]), `notes notes ["--" "x"] env[LANG=C]`)
}
