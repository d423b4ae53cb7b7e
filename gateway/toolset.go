package gateway

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"reflect"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/internal/wire"
	"github.com/holdfast-mcp/holdfast/pool"
)

// A Toolset is a server whose tools are Go functions. Add them all, then give it to [New] in Options.Toolsets.
// Its calls get the policy, streams, tasks, approvals and failover that any server's do.
type Toolset struct {
	// Name is the server's name.
	Name string
	// Instructions tell a model how to use the tools.
	Instructions string

	items    []pool.Item
	handlers map[string]toolHandler
}

// Tool describes a function to [Toolset.Add].
type Tool struct {
	Name, Description string
	// Idempotent lets the tool run again, on another replica, if its own dies.
	Idempotent bool
	// NeedsApproval holds each call until someone decides. For only some calls, see [ToolCall.Suspend].
	NeedsApproval bool
}

type toolHandler func(context.Context, *ToolCall) (wire.Object, error)

// Add adds a tool. Its schemas are derived from In and Out, whose fields may have a `jsonschema:"description"`
// tag, and arguments are validated before f runs. An Out that is a string becomes plain text.
//
// An error or a panic fails that one call and is logged. The caller sees only an error made by [Public].
// Add itself panics if the name is taken or a type has no schema.
func (ts *Toolset) Add[In, Out any](tool Tool, f func(context.Context, *ToolCall, In) (Out, error)) {
	if _, taken := ts.handlers[tool.Name]; taken || tool.Name == "" {
		panic(fmt.Sprintf("gateway: the tool name %q is empty or taken", tool.Name))
	}
	input := mustSchema[In]()
	if input.Schema().Type != "object" {
		panic(fmt.Sprintf("gateway: the arguments of %s must be a struct or a map", tool.Name))
	}
	definition := wire.Object{
		{Name: "name", Value: wire.Quote(tool.Name)},
		{Name: "description", Value: wire.Quote(tool.Description)},
		{Name: "inputSchema", Value: wire.Marshal(input.Schema())},
	}
	isText := reflect.TypeFor[Out]().Kind() == reflect.String
	if !isText {
		definition = definition.With("outputSchema", wire.Marshal(outputSchema[Out]()))
	}
	if tool.Idempotent {
		definition = definition.With("annotations", wire.Raw(`{"idempotentHint":true}`))
	}
	ts.items = append(ts.items, pool.Item{Name: tool.Name, Definition: definition, Idempotent: tool.Idempotent, NeedsApproval: tool.NeedsApproval})

	if ts.handlers == nil {
		ts.handlers = map[string]toolHandler{}
	}
	ts.handlers[tool.Name] = func(ctx context.Context, call *ToolCall) (wire.Object, error) {
		in, err := decodeValid[In](call.job.spec.Arguments, input)
		if err != nil {
			return nil, Public(fmt.Errorf("invalid arguments: %w", err))
		}
		out, err := f(ctx, call, in)
		if err != nil {
			return nil, err
		}
		encoded, err := json.Marshal(out, jsontext.AllowInvalidUTF8(true))
		if isText {
			return textResult(encoded), err
		}
		return structuredResult(encoded), err
	}
}

// byteSchemas describe the slices of bytes, which are not encoded as lists of numbers.
var byteSchemas = map[reflect.Type]*jsonschema.Schema{
	reflect.TypeFor[[]byte]():   {Type: "string", ContentEncoding: "base64"},
	reflect.TypeFor[wire.Raw](): {},
}

func mustSchema[T any]() *jsonschema.Resolved {
	schema, err := jsonschema.For[T](&jsonschema.ForOptions{TypeSchemas: byteSchemas})
	if err != nil {
		panic(fmt.Sprintf("gateway: %v", err))
	}
	resolved, err := schema.Resolve(nil)
	if err != nil {
		panic(fmt.Sprintf("gateway: %v", err))
	}
	return resolved
}

// outputSchema takes back the null that the library allows a slice: this encoder writes a nil one as [].
func outputSchema[T any]() *jsonschema.Schema {
	schema := mustSchema[T]().Schema()
	if reflect.TypeFor[T]().Kind() == reflect.Slice && schema.Items != nil {
		schema.Type, schema.Types = "array", nil
	}
	return schema
}

func decodeValid[T any](data wire.Raw, schema *jsonschema.Resolved) (value T, err error) {
	if data == nil || data.Kind() == 'n' {
		data = wire.Raw("{}")
	}
	var untyped any
	if err = wire.Unmarshal(data, &untyped); err == nil {
		err = schema.Validate(untyped)
	}
	if err == nil {
		err = wire.Unmarshal(data, &value)
	}
	return value, err
}

func (ts *Toolset) catalog(info wire.Raw) *pool.Catalog {
	// It counts as of the session era, since it has no rounds of its own.
	server := client.ServerInfo{Era: client.SessionEra, Capabilities: wire.Raw(`{"tools":{}}`), Info: info, Instructions: ts.Instructions}
	return pool.NewCatalog(server, ts.items)
}

// Public marks an error of a tool as one that its caller may read. Nil stays nil.
func Public(err error) error {
	if err == nil {
		return nil
	}
	return publicError{err}
}

type publicError struct{ error }

func (e publicError) Unwrap() error { return e.error }

func publicText(err error) (string, bool) {
	public, ok := errors.AsType[publicError](err)
	if !ok {
		return "The tool failed with an internal error, which has been logged.", false
	}
	return public.Error(), true
}

func textResult(quoted wire.Raw) wire.Object {
	return wire.Object{{Name: "content", Value: fmt.Appendf(nil, `[{"type":"text","text":%s}]`, []byte(quoted))}}
}

// structuredResult has the value as text too, for clients that read nothing else.
func structuredResult(value wire.Raw) wire.Object {
	return textResult(wire.Quote(string(value))).With("structuredContent", value).With("resultType", resultComplete)
}

func toolFailure(text string) wire.Object {
	return textResult(wire.Quote(text)).With("isError", wire.Raw("true"))
}
