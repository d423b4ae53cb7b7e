package importer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/holdfast-mcp/holdfast/internal/atomicfile"
	"github.com/holdfast-mcp/holdfast/internal/config"
)

// An Importer changes the config files of the clients on one machine.
type Importer struct {
	Machine Machine
	// Executable is holdfast's absolute path, since a desktop app has a bare PATH.
	Executable string
	// StateDir holds the backups and the journal.
	StateDir string
	// ConfigPath is holdfast's own file, where remote entries move to.
	ConfigPath string
}

// A Request says what to change.
type Request struct {
	// Targets are clients and files. With none, every client is looked for.
	Targets []string
	// Remote moves remote entries too. Undo reverses earlier imports.
	Remote, Undo bool
}

// A Plan is what a request would change.
type Plan struct {
	Files []*File `json:"files"`

	request Request
	journal *journal
}

// A File is the part of a plan about one config file.
type File struct {
	Client string `json:"client,omitzero"`
	Path   string `json:"path"`
	// Reason says why the whole file is left alone.
	Reason  string   `json:"reason,omitzero"`
	Changes []Change `json:"servers"`
	// Backup is set once the plan is applied.
	Backup string `json:"backup,omitzero"`

	// Wrapped are the entries that get the shim, and that it is safe to start here.
	Wrapped []Wrapped `json:"-"`

	target        target
	before, after []byte
	notes         map[string]note
	moved         map[string]config.Entry // to add to holdfast's config
}

// A Change is what happens to one entry: Before becomes After, or nothing, for a Reason.
type Change struct {
	Name    string `json:"name"`
	Project string `json:"project,omitzero"`
	Before  string `json:"before,omitzero"`
	After   string `json:"after,omitzero"`
	Reason  string `json:"reason,omitzero"`
}

// Wrapped is a server whose catalogue can be warmed.
type Wrapped struct {
	Name  string
	Entry config.Entry
}

// Count returns how many entries the plan changes.
func (p *Plan) Count() int {
	count := 0
	for _, f := range p.Files {
		count += f.count()
	}
	return count
}

func (f *File) count() int {
	count := 0
	for _, c := range f.Changes {
		if c.Reason == "" {
			count++
		}
	}
	return count
}

// Plan works out what r would change, and changes nothing. A file that cannot
// be changed is an error if it was named, and else is left alone.
func (im *Importer) Plan(ctx context.Context, r Request) (*Plan, error) {
	j, err := im.readJournal()
	if err != nil {
		return nil, err
	}
	targets, err := im.targets(r, j)
	if err != nil {
		return nil, err
	}
	p := &planner{Importer: im, request: r, journal: j, servers: map[string]config.Entry{}}
	if r.Remote && !r.Undo {
		if p.servers, err = config.Entries(im.ConfigPath); err != nil {
			return nil, err
		}
	}
	plan := &Plan{request: r, journal: j}
	for _, t := range targets {
		f, err := p.file(ctx, t)
		if err != nil && t.chosen {
			return nil, err
		}
		if err != nil {
			f = &File{Client: t.client, Path: t.path, Reason: err.Error()}
		}
		if len(f.Changes) > 0 || f.Reason != "" {
			plan.Files = append(plan.Files, f)
		}
	}
	return plan, nil
}

// Apply carries out a plan, and returns it as it was carried out.
//
// Running clients rewrite their files all the time, so it plans again from what
// they hold now, and goes on only if that comes to the same changes.
func (im *Importer) Apply(ctx context.Context, shown *Plan) (*Plan, error) {
	plan, err := im.Plan(ctx, shown.request)
	if err != nil {
		return nil, err
	}
	same := func(a, b *File) bool { return a.Path == b.Path && slices.Equal(a.Changes, b.Changes) }
	if !slices.EqualFunc(plan.Files, shown.Files, same) {
		return nil, errors.New("a file's servers changed after the plan was shown, so nothing was written; run the command again")
	}
	apply := im.applyImport
	if plan.request.Undo {
		apply = im.applyUndo
	}
	for _, f := range plan.Files {
		if f.count() == 0 {
			continue
		}
		name := fmt.Sprintf("%s-%.8s-%s", time.Now().UTC().Format("20060102-150405"), digest(f.before), filepath.Base(f.Path))
		f.Backup = filepath.Join(im.StateDir, name)
		if err := atomicfile.Write(f.Backup, f.before); err != nil {
			return nil, fmt.Errorf("backing up %s: %w", f.Path, err)
		}
		if err := apply(f, plan.journal); err != nil {
			return nil, fmt.Errorf("changing %s: %w", f.Path, err)
		}
	}
	return plan, nil
}

// applyImport writes the client's file last, so that a crash leaves it working
// and able to be undone.
func (im *Importer) applyImport(f *File, j *journal) error {
	for _, name := range slices.Sorted(maps.Keys(f.moved)) {
		if err := config.AddServer(im.ConfigPath, name, f.moved[name]); err != nil {
			return err
		}
		j.Servers[name] = f.moved[name].Fingerprint()
	}
	j.replace(f.target, &record{Path: f.Path, Backup: f.Backup, Written: digest(f.after), Entries: f.notes})
	if err := im.writeJournal(j); err != nil {
		return err
	}
	return atomicfile.Edit(f.Path, f.after)
}

// applyUndo writes the client's file first, for the same reason.
func (im *Importer) applyUndo(f *File, j *journal) error {
	if err := atomicfile.Edit(f.Path, f.after); err != nil {
		return err
	}
	j.replace(f.target, nil)
	return errors.Join(im.removeUnused(j), im.writeJournal(j))
}

// removeUnused takes out of holdfast's config what import put there, once no
// client uses it. An entry that has been edited since stays.
func (im *Importer) removeUnused(j *journal) error {
	for name, fingerprint := range j.Servers {
		if j.uses(name) {
			continue
		}
		servers, err := config.Entries(im.ConfigPath)
		if err == nil && servers[name].Fingerprint() == fingerprint {
			err = config.RemoveServer(im.ConfigPath, name)
		}
		if err != nil {
			return err
		}
		delete(j.Servers, name)
	}
	return nil
}
