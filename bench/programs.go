package main

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
)

const module = "github.com/holdfast-mcp/holdfast"

// programs are the paths of what the benchmark runs.
type programs struct{ holdfast, floor, echo string }

// build builds them in dir, and holdfast only if none is given.
func build(ctx context.Context, dir, holdfast string) (p programs, err error) {
	path := func(name string) string {
		if runtime.GOOS == "windows" {
			name += ".exe"
		}
		return filepath.Join(dir, name)
	}
	args := []string{"build", "-o", dir, module + "/bench/floor", module + "/bench/echo"}
	if holdfast == "" {
		holdfast, args = path("holdfast"), append(args, module+"/cmd/holdfast")
	}
	if out, err := exec.CommandContext(ctx, "go", args...).CombinedOutput(); err != nil {
		return p, fmt.Errorf("go build: %w\n%s", err, out)
	}
	holdfast, err = filepath.Abs(holdfast)
	return programs{holdfast: holdfast, floor: path("floor"), echo: path("echo")}, err
}
