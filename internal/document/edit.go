package document

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// An Edit is a change to a document's text, made by one of its nodes.
type Edit []splice

type splice struct {
	start, end int
	text       string
}

// Apply returns the document that results from edits, which must not overlap.
func (d *Document) Apply(edits ...Edit) (*Document, error) {
	splices := slices.Concat(edits...)
	slices.SortStableFunc(splices, func(a, b splice) int { return cmp.Compare(a.start, b.start) })
	var data []byte
	copied := 0
	for _, s := range splices {
		if s.start < copied {
			return nil, d.errorAt(s.start, "this layout cannot be edited safely")
		}
		data = append(append(data, d.Data[copied:s.start]...), s.text...)
		copied = s.end
	}
	edited, err := Parse(d.Path, append(data, d.Data[copied:]...))
	if err != nil {
		return nil, fmt.Errorf("an edit would break the file: %w", err)
	}
	return edited, nil
}

func insert(offset int, text string) splice { return splice{offset, offset, text} }

// Replace writes source in the place of n's value.
func (n *Node) Replace(source string) Edit { return Edit{{n.start, n.end, source}} }

// Become writes member in the place of the member n.
func (n *Node) Become(member Member) Edit { return Edit{{n.keyStart, n.end, n.doc.pair(member)}} }

// InsertAfter adds members after the member n, laid out as n is.
func (n *Node) InsertAfter(members ...Member) Edit {
	if len(members) == 0 {
		return nil
	}
	dotted := string(n.doc.Data[n.lead:n.keyStart])
	pairs := make([]string, len(members))
	for i, member := range members {
		pairs[i] = dotted + n.doc.pair(member)
	}
	margin := n.margin()
	lineEnd, endsLine := n.lineEnd()
	if n.isLine() {
		margin = cmp.Or(margin, n.doc.newline)
		return Edit{insert(lineEnd, margin+strings.Join(pairs, margin))}
	}
	comma, hasComma := n.comma()
	if margin == "" || !endsLine || hasComma && comma > lineEnd {
		return Edit{insert(n.end, ", "+strings.Join(pairs, ", "))}
	}
	lines := margin + strings.Join(pairs, ","+margin)
	if hasComma {
		return Edit{insert(lineEnd, lines+",")}
	}
	return Edit{insert(n.end, ","), insert(lineEnd, lines)}
}

// Append adds a last member to the JSON object n. The lines of its source are
// indented to fit.
func (n *Node) Append(member Member) (Edit, error) {
	if n.doc.toml {
		return nil, fmt.Errorf("holdfast does not add to a TOML file; edit %s by hand", n.doc.Path)
	}
	if err := n.Want(Object); err != nil {
		return nil, err
	}
	nest := func(margin string) Member {
		return Member{member.Key, strings.ReplaceAll(member.Source, "\n", margin)}
	}
	if len(n.children) > 0 {
		last := n.children[len(n.children)-1]
		return last.InsertAfter(nest(cmp.Or(last.margin(), n.doc.newline))), nil
	}
	outer := cmp.Or(n.margin(), n.doc.newline)
	inner := outer + "  "
	line := inner + n.doc.pair(nest(inner))
	if n.start == n.end { // a blank file, whose last line may be a comment
		opening := "{"
		if len(n.doc.Data) > 0 {
			opening = outer + opening
		}
		return Edit{insert(n.end, opening+line+outer+"}"+outer)}, nil
	}
	if !strings.Contains(n.Source(), "\n") {
		line += outer
	}
	return Edit{insert(n.start+1, line)}, nil
}

// Remove takes the member n out of its object. Comments around it stay.
// There is nothing to do if n is nil.
func (n *Node) Remove() Edit {
	if n == nil {
		return nil
	}
	if n.open {
		return n.removeTable()
	}
	start, end := n.lead, n.end
	var edit Edit
	if comma, ok := n.comma(); ok && !n.followsOnLine() {
		edit = Edit{{start: comma, end: comma + 1}}
		if comma == n.doc.skip(end, " \t") {
			edit, end = nil, comma+1
		}
	} else if n.position > 0 && !n.isLine() {
		comma, _ := n.parent.children[n.position-1].comma()
		if n.followsOnLine() {
			return Edit{{start: comma, end: end}}
		}
		edit = Edit{{start: comma, end: comma + 1}}
	}
	end = n.doc.skip(end, " \t")
	if end == len(n.doc.Data) || n.doc.skip(end, "\r\n") > end {
		start -= len(n.margin())
	}
	return append(edit, splice{start: start, end: end})
}

// followsOnLine reports whether only a comma and blanks lie between n and the member before it.
func (n *Node) followsOnLine() bool {
	return n.position > 0 && n.doc.skip(n.parent.children[n.position-1].end, ", \t") == n.lead
}

// removeTable removes the header of an open table, and each of its lines.
func (n *Node) removeTable() Edit {
	var edit Edit
	if n.end > n.lead {
		edit = Edit{{start: n.lead - len(n.margin()), end: n.end}}
	}
	for _, child := range n.children {
		edit = append(edit, child.Remove()...)
	}
	return edit
}

// Prepend puts elements at the front of the list n.
func (n *Node) Prepend(sources ...string) Edit {
	text := strings.Join(sources, ", ")
	if len(n.children) == 0 {
		return Edit{insert(n.start+1, text)}
	}
	first := n.children[0]
	return Edit{insert(first.start, text+","+cmp.Or(first.margin(), " "))}
}

// DropFirst removes the first count elements of the list n. It undoes
// [Node.Prepend] to the byte.
func (n *Node) DropFirst(count int) Edit {
	last := n.children[count-1]
	edit := Edit{{start: n.children[0].start, end: last.end}}
	if comma, ok := last.comma(); ok {
		edit = append(edit, splice{start: comma, end: n.doc.skip(comma+1, " \t\r\n")})
	}
	return edit
}
