package rig

import (
	"bytes"
	"encoding/json/v2"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-mcp/holdfast/internal/testserver"
)

// shownOutput is how much of holdfast's output a failed test prints.
const shownOutput = 4 << 10

// Object is a JSON object.
type Object = map[string]any

// World is one test's home folder, ledger and processes.
type World struct {
	*testing.T
	*testserver.Ledger
	Dir string   // the home and working folder of every command
	Env []string // the environment of every command; tests may append to it

	output *os.File // of everything started in the background
}

// New makes the test parallel, and returns its world.
func New(t *testing.T) *World {
	t.Parallel()
	dir, err := os.MkdirTemp("", "hf") //nolint:usetesting // t.TempDir is too long for the path of a Unix socket
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	w := &World{T: t, Ledger: testserver.NewLedger(t)}
	w.Dir, err = filepath.EvalSymlinks(dir)
	w.Must(err)
	w.Env = append(slices.DeleteFunc(os.Environ(), pointsAtTheUser),
		"HOME="+w.Dir, "USERPROFILE="+w.Dir, "XDG_CONFIG_HOME="+w.Path("config"), "HOLDFAST_STATE_DIR="+w.Path("state"),
		"GORACE=atexit_sleep_ms=0")
	w.output, err = os.OpenFile(w.Path("output"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	w.Must(err)
	t.Cleanup(w.end)
	return w
}

// pointsAtTheUser reports whether a variable could lead holdfast to the real user's files, keyring or collector.
func pointsAtTheUser(variable string) bool {
	prefixes := []string{"HOLDFAST_", "XDG_", "DBUS_", "OTEL_", "APPDATA=", "LOCALAPPDATA=", "CODEX_HOME=", "CLAUDE_CONFIG_DIR="}
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(variable, prefix) })
}

func (w *World) end() {
	w.output.Close()
	output := w.Output()
	if _, report, raced := strings.Cut(output, "WARNING: DATA RACE"); raced {
		w.Errorf("holdfast has a data race:%.*s", 2*shownOutput, report)
	} else if w.Failed() {
		w.Logf("the end of holdfast's output:\n%s", output[max(0, len(output)-shownOutput):])
	}
}

// Output is all that gateways and spawned commands have logged so far.
func (w *World) Output() string {
	data, err := os.ReadFile(w.output.Name())
	w.Must(err)
	return string(data)
}

// Must ends the test on an error.
func (w *World) Must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// Eventually polls until a condition holds, and ends the test, saying what it waited for, if it never does.
func (w *World) Eventually(what string, holds func() bool) {
	w.Helper()
	testserver.Eventually(w.T, what, holds)
}

// Path is the place of a file in the world.
func (w *World) Path(name string) string { return filepath.Join(w.Dir, name) }

// Write stores a string as it is, or any other value as JSON, and returns the file's path.
func (w *World) Write(name string, content any) string {
	w.Helper()
	text, ok := content.(string)
	if !ok {
		text = string(encode(content))
	}
	path := w.Path(name)
	w.Must(os.MkdirAll(filepath.Dir(path), 0o700))
	w.Must(os.WriteFile(path, []byte(text), 0o600))
	return path
}

// Configure writes holdfast's config file, at its default place.
func (w *World) Configure(config any) string { return w.Write("config/holdfast/config.json", config) }

// Entry is a config entry that runs a command line, with more keys added.
func Entry(argv []string, more ...Object) Object {
	entry := Object{"command": argv[0], "args": argv[1:]}
	for _, keys := range more {
		maps.Copy(entry, keys)
	}
	return entry
}

// Server is a config entry that runs the test server, with more keys added.
func (w *World) Server(script testserver.Script, more ...Object) Object {
	return Entry(w.Command(script), more...)
}

// Remote starts a test server that listens on loopback.
func (w *World) Remote(script testserver.Script) *testserver.Remote { return w.Ledger.Serve(script) }

// Program prepares any command to run inside the world.
func (w *World) Program(argv ...string) *exec.Cmd {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = w.Dir, slices.Clone(w.Env), time.Second
	return cmd
}

// Holdfast prepares a holdfast command.
func (w *World) Holdfast(args ...string) *exec.Cmd {
	w.Helper()
	return w.Program(append([]string{w.Binary()}, args...)...)
}

// Run runs a holdfast command that must succeed, and returns its standard output.
func (w *World) Run(args ...string) string {
	w.Helper()
	stdout, stderr, err := w.Finish(w.Holdfast(args...))
	if err != nil {
		w.Fatalf("holdfast %s: %v\n%s%s", strings.Join(args, " "), err, stdout, stderr)
	}
	return stdout
}

// RunJSON is [World.Run] for a command that prints JSON.
func (w *World) RunJSON[T any](args ...string) (value T) {
	w.Helper()
	w.Must(json.Unmarshal([]byte(w.Run(args...)), &value))
	return value
}

// Fail runs a holdfast command that must fail by itself, and returns all that it printed.
func (w *World) Fail(args ...string) string {
	w.Helper()
	cmd := w.Holdfast(args...)
	stdout, stderr, _ := w.Finish(cmd)
	if cmd.ProcessState.ExitCode() <= 0 {
		w.Fatalf("holdfast %s did not fail: %v\n%s%s", strings.Join(args, " "), cmd.ProcessState, stdout, stderr)
	}
	return stdout + stderr
}

// Finish runs a command to its end, or kills it when patience runs out.
func (w *World) Finish(cmd *exec.Cmd) (stdout, stderr string, err error) {
	w.Helper()
	var out, errs bytes.Buffer
	cmd.Stdout, cmd.Stderr = &out, &errs
	w.Must(cmd.Start())
	defer time.AfterFunc(3*testserver.Patience, func() { _ = cmd.Process.Kill() }).Stop()
	err = cmd.Wait()
	return out.String(), errs.String(), err
}

// WantText ends the test unless m is a tool result with that text.
func (w *World) WantText(m Message, text string) {
	w.Helper()
	if m.Text() != text {
		w.Fatalf("want the text %.80q, got %v", text, m)
	}
}

// WantOutcome ends the test unless holdfast answered in the server's place, with that outcome.
func (w *World) WantOutcome(m Message, outcome string) {
	w.Helper()
	if m.Outcome() != outcome || m.Get("result", "isError") != true {
		w.Fatalf("want the outcome %s, got %v", outcome, m)
	}
}

// WantIn ends the test unless the text holds every one of the parts.
func (w *World) WantIn(text string, parts ...string) {
	w.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			w.Fatalf("want %.200q in:\n%.2000s", part, text)
		}
	}
}
