package client

import "github.com/holdfast-mcp/holdfast/internal/wire"

type (
	// Raw is one JSON value, exactly as it was written.
	Raw = wire.Raw
	// Object is a JSON object whose members keep their order and stay unparsed.
	Object = wire.Object
	// Message is one JSON-RPC message.
	Message = wire.Message
	// HeaderParam is a tool argument that is mirrored into an Mcp-Param header.
	HeaderParam = wire.HeaderParam
	// ServerError is a JSON-RPC error that a server answered with.
	ServerError = wire.Error
)

// member returns an object with that one member.
func member(name string, value Raw) Object { return Object{{Name: name, Value: value}} }
