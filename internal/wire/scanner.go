package wire

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"io"
	"sync"
)

var errTrailingData = errors.New("more data follows the JSON value")

// scanner walks one JSON text. The values that it returns are slices of that text.
type scanner struct {
	decoder jsontext.Decoder
	source  bytes.Buffer // a decoder reads a bytes.Buffer in place
	data    []byte
}

var scanners = sync.Pool{New: func() any { return new(scanner) }}

func newScanner(data []byte, options jsontext.Options) *scanner {
	s := scanners.Get().(*scanner)
	s.data, s.source = data, *bytes.NewBuffer(data)
	s.decoder.Reset(&s.source, options)
	return s
}

func (s *scanner) release() {
	s.data, s.source = nil, bytes.Buffer{}
	scanners.Put(s)
}

func (s *scanner) value() (Raw, error) {
	value, err := s.decoder.ReadValue()
	if err != nil {
		return nil, err
	}
	// The decoder's own slice is promised only until its next call.
	end := int(s.decoder.InputOffset())
	return s.data[end-len(value) : end : end], nil
}

// each calls member with every name of the object that comes next. member must read the value.
func (s *scanner) each(member func(name string) error) error {
	if _, err := s.decoder.ReadToken(); err != nil {
		return err
	}
	for s.decoder.PeekKind() != '}' {
		name, err := s.decoder.ReadValue()
		if err != nil {
			return err
		}
		if err := member(intern(name)); err != nil {
			return err
		}
	}
	_, err := s.decoder.ReadToken()
	return err
}

// collect reads a member's value into o.
func (s *scanner) collect(o *Object, name string) error {
	value, err := s.value()
	*o = append(*o, Member{name, value})
	return err
}

func (s *scanner) object() (Object, error) {
	o := make(Object, 0, 2)
	err := s.each(func(name string) error { return s.collect(&o, name) })
	return o, err
}

// body reads params, a result or an error into m.
func (s *scanner) body(m *Message) (err error) {
	if s.decoder.PeekKind() != '{' {
		m.oddBody, err = s.value()
		return err
	}
	m.Body = make(Object, 0, 2)
	return s.each(func(name string) (err error) {
		if name == "_meta" && s.decoder.PeekKind() == '{' {
			m.Meta, err = s.object()
			return err
		}
		return s.collect(&m.Body, name)
	})
}

func (s *scanner) end() error {
	if len(bytes.TrimLeft(s.data[s.decoder.InputOffset():], " \t\r\n")) > 0 {
		return errTrailingData
	}
	return nil
}

// mismatch is the error for a text that is not of the wanted shape: its syntax error, if it has one.
func (s *scanner) mismatch(shape error) error {
	_, err := s.value()
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	if err == nil {
		err = s.end()
	}
	if err != nil {
		return err
	}
	return shape
}

// ParseObject splits a JSON object into its members.
func ParseObject(data Raw) (Object, error) {
	s := newScanner(data, tolerant)
	defer s.release()
	if s.decoder.PeekKind() != '{' {
		return nil, s.mismatch(errors.New("not a JSON object"))
	}
	o, err := s.object()
	if err == nil {
		err = s.end()
	}
	if err != nil {
		return nil, err
	}
	return o, nil
}

// ParseObjects splits each object of a valid JSON array, and counts the elements that are not objects. Nothing, or null, has none.
func ParseObjects(array Raw) (objects []Object, skipped int, err error) {
	if kind := array.Kind(); len(array) == 0 || kind == 'n' {
		return nil, 0, nil
	} else if kind != '[' {
		return nil, 0, errors.New("not a JSON array")
	}
	s := newScanner(array, tolerant)
	defer s.release()
	for _, err = s.decoder.ReadToken(); err == nil && s.decoder.PeekKind() != ']'; {
		if s.decoder.PeekKind() == '{' {
			var o Object
			o, err = s.object()
			objects = append(objects, o)
		} else {
			err = s.decoder.SkipValue()
			skipped++
		}
	}
	return objects, skipped, err
}

// intern is Unquote, with no allocation for the names and the method that most messages have.
func intern(quoted Raw) string {
	for _, word := range commonWords {
		if len(quoted) == len(word)+len(`""`) && quoted[0] == '"' && string(quoted[1:len(quoted)-1]) == word {
			return word
		}
	}
	return Unquote(quoted)
}

var commonWords = [...]string{
	"id", "jsonrpc", "2.0", "method", "params", "result", "name", "arguments", "content", "tools/call", "_meta",
	"type", "text", "structuredContent", "isError", "resultType", MetaProgressToken, MetaVersion, MetaCapabilities, MetaClientInfo, MetaServerInfo,
}
