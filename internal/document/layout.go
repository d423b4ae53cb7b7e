package document

import (
	"bytes"
	"regexp"
)

// These match only between tokens, where neither language's comment marks can
// mean anything else in the other.
var (
	toComma   = regexp.MustCompile(`^(?:\s|//[^\n]*\n|#[^\n]*\n|/\*(?:[^*]|\*+[^*/])*\*+/)*,`)
	toLineEnd = regexp.MustCompile(`^([ \t]*,?[ \t]*(?:/\*(?:[^*\n]|\*+[^*/\n])*\*+/[ \t]*)*(?:(?://|#)[^\r\n]*)?)(?:\r?\n|$)`)
)

// comma returns the offset of the comma that follows n, if one does.
func (n *Node) comma() (offset int, ok bool) {
	length := len(toComma.Find(n.doc.Data[n.end:]))
	return n.end + length - 1, length > 0
}

// lineEnd returns where n's last line ends, if only a comma and comments follow n on it.
func (n *Node) lineEnd() (offset int, ok bool) {
	match := toLineEnd.FindSubmatch(n.doc.Data[n.end:])
	if match == nil {
		return 0, false
	}
	return n.end + len(match[1]), true
}

// margin returns the line break and indentation before n, or "" if n does not
// begin a line.
func (n *Node) margin() string {
	before := bytes.TrimRight(n.doc.Data[:n.lead], " \t")
	rest, ok := bytes.CutSuffix(before, []byte("\n"))
	if !ok {
		return ""
	}
	return string(n.doc.Data[len(bytes.TrimSuffix(rest, []byte("\r"))):n.lead])
}

// isLine reports whether n is a statement of TOML, which no comma separates from the next.
func (n *Node) isLine() bool {
	for p := n.parent; p != nil; p = p.parent {
		if !p.open {
			return false
		}
	}
	return true
}

// skip returns the first offset from the given one whose byte is not in set.
func (d *Document) skip(offset int, set string) int {
	return len(d.Data) - len(bytes.TrimLeft(d.Data[offset:], set))
}
