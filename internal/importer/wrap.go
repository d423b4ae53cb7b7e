package importer

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/holdfast-mcp/holdfast/internal/config"
	"github.com/holdfast-mcp/holdfast/internal/document"
)

// A commandLine is where an entry's words are written: a command and its args,
// which may be nil, or a command that is one list of them all.
type commandLine struct {
	command, args *document.Node
}

func commandLineOf(d config.Declaration) commandLine {
	command, args := d.Launch()
	return commandLine{command, args}
}

func (l commandLine) isList() bool { return l.command.Is(document.Array) }

func (l commandLine) nodes() []*document.Node {
	if l.isList() {
		return l.command.Children()
	}
	if l.command == nil {
		return nil
	}
	return append([]*document.Node{l.command}, l.args.Children()...)
}

func (l commandLine) words() []string {
	var words []string
	for _, n := range l.nodes() {
		words = append(words, n.Text)
	}
	return words
}

// abridge shows a command without its arguments, even if they are in its own string.
func abridge(argv []string) string {
	program, _, more := strings.Cut(argv[0], " ")
	if more || len(argv) > 1 {
		return program + " …"
	}
	return program
}

// once makes the single step of an edit that is already worked out.
func once(edits ...document.Edit) []step {
	return []step{func(*document.Node) document.Edit { return slices.Concat(edits...) }}
}

// wrap puts the shim in front of a stdio entry. The old command moves as it is
// written, so its quoting and placeholders are still the client's to read.
func (p *planner) wrap(f *File, d config.Declaration, entry config.Entry) rewrite {
	line := commandLineOf(d)
	words := line.words()
	if _, isShim := config.Unwrap(words); isShim {
		return p.repoint(line)
	}
	shim := []string{p.Executable, "stdio", "--name", d.Name}
	for _, name := range entry.WindowVariables() {
		shim = append(shim, "--keep-env", name)
	}
	shim = append(shim, "--")
	sources := make([]string, len(shim))
	for i, word := range shim {
		sources[i] = document.Quote(word)
	}
	program, args := sources[0], slices.Concat(sources[1:], []string{line.command.Source()})

	r := rewrite{Before: abridge(words), After: strings.Join(shim, " ") + " " + abridge(words)}
	delete(f.notes, entryID(d.Node))
	switch list := "[" + strings.Join(args, ", ") + "]"; {
	case line.isList():
		r.steps = once(line.command.Prepend(sources...))
	case line.args == nil:
		f.notes[entryID(d.Node)] = note{AddedArgs: true}
		r.steps = once(line.command.Replace(program), line.command.InsertAfter(document.Member{Key: "args", Source: list}))
	case line.args.Is(document.Null):
		r.steps = once(line.command.Replace(program), line.args.Replace(list))
	default:
		r.steps = once(line.command.Replace(program), line.args.Prepend(args...))
	}
	if !entry.Disabled && !f.target.ofProject && (d.Project == "" || d.Project == filepath.ToSlash(p.Machine.Dir)) {
		f.Wrapped = append(f.Wrapped, Wrapped{d.Name, entry})
	}
	return r
}

// repoint follows holdfast to where it is installed now.
func (p *planner) repoint(line commandLine) rewrite {
	program := line.nodes()[0]
	if program.Text == p.Executable || !filepath.IsAbs(program.Text) {
		return leftAlone("it already runs through holdfast")
	}
	return rewrite{
		Change{Before: program.Text + " stdio …", After: p.Executable + " stdio …"},
		once(program.Replace(document.Quote(p.Executable))),
	}
}

// unwrap leaves only the last kept words of a command line.
func (l commandLine) unwrap(kept int, n note) rewrite {
	words := l.words()
	shim := len(words) - kept
	r := rewrite{Before: words[0] + " stdio … -- " + abridge(words[shim:]), After: abridge(words[shim:])}
	switch program := l.nodes()[shim].Source(); {
	case l.isList():
		r.steps = once(l.command.DropFirst(shim))
	case kept == 1 && n.AddedArgs:
		r.steps = once(l.command.Replace(program), l.args.Remove())
	default:
		r.steps = once(l.command.Replace(program), l.args.DropFirst(shim))
	}
	return r
}
