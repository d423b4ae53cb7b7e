package config

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/fsnotify/fsnotify"
)

// settle is how long a file must rest before it is read, since an editor saves
// in several steps.
const settle = 100 * time.Millisecond

// Watch reports the config at path as [Load] would, once when it has begun to
// watch and then whenever the content changes, until ctx ends.
//
// A file that had content and is now blank or gone is reported as an error: that
// is a save cut short more often than a wish to drop every server and rule.
func Watch(ctx context.Context, path string, report func(*Config, error)) error {
	path, err := locate(path)
	if err != nil {
		return err
	}
	events, err := fsnotify.NewWatcher()
	if err != nil {
		return fmt.Errorf("watching %s: %w", path, err)
	}
	defer func() { _ = events.Close() }()

	w := watch{path: path, events: events, report: report}
	due := time.NewTimer(0)
	for {
		select {
		case <-ctx.Done():
			return nil
		case event := <-events.Events:
			if slices.Contains(w.route, filepath.Clean(event.Name)) {
				due.Reset(settle)
			}
		case <-events.Errors: //nolint:errcheck // whatever it is, events may have been lost
			due.Reset(settle)
		case <-due.C:
			if !w.follow() {
				due.Reset(10 * settle)
			}
			w.check()
		}
	}
}

type watch struct {
	path   string
	events *fsnotify.Watcher
	report func(*Config, error)

	route      []string // the names whose change can change what path holds
	last       string   // sums up the last reading
	hadContent bool
}

// follow watches the folders that hold the route. It reports false if some
// change could be missed, so that the caller looks again later.
func (w *watch) follow() bool {
	w.route = routeTo(w.path)
	var dirs []string
	for _, name := range w.route {
		dirs = append(dirs, filepath.Dir(name))
	}
	for _, dir := range w.events.WatchList() {
		if !slices.Contains(dirs, dir) {
			_ = w.events.Remove(dir) // it may be gone already
		}
	}
	complete := true
	for _, dir := range dirs {
		complete = w.events.Add(dir) == nil && complete
	}
	return complete && slices.Equal(w.route, routeTo(w.path))
}

// routeTo returns each link on the way to path, then the file and its folder,
// or else the first name that is missing.
func routeTo(path string) []string {
	const maxLinks = 40
	var route []string
	for range maxLinks {
		name, rest, target := firstDetour(path)
		route = append(route, name)
		if target == "" {
			if rest == "" {
				route = append(route, filepath.Dir(name))
			}
			break
		}
		path = filepath.Join(within(filepath.Dir(name), target), rest)
	}
	return route
}

// firstDetour walks down path to the first name that is a link, missing or last.
func firstDetour(path string) (name, rest, target string) {
	name = filepath.VolumeName(path) + string(filepath.Separator)
	for rest = strings.TrimPrefix(path, name); rest != ""; {
		var part string
		part, rest, _ = strings.Cut(rest, string(filepath.Separator))
		name = filepath.Join(name, part)
		if target, err := os.Readlink(name); err == nil {
			return name, rest, target
		}
		if _, err := os.Lstat(name); err != nil {
			break
		}
	}
	return name, rest, ""
}

func (w *watch) check() {
	_, data, err := read(w.path)
	blank := len(bytes.TrimSpace(data)) == 0
	if err == nil && blank && w.hadContent {
		err = fmt.Errorf("%s is blank or gone; to have no settings, write {} in it", w.path)
	}
	w.hadContent = w.hadContent || !blank
	reading := fmt.Sprint(digest(data), err)
	if reading == w.last {
		return
	}
	w.last = reading
	if err != nil {
		w.report(nil, err)
		return
	}
	w.report(load(w.path, data))
}
