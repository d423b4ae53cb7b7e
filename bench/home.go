package main

import (
	"context"
	"encoding/json/v2"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// A home is a temporary user: a folder for holdfast's config and state, and an environment that points there.
type home struct {
	lab *lab
	dir string
	env []string
}

// An object is JSON under construction.
type object = map[string]any

func (l *lab) home(config object) *home {
	h := &home{lab: l, dir: must(os.MkdirTemp(l.dir, ""))}
	l.cleanup(func() { _ = os.RemoveAll(h.dir) })
	h.env = slices.DeleteFunc(os.Environ(), func(pair string) bool {
		return wire.Match([]string{"HOLDFAST_*", "OTEL_*", "XDG_*"}, pair)
	})
	h.env = append(h.env, "HOME="+h.dir, "USERPROFILE="+h.dir, "XDG_CONFIG_HOME="+h.dir, "HOLDFAST_STATE_DIR="+h.path("state"))
	check(os.Mkdir(h.path("holdfast"), 0o700))
	check(os.WriteFile(h.path("holdfast", "config.json"), must(json.Marshal(config)), 0o600))
	return h
}

func (h *home) path(parts ...string) string { return filepath.Join(h.dir, filepath.Join(parts...)) }

// command does not end with the context: a shim must be stopped before its daemon, or it starts another.
func (h *home) command(line ...string) *exec.Cmd {
	cmd := exec.CommandContext(context.WithoutCancel(h.lab.ctx), line[0], line[1:]...)
	cmd.Dir, cmd.Env = h.dir, slices.Clone(h.env)
	return cmd
}

// holdfast runs a command to its end.
func (h *home) holdfast(args ...string) ([]byte, error) {
	var stderr strings.Builder
	cmd := h.command(append([]string{h.lab.holdfast}, args...)...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("holdfast %s: %w: %s", args[0], err, &stderr)
	}
	return out, nil
}

// A process is one that the benchmark started.
type process struct {
	pid pid
	// kill is kill -9, of its descendants too. It returns once the process is gone.
	kill func()
}

func (h *home) start(cmd *exec.Cmd) process {
	log := must(os.OpenFile(h.path("log"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600))
	defer log.Close()
	cmd.Stderr = log
	check(cmd.Start())
	p := process{pid: pid(cmd.Process.Pid)}
	p.kill = sync.OnceFunc(func() {
		for _, member := range p.pid.family() {
			_ = member.signal(os.Kill) // it may have gone by itself
		}
		_ = cmd.Wait()
	})
	h.lab.cleanup(p.kill)
	return p
}

// explain adds the end of what this home's processes wrote to stderr.
func (h *home) explain(err error) error {
	if err == nil {
		return nil
	}
	log, _ := os.ReadFile(h.path("log"))
	return fmt.Errorf("%w\n%s", err, log[max(0, len(log)-2000):])
}
