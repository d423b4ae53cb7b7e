package document

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"io"

	"github.com/tidwall/jsonc"
)

var jsonKinds = map[jsontext.Kind]Kind{'n': Null, 't': Bool, 'f': Bool, '0': Number, '"': String, '[': Array, '{': Object}

// jsonParser reads standard JSON whose offsets are those of the document.
type jsonParser struct {
	*jsontext.Decoder
	text []byte
}

func (d *Document) parseJSON(text []byte) error {
	text = jsonc.ToJSONInPlace(text)
	if len(bytes.TrimSpace(text)) == 0 {
		d.Root = &Node{Kind: Object, doc: d, start: len(text), end: len(text)}
		return nil
	}
	// Duplicates are refused later, and only in the parts that are read. Half a
	// surrogate pair is what Node writes when it cuts a string inside an emoji.
	p := jsonParser{jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)), text}
	d.Root = &Node{doc: d, keyStart: p.next()}
	err := p.value(d.Root)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return d.errorAt(len(bytes.TrimRight(text, " \t\r\n")), "the file ends too soon: a closing bracket or quote is missing")
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return d.errorAt(int(syntax.ByteOffset), syntax.Err.Error())
	}
	if err != nil {
		return d.errorAt(p.next(), err.Error())
	}
	if extra := bytes.TrimLeft(text[d.Root.end:], " \t\r\n"); len(extra) > 0 {
		return d.errorAt(len(text)-len(extra), "there is more text after the closing bracket")
	}
	return d.Root.Want(Object)
}

// next returns the offset of the next token.
func (p jsonParser) next() int {
	return len(p.text) - len(bytes.TrimLeft(p.text[p.InputOffset():], " \t\r\n,:"))
}

func (p jsonParser) value(n *Node) error {
	n.start = p.next()
	token, err := p.ReadToken()
	if err != nil {
		return err
	}
	n.Kind = jsonKinds[token.Kind()]
	if n.Kind == Array || n.Kind == Object {
		err = p.children(n)
	} else {
		n.Text = token.String()
	}
	n.end = int(p.InputOffset())
	return err
}

func (p jsonParser) children(n *Node) error {
	for kind := p.PeekKind(); kind != ']' && kind != '}'; kind = p.PeekKind() {
		child := &Node{lead: p.next(), keyStart: p.next()}
		if n.Kind == Object {
			key, err := p.ReadToken()
			if err != nil {
				return err
			}
			child.Key = key.String()
		}
		if err := p.value(n.adopt(child)); err != nil {
			return err
		}
	}
	_, err := p.ReadToken()
	return err
}
