package document

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

func (d *Document) parseTOML(text []byte) error {
	// The parser that gives offsets checks syntax only, so the decoder goes first.
	if err := toml.Unmarshal(text, new(map[string]any)); err != nil {
		return d.tomlError(text, err)
	}
	d.Root = &Node{Kind: Object, doc: d, open: true}
	table := d.Root
	var p unstable.Parser
	for p.Reset(text); p.NextExpression(); {
		if expression := p.Expression(); expression.Kind == unstable.KeyValue {
			table.addPair(expression)
		} else {
			table = d.Root.addHeader(expression)
		}
	}
	return p.Error()
}

func (d *Document) tomlError(text []byte, err error) error {
	// What follows a second colon is strconv's, and quotes the value.
	cause, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "toml: "), ": ")
	offset := 0
	if decode, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, column := decode.Position()
		for range line - 1 {
			offset += bytes.IndexByte(text[offset:], '\n') + 1
		}
		offset += column - 1
	}
	// The parser would name only the first byte of a pasted space or curly quote.
	if r, size := utf8.DecodeRune(text[min(offset, len(text)):]); size > 1 {
		cause = fmt.Sprintf("invalid character %q", r)
	}
	return d.errorAt(offset, cause)
}

// descend follows a dotted key, adding the tables that it implies, and returns
// the last with the offsets at which the whole key starts and ends.
func (n *Node) descend(key unstable.Iterator) (last *Node, start, end int) {
	start = -1
	for key.Next() {
		part := key.Node()
		if start < 0 {
			start = int(part.Raw.Offset)
		}
		end = int(part.Raw.Offset + part.Raw.Length)
		child := n.Get(string(part.Data))
		if child == nil {
			child = n.adopt(&Node{Kind: Object, Key: string(part.Data), keyStart: int(part.Raw.Offset), open: true})
		}
		n = child
	}
	return n, start, end
}

func (n *Node) addHeader(header *unstable.Node) *Node {
	table, start, end := n.descend(header.Key())
	if header.Kind == unstable.ArrayTable {
		table.Kind = Array
		return table.adopt(&Node{Kind: Object, keyStart: start, open: true})
	}
	table.lead = bytes.LastIndexByte(n.doc.Data[:start], '[')
	table.end = end + bytes.IndexByte(n.doc.Data[end:], ']') + 1
	return table
}

func (n *Node) addPair(pair *unstable.Node) {
	member, lead, keyEnd := n.descend(pair.Key())
	member.setValue(pair.Value())
	// Arrays and tables have no range of their own, but their pair has.
	member.lead, member.end = lead, int(pair.Raw.Offset+pair.Raw.Length)
	member.start = len(n.doc.Data) - len(bytes.TrimLeft(n.doc.Data[keyEnd:], " \t="))
}

func (n *Node) setValue(value *unstable.Node) {
	n.open, n.Text = false, string(value.Data)
	switch value.Kind {
	case unstable.Bool:
		n.Kind = Bool
	case unstable.Integer, unstable.Float:
		n.Kind, n.Text = Number, strings.ReplaceAll(n.Text, "_", "")
	case unstable.InlineTable:
		n.Kind = Object
		for pairs := value.Children(); pairs.Next(); {
			n.addPair(pairs.Node())
		}
	case unstable.Array:
		n.Kind = Array
		for items := value.Children(); items.Next(); {
			item := items.Node()
			start := max(int(item.Raw.Offset), n.keyStart)
			n.adopt(&Node{lead: start, keyStart: start, start: start, end: start + int(item.Raw.Length)}).setValue(item)
		}
	default:
		n.Kind = String
	}
}
