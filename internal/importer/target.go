package importer

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// A target is a file to look at.
type target struct {
	client string
	// path is as the client knows it, and real has its links resolved.
	path, real string
	// chosen is set for a file that the user named.
	chosen bool
	// ofProject is set for a file that was only found in the working folder,
	// which someone else may have written.
	ofProject bool
}

// targets returns each file that the request is about, once.
func (im *Importer) targets(r Request, j *journal) ([]target, error) {
	var all []target
	if len(r.Targets) == 0 {
		all = im.Machine.find(clients...)
		if r.Undo {
			for _, record := range j.Files {
				all = append(all, target{path: record.Path})
			}
		}
	}
	for _, name := range r.Targets {
		named, err := im.Machine.named(name)
		if err != nil {
			return nil, err
		}
		all = append(all, named...)
	}
	var targets []target
	for _, t := range all {
		var err error
		if t.real, err = filepath.EvalSymlinks(t.path); err != nil {
			continue // deleted since it was imported
		}
		if i := slices.IndexFunc(targets, func(other target) bool { return other.real == t.real }); i >= 0 {
			targets[i].chosen = targets[i].chosen || t.chosen
		} else {
			targets = append(targets, t)
		}
	}
	return targets, nil
}

// named returns the files that a client's name, or a path, stands for.
func (m Machine) named(name string) ([]target, error) {
	if i := slices.Index(Clients(), strings.ToLower(name)); i >= 0 {
		found := m.find(clients[i])
		if len(found) == 0 {
			return nil, fmt.Errorf("found no config file of %s; name it with: holdfast import FILE", clients[i].title)
		}
		return found, nil
	}
	t := target{path: filepath.Clean(name), chosen: true}
	if !filepath.IsAbs(name) {
		t.path = filepath.Join(m.Dir, name)
	}
	if _, err := os.Stat(t.path); err != nil {
		return nil, fmt.Errorf("%q is neither a file nor one of %s", name, strings.Join(Clients(), ", "))
	}
	for _, known := range m.find(clients...) {
		if known.path == t.path {
			t.client = known.client
		}
	}
	return []target{t}, nil
}

// offLimits returns why t must not be changed, or nil.
func (t target) offLimits(ctx context.Context, imported bool) error {
	info, err := os.Stat(t.real)
	switch {
	case err != nil:
		return err
	case info.Mode().Perm()&0o200 == 0:
		return fmt.Errorf("%s is read-only", t.path)
	case !t.chosen && !imported && versioned(ctx, t.real):
		return fmt.Errorf("it is under version control, and others may not have holdfast at this path; to change it anyway, name it: holdfast import %s", t.path)
	}
	return nil
}

// versioned reports whether a repository tracks the file. Where it cannot ask,
// it takes any file inside a repository as tracked.
func versioned(ctx context.Context, path string) bool {
	for dir := filepath.Dir(path); ; dir = filepath.Dir(dir) {
		has := func(marker string) bool {
			_, err := os.Lstat(filepath.Join(dir, marker))
			return err == nil
		}
		if has(".git") {
			// A repository's own config could name a program as its monitor.
			git := exec.CommandContext(ctx, "git", "-c", "core.fsmonitor=false", "--literal-pathspecs", "ls-files", "--error-unmatch", "--", filepath.Base(path))
			git.Dir = filepath.Dir(path)
			exit, failed := errors.AsType[*exec.ExitError](git.Run())
			return !failed || exit.ExitCode() != 1
		}
		if slices.ContainsFunc([]string{".jj", ".hg", ".svn"}, has) {
			return true
		}
		if dir == filepath.Dir(dir) {
			return false
		}
	}
}
