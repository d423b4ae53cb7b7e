package client

import (
	"encoding/json/v2"
	"fmt"

	"github.com/holdfast-mcp/holdfast/internal/wire"
)

type (
	// Raw is one JSON value, exactly as it was written. It is a jsontext.Value, so
	// json.Marshal makes one and json.Unmarshal reads one.
	Raw = wire.Raw
	// Object is a JSON object whose members keep their order and stay unparsed.
	// [NewObject] makes one. Its methods never change it:
	//
	//	Get(name) Raw               a member, or nil
	//	Text(name) string           a member that is a string, or ""
	//	Object(name) Object         a member that is an object, or nil
	//	With(name, Raw) Object      a copy with that member
	//	Without(names...) Object    a copy without those
	//	Raw() Raw                   the whole, encoded
	Object = wire.Object
	// Message is one JSON-RPC message. Its main fields and methods are:
	//
	//	Method string         of a notification
	//	Body Object           the params, result or error, less its _meta
	//	Meta Object           that _meta
	//	RawBody() Raw         both, encoded
	//	Err() *ServerError    of an error response, and else nil
	Message = wire.Message
	// HeaderParam is a tool argument that is mirrored into an Mcp-Param header.
	HeaderParam = wire.HeaderParam
	// ServerError is a JSON-RPC error that a server answered with. It has a Code, a Message and Data.
	ServerError = wire.Error
)

// NewObject encodes a struct, a map or a [Raw] as an Object. Nil gives an empty one.
func NewObject(value any) (Object, error) {
	encoded, err := encodeObject(value, ErrInvalidRequest)
	if err != nil {
		return nil, err
	}
	return wire.ParseObject(encoded)
}

// encodeObject fails with the given kind of error. That never quotes the value, which may be secret.
func encodeObject(value any, kind error) (Raw, error) {
	encoded, err := json.Marshal(value)
	if Raw(encoded).Kind() == 'n' {
		encoded = emptyObject
	}
	if err != nil || Raw(encoded).Kind() != '{' {
		return nil, fmt.Errorf("%w: a value of type %T does not encode as a JSON object", kind, value)
	}
	return encoded, nil
}

// member returns an object with that one member.
func member(name string, value Raw) Object { return Object{{Name: name, Value: value}} }
