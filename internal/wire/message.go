package wire

import "bytes"

// Kind is one of the four shapes of a JSON-RPC message.
type Kind uint8

// The kinds of message.
const (
	Request Kind = iota + 1
	Notification
	Result
	Failure
)

// Message is one JSON-RPC message. Its values are slices of the bytes that it was parsed from.
type Message struct {
	Kind   Kind
	ID     Raw
	Method string
	Body   Object // the params, the result or the error, less its _meta
	Meta   Object // the body's _meta

	oddBody Raw    // stands for Body where a server sent something other than an object
	buffer  []byte // what Release gives back
}

// NewRequest returns a request.
func NewRequest(id Raw, method string, params Object) *Message {
	return &Message{Kind: Request, ID: id, Method: method, Body: params}
}

// NewNotification returns a notification.
func NewNotification(method string, params Object) *Message {
	return &Message{Kind: Notification, Method: method, Body: params}
}

// NewResult returns a successful response.
func NewResult(id Raw, result Object) *Message {
	return &Message{Kind: Result, ID: id, Body: result}
}

// NewFailure returns an error response. A nil id is written as null.
func NewFailure(id Raw, e *Error) *Message {
	return &Message{Kind: Failure, ID: id, Body: e.object()}
}

// Reply returns the response whose result or error, as kind says, is body.
func Reply(id Raw, kind Kind, body Raw) *Message {
	m := &Message{Kind: kind, ID: id}
	m.SetBody(body)
	return m
}

// IsResponse reports whether the message answers a request.
func (m *Message) IsResponse() bool { return m.Kind == Result || m.Kind == Failure }

// Err returns a Failure's error, and nil for any other kind.
func (m *Message) Err() *Error {
	if m.Kind != Failure {
		return nil
	}
	e := &Error{Message: m.Body.Text("message"), Data: m.Body.Get("data").Clone()}
	_ = Unmarshal(m.Body.Get("code"), &e.Code) // a code that is no integer reads as 0
	return e
}

// RawBody encodes the params, result or error, with its _meta.
func (m *Message) RawBody() Raw { return m.appendBody(make([]byte, 0, m.Size())) }

// SetBody is the reverse of RawBody. The value must be valid JSON, or empty.
func (m *Message) SetBody(body Raw) {
	m.Body, m.Meta, m.oddBody = nil, nil, nil
	if len(body) > 0 {
		s := newScanner(body, tolerant)
		defer s.release()
		_ = s.body(m)
	}
}

// Size is close to the encoded size, for choosing a buffer.
func (m *Message) Size() int {
	const envelope = 64
	return envelope + len(m.ID) + len(m.Method) + m.Body.size() + m.Meta.size() + len(m.oddBody)
}

// Append appends the encoded message to dst. It holds no line break.
func (m *Message) Append(dst []byte) []byte {
	dst = append(dst, `{"jsonrpc":"2.0"`...)
	if m.Kind != Notification {
		dst = appendValue(append(dst, `,"id":`...), m.ID)
	}
	switch m.Kind {
	case Result:
		dst = m.appendBody(append(dst, `,"result":`...))
	case Failure:
		dst = m.appendBody(append(dst, `,"error":`...))
	default:
		dst = appendQuoted(append(dst, `,"method":`...), m.Method)
		if m.Body != nil || m.Meta != nil || m.oddBody != nil {
			dst = m.appendBody(append(dst, `,"params":`...))
		}
	}
	return append(dst, '}')
}

func (m *Message) appendBody(dst []byte) []byte {
	if m.oddBody != nil && m.Body == nil && m.Meta == nil {
		return appendValue(dst, m.oddBody)
	}
	dst = m.Body.appendMembers(append(dst, '{'))
	if m.Meta != nil {
		if len(m.Body) > 0 {
			dst = append(dst, ',')
		}
		dst = m.Meta.Append(append(dst, `"_meta":`...))
	}
	return append(dst, '}')
}

// appendValue turns line breaks into spaces: in valid JSON they can only be white space.
func appendValue(dst []byte, value Raw) []byte {
	if len(value) == 0 {
		return append(dst, "null"...)
	}
	dst = append(dst, value...)
	if bytes.IndexByte(value, '\n') < 0 && bytes.IndexByte(value, '\r') < 0 {
		return dst
	}
	for i := len(dst) - len(value); i < len(dst); i++ {
		if dst[i] == '\n' || dst[i] == '\r' {
			dst[i] = ' '
		}
	}
	return dst
}

// Release offers the bytes that the message was parsed from for reuse. It is
// optional, and only for the last user of the message and of every value in it.
func (m *Message) Release() {
	Free(m.buffer)
	*m = Message{}
}

// MarshalJSON lets a Message be a field of a stored struct.
func (m *Message) MarshalJSON() ([]byte, error) { return m.Append(make([]byte, 0, m.Size())), nil }

// UnmarshalJSON is the reverse of MarshalJSON.
func (m *Message) UnmarshalJSON(data []byte) error {
	parsed, err := ParseFromServer(bytes.Clone(data))
	if err == nil {
		*m = *parsed
	}
	return err
}
