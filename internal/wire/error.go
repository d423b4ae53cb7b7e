package wire

import "fmt"

// The error codes of JSON-RPC and MCP.
const (
	CodeParse              = -32700
	CodeInvalidRequest     = -32600
	CodeMethodNotFound     = -32601
	CodeInvalidParams      = -32602
	CodeInternal           = -32603
	CodeResourceNotFound   = -32002 // before the stateless revision
	CodeURLElicitation     = -32042 // 2025-11-25 only
	CodeHeaderMismatch     = -32020
	CodeMissingCapability  = -32021
	CodeUnsupportedVersion = -32022
)

// holdfast's own error codes lie outside the range that JSON-RPC reserves.
const (
	CodeNotSent = -31001
	CodeUnknown = -31002
	CodeRefused = -31003 // by the front door: a login, a limit or a lost session
)

// Error is a JSON-RPC error.
type Error struct {
	Code    int
	Message string
	Data    Raw
}

// Errorf returns an error with no data.
func Errorf(code int, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return fmt.Sprintf("%s (code %d)", e.Message, e.Code) }

// Raw encodes the error.
func (e *Error) Raw() Raw { return e.object().Raw() }

func (e *Error) object() Object {
	o := Object{{"code", Marshal(e.Code)}, {"message", Quote(e.Message)}}
	if e.Data != nil {
		o = append(o, Member{"data", e.Data})
	}
	return o
}
