package importer

import (
	"context"
	"fmt"
	"maps"
	"os"

	"github.com/holdfast-mcp/holdfast/internal/config"
	"github.com/holdfast-mcp/holdfast/internal/document"
)

// A planner works through the files of one request.
type planner struct {
	*Importer
	request Request
	journal *journal
	// servers is holdfast's config, with what the files so far will add to it.
	servers map[string]config.Entry
}

// A step is one edit to an entry. It gets the entry as the steps before left it.
type step func(entry *document.Node) document.Edit

// A rewrite is how one entry changes.
type rewrite struct {
	Change
	steps []step
}

func leftAlone(format string, args ...any) rewrite {
	return rewrite{Reason: fmt.Sprintf(format, args...)}
}

func (p *planner) file(ctx context.Context, t target) (*File, error) {
	before, err := document.ReadFile(t.path)
	if err != nil {
		return nil, err
	}
	f := &File{Client: t.client, Path: t.path, target: t, before: before, notes: map[string]note{}, moved: map[string]config.Entry{}}
	r := p.journal.find(t)
	if r != nil {
		maps.Copy(f.notes, r.Entries)
	}
	plan := p.importEntry
	if p.request.Undo {
		plan = p.undoEntry
	}
	if f.Changes, f.after, err = f.rewrite(before, plan); err != nil || f.count() == 0 {
		return f, err
	}
	if err := t.offLimits(ctx, r != nil && p.request.Undo); err != nil {
		return nil, err
	}
	// Starting from the backup also restores the layout of what was moved away.
	if p.request.Undo && r != nil && r.Written == digest(before) {
		if backup, err := os.ReadFile(r.Backup); err == nil {
			_, f.after, err = f.rewrite(backup, plan)
			return f, err
		}
	}
	maps.Copy(p.servers, f.moved)
	return f, nil
}

// rewrite returns data with each entry changed as plan says.
func (f *File) rewrite(data []byte, plan func(*File, *document.Document, config.Declaration) rewrite) ([]Change, []byte, error) {
	doc, err := document.Parse(f.Path, data)
	if err != nil {
		return nil, nil, err
	}
	declarations, err := config.Declarations(doc)
	if err != nil {
		return nil, nil, err
	}
	var changes []Change
	steps := make([][]step, len(declarations))
	for i, d := range declarations {
		r := plan(f, doc, d)
		if steps[i] = r.steps; r.Change != (Change{}) {
			r.Name, r.Project = d.Name, d.Project
			changes = append(changes, r.Change)
		}
	}
	// All entries take each step together, so the file is parsed only a few times.
	for round := 0; ; round++ {
		var edits []document.Edit
		for i, d := range declarations {
			if round < len(steps[i]) {
				edits = append(edits, steps[i][round](doc.Root.Get(d.Node.Keys()...)))
			}
		}
		if len(edits) == 0 {
			return changes, doc.Data, nil
		}
		if doc, err = doc.Apply(edits...); err != nil {
			return nil, nil, err
		}
	}
}

func (p *planner) importEntry(f *File, doc *document.Document, d config.Declaration) rewrite {
	entry, err := d.Entry()
	if err == nil {
		err = entry.Unsupported()
	}
	switch {
	case err != nil:
		return leftAlone("%v", err)
	case entry.Command != "":
		return p.wrap(f, d, entry)
	case entry.URL == "":
		return leftAlone("it has no command")
	case p.request.Remote && f.target.ofProject:
		return leftAlone("it is remote, and would join your own config; to move it, name the file")
	case p.request.Remote:
		return p.move(f, doc, d, entry)
	}
	return leftAlone("it is remote; --remote moves it behind holdfast")
}

func (p *planner) undoEntry(f *File, _ *document.Document, d config.Declaration) rewrite {
	line := commandLineOf(d)
	wrapped, isShim := config.Unwrap(line.words())
	n := f.notes[entryID(d.Node)]
	switch {
	case len(wrapped) > 0:
		return line.unwrap(len(wrapped), n)
	case isShim && n.MovedTo != "":
		return moveBack(line, n)
	}
	return rewrite{}
}
