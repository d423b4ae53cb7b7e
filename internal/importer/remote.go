package importer

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/holdfast-mcp/holdfast/internal/config"
	"github.com/holdfast-mcp/holdfast/internal/document"
)

// move puts a remote entry's address and credentials in holdfast's config, and
// leaves in their place a shim for that server. Its restrictions stay with the client.
func (p *planner) move(f *File, doc *document.Document, d config.Declaration, entry config.Entry) rewrite {
	remote, variables, err := entry.Remote()
	if err != nil {
		return leftAlone("%v", err)
	}
	name := p.place(f, d.Name, remote)
	argv := []string{p.Executable, "stdio", name}
	members := d.Stdio(doc, argv, variables)

	n := note{MovedTo: name}
	for _, member := range members {
		n.Added = append(n.Added, member.Key)
	}
	var lost []string
	for _, member := range d.Node.Children() {
		if slices.Contains(config.RemoteKeys, member.Key) || slices.Contains(n.Added, member.Key) {
			lost = append(lost, member.Key)
			n.Members = append(n.Members, document.Member{Key: member.Key, Source: member.Source()})
		}
	}
	f.notes[entryID(d.Node)] = n
	anchor := cmp.Or(d.Node.Get("httpUrl"), d.Node.Get("url"), d.Node.Get("serverUrl")).Key
	return rewrite{Change{Before: "(remote)", After: strings.Join(argv, " ")}, swap(anchor, lost, members)}
}

func moveBack(line commandLine, n note) rewrite {
	return rewrite{Change{Before: line.words()[0] + " stdio " + n.MovedTo, After: "(remote)"}, swap("command", n.Added, n.Members)}
}

// swap returns the steps that give an entry members in the place of the old
// keys. One that it has keeps its place, and the others go where anchor is.
func swap(anchor string, old []string, members []document.Member) []step {
	steps := []step{func(entry *document.Node) document.Edit {
		var edit document.Edit
		var fresh []document.Member
		for _, member := range members {
			if n := entry.Get(member.Key); n != nil {
				edit = append(edit, n.Replace(member.Source)...)
			} else {
				fresh = append(fresh, member)
			}
		}
		return append(edit, entry.Get(anchor).InsertAfter(fresh...)...)
	}}
	for _, key := range old {
		if !slices.ContainsFunc(members, func(m document.Member) bool { return m.Key == key }) {
			steps = append(steps, func(entry *document.Node) document.Edit { return entry.Get(key).Remove() })
		}
	}
	return steps
}

var notInNames = regexp.MustCompile(`[^A-Za-z0-9_-]+`)

// place returns the name under which holdfast's config has remote, or will.
// Clients that have the same server then share its login.
func (p *planner) place(f *File, wanted string, remote config.Entry) string {
	wanted = cmp.Or(strings.Trim(notInNames.ReplaceAllString(wanted, "-"), "-"), "remote")
	fingerprint := remote.Fingerprint()
	for name, n := wanted, 2; ; name, n = fmt.Sprintf("%s-%d", wanted, n), n+1 {
		holder, taken := p.servers[name]
		if !taken {
			holder, taken = f.moved[name]
		}
		if !taken {
			f.moved[name] = remote
			return name
		}
		if holder.Fingerprint() == fingerprint {
			return name
		}
	}
}
