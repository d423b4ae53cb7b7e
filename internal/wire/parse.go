package wire

import (
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"errors"
	"strings"
)

// ErrNotMessage is returned for valid JSON that is not JSON-RPC, such as a log line.
var ErrNotMessage = errors.New("not a JSON-RPC message")

// MaxBatch is the most messages that a batch may hold.
const MaxBatch = 100

// strict refuses duplicate names, which could show the policy one call and the server another.
var strict = jsontext.AllowInvalidUTF8(true)

// ParseFromServer reads a message as tolerantly as is safe. The message takes over data.
func ParseFromServer(data []byte) (*Message, error) {
	m, shape, err := parse(data, tolerant)
	// Log lines have a "method", an "id" or an "error" too. Only a bare answer can do without "jsonrpc".
	if err == nil && shape.version == nil && (shape.foreign || !m.IsResponse() || m.oddBody != nil) {
		return nil, ErrNotMessage
	}
	return m, err
}

// ParseFromClient reads a message that the policy will judge, so it refuses any
// that a server might read differently. Its error is an *Error for the client;
// with it comes the message, if only the id can be trusted. The message takes over data.
func ParseFromClient(data []byte) (*Message, error) {
	m, shape, err := parse(data, strict)
	if err != nil {
		return nil, refusal(err)
	}
	switch {
	case m.ID != nil && !IsID(m.ID) && (m.Kind != Failure || m.ID.Kind() != 'n'):
		return nil, Errorf(CodeInvalidRequest, "Invalid request: the id must be a string or a number")
	case intern(shape.version) != "2.0":
		return m, Errorf(CodeInvalidRequest, `Invalid request: "jsonrpc" must be "2.0"`)
	case shape.roles > 1:
		return m, Errorf(CodeInvalidRequest, "Invalid request: a message has only one of method, result and error")
	case m.IsResponse():
		return m, nil
	}
	if err := checkParams(m); err != nil {
		return m, err
	}
	return m, nil
}

// envelope is what parse saw besides the message.
type envelope struct {
	version Raw
	roles   int  // how many of method, result and error
	foreign bool // it has a member that JSON-RPC does not
}

func parse(data []byte, options jsontext.Options) (*Message, envelope, error) {
	s := newScanner(data, options)
	defer s.release()
	var shape envelope
	if s.decoder.PeekKind() != '{' {
		return nil, shape, s.mismatch(ErrNotMessage)
	}
	m := &Message{buffer: data}
	err := s.each(func(name string) error { return s.envelopeMember(m, &shape, name) })
	if err == nil {
		err = s.end()
	}
	switch {
	case err != nil:
		return nil, shape, err
	case m.Method != "" && m.ID != nil:
		m.Kind = Request
	case m.Method != "":
		m.Kind = Notification
	case m.Kind == 0 || m.ID == nil && shape.version == nil:
		return nil, shape, ErrNotMessage
	}
	return m, shape, nil
}

func (s *scanner) envelopeMember(m *Message, shape *envelope, name string) (err error) {
	switch name {
	case "jsonrpc":
		shape.version, err = s.value()
	case "id":
		m.ID, err = s.value()
	case "method":
		var method Raw
		method, err = s.value()
		m.Method = intern(method)
		shape.roles++
	case "params":
		err = s.body(m)
	case "result", "error":
		// JSON-RPC 1.0 habits live on: both members, one of them null.
		if s.decoder.PeekKind() == 'n' && (name == "error" || m.Kind == Failure) {
			return s.decoder.SkipValue()
		}
		m.Kind, m.Body, m.Meta, m.oddBody = Result, nil, nil, nil
		if name == "error" {
			m.Kind = Failure
		}
		shape.roles++
		err = s.body(m)
	default:
		shape.foreign, err = true, s.decoder.SkipValue()
	}
	return err
}

// judged are the params that routing, policy and approvals look at.
var judged = []string{"name", "arguments", "uri", "ref", "taskId", "requestState", "inputResponses", "_meta"}

func checkParams(m *Message) *Error {
	if m.oddBody.Kind() == 'n' {
		m.oddBody = nil
	}
	if m.oddBody != nil {
		return Errorf(CodeInvalidParams, "Invalid params: params must be an object")
	}
	for _, member := range m.Body {
		if member.Name == "_meta" && member.Value.Kind() != 'n' {
			return Errorf(CodeInvalidParams, "Invalid params: _meta must be an object")
		}
	}
	// A progress token that holdfast did not swap could be that of another client's call.
	if err := cmp.Or(checkSpelling(m.Body, judged...), checkSpelling(m.Meta, MetaProgressToken)); err != nil {
		return err
	}
	m.Body = m.Body.Without("_meta")
	if token := m.Meta.Get(MetaProgressToken); token != nil && !IsID(token) {
		return Errorf(CodeInvalidParams, "Invalid params: progressToken must be a string or a number")
	}
	return nil
}

// checkSpelling is for Go servers, which match names without regard to case: to them "Name" is a second "name".
func checkSpelling(o Object, names ...string) *Error {
	for _, member := range o {
		for _, name := range names {
			if member.Name != name && strings.EqualFold(member.Name, name) {
				return Errorf(CodeInvalidParams, "Invalid params: %q must be written %q", member.Name, name)
			}
		}
	}
	return nil
}

func refusal(err error) *Error {
	if errors.Is(err, ErrNotMessage) {
		return Errorf(CodeInvalidRequest, "Invalid request: %v", err)
	}
	cause := err.Error()
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		// Its own text spells out the whole path, which can be as long as the input.
		if errors.Is(err, jsontext.ErrDuplicateName) {
			return Errorf(CodeInvalidRequest, "Invalid request: duplicate key %.64q at byte %d", syntax.JSONPointer.LastToken(), syntax.ByteOffset)
		}
		return Errorf(CodeParse, "Parse error: %v at byte %d", syntax.Err, syntax.ByteOffset)
	}
	return Errorf(CodeParse, "Parse error: %s", cause)
}

// IsID reports whether a value can be a request id or a progress token.
func IsID(value Raw) bool { return value.Kind() == '"' || value.Kind() == '0' }

// IsBatch reports whether data starts as a JSON array.
func IsBatch(data []byte) bool { return Raw(data).Kind() == '[' }

// SplitBatch returns a copy of each element of a batch. Its error is an *Error.
func SplitBatch(data []byte) ([][]byte, error) {
	s := newScanner(data, tolerant)
	defer s.release()
	_, err := s.decoder.ReadToken()
	var elements [][]byte
	for err == nil && s.decoder.PeekKind() != ']' {
		if len(elements) == MaxBatch {
			return nil, Errorf(CodeInvalidRequest, "Invalid request: a batch holds at most %d messages", MaxBatch)
		}
		var element Raw
		element, err = s.value()
		elements = append(elements, bytes.Clone(element))
	}
	if err == nil {
		_, err = s.decoder.ReadToken()
	}
	if err == nil {
		err = s.end()
	}
	if err != nil {
		return nil, refusal(err)
	}
	if len(elements) == 0 {
		return nil, Errorf(CodeInvalidRequest, "Invalid request: the batch is empty")
	}
	return elements, nil
}
