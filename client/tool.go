package client

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// Tool is an entry of a server's list of tools.
type Tool struct {
	Name        string
	Description string
	InputSchema Raw
	// HeaderParams is for [Request.HeaderParams].
	HeaderParams []HeaderParam
	// Definition is the whole entry, as the server wrote it.
	Definition Object
}

// Tools lists the server's tools. A malformed one is left out, and reported to [Config.OnLog].
func (c *Conn) Tools(ctx context.Context) ([]Tool, error) {
	listing, err := c.List(ctx, "tools/list", "tools")
	if err != nil {
		return nil, err
	}
	if listing.Skipped > 0 {
		c.log(fmt.Sprintf("left out the tools that are not objects (%d)", listing.Skipped))
	}
	var tools []Tool
	headers := map[string][]HeaderParam{}
	for _, item := range listing.Items {
		tool := Tool{Name: item.Text("name"), Description: item.Text("description"), InputSchema: item.Get("inputSchema"), Definition: item}
		if tool.HeaderParams, err = wire.HeaderParams(tool.InputSchema); tool.Name == "" {
			err = errors.New("it has no name")
		}
		if err != nil {
			c.log(fmt.Sprintf("left out the tool %.64q: %v", tool.Name, err))
			continue
		}
		tools, headers[tool.Name] = append(tools, tool), tool.HeaderParams
	}
	c.headers.Store(&headers)
	return tools, nil
}

// NewToolCall returns the request that calls a tool. The arguments are nil, or
// anything that encodes as a JSON object: a struct, a map, an [Object] or a [Raw].
func NewToolCall(name string, arguments any) (Request, error) {
	encoded, err := encodeObject(arguments, ErrInvalidRequest)
	if err != nil {
		return Request{}, err
	}
	params := Object{{Name: "name", Value: wire.Quote(name)}, {Name: "arguments", Value: encoded}}
	return Request{Method: "tools/call", Params: params}, nil
}

// CallTool calls a tool once and waits for its result, through a task if the
// server makes one. See [NewToolCall] for the arguments and [Drive] for the
// errors. A tool that reports its own failure is not an error, but [ToolResult.IsError].
func (c *Conn) CallTool(ctx context.Context, name string, arguments any) (*ToolResult, error) {
	return c.CallToolWith(ctx, name, arguments, Host{})
}

// CallToolWith is [Conn.CallTool] with a host to answer questions and hear of progress.
func (c *Conn) CallToolWith(ctx context.Context, name string, arguments any, host Host) (*ToolResult, error) {
	request, err := NewToolCall(name, arguments)
	if err != nil {
		return nil, &OutcomeError{Outcome: NotSent, Cause: err}
	}
	request.FollowTask, request.HeaderParams = true, c.headerParams(ctx, name)
	if host.Notify != nil {
		request.Meta = member(wire.MetaProgressToken, wire.Quote(name))
	}
	result, err := c.Do(ctx, request, host)
	if refusal, ok := errors.AsType[*ServerError](err); ok && refusal.Code == wire.CodeHeaderMismatch {
		c.headers.Store(nil) // the tool has changed; the next call lists it anew
	}
	if err != nil {
		return nil, err
	}
	return ParseToolResult(result)
}

// headerParams returns a tool's annotations where they matter, listing the tools if need be.
func (c *Conn) headerParams(ctx context.Context, name string) []HeaderParam {
	if c.server.Era != StatelessEra || !c.cfg.isRemote() {
		return nil
	}
	if c.headers.Load() == nil {
		_, _ = c.Tools(ctx) // the call itself will say what is wrong
	}
	if headers := c.headers.Load(); headers != nil {
		return (*headers)[name]
	}
	return nil
}

// ToolResult is the result of a tool.
type ToolResult struct {
	// Content holds the blocks for the model, of whatever type.
	Content []Object
	// Structured is the structuredContent, or nil.
	Structured Raw
	// IsError reports that the tool ran and failed.
	IsError bool
	// Message is the whole result, as the server wrote it.
	Message *Message
}

// ParseToolResult reads the reply to a tools/call. A server's error is returned
// as a [*ServerError], and a holdfast gateway's answer in its server's place as an [*OutcomeError].
func ParseToolResult(reply *Message) (*ToolResult, error) {
	if reply.Kind == wire.Failure {
		return nil, reply.Err()
	}
	content, _, err := wire.ParseObjects(reply.Body.Get("content"))
	if err != nil {
		return nil, &OutcomeError{Outcome: Unknown, Cause: errors.New("the content of the tool's result is not a list")}
	}
	result := &ToolResult{
		Content:    content,
		Structured: reply.Body.Get("structuredContent"),
		IsError:    reply.Body.Get("isError").Kind() == 't',
		Message:    reply,
	}
	for _, outcome := range []Outcome{NotSent, Unknown} {
		if result.IsError && reply.Meta.Text(wire.MetaOutcome) == outcome.String() {
			return nil, &OutcomeError{Outcome: outcome, Cause: errors.New(result.Text())}
		}
	}
	return result, nil
}

// Text returns the text blocks, a line break between each two.
func (r *ToolResult) Text() string {
	var texts []string
	for _, block := range r.Content {
		if block.Text("type") == "text" {
			texts = append(texts, block.Text("text"))
		}
	}
	return strings.Join(texts, "\n")
}

// Decode returns the structured content as a T. Without any, it decodes the text, as older servers send it.
func (r *ToolResult) Decode[T any]() (T, error) {
	var value T
	source := r.Structured
	if source == nil {
		source = Raw(r.Text())
	}
	if wire.Unmarshal(source, &value) != nil {
		return value, fmt.Errorf("the tool's result does not decode as %T", value)
	}
	return value, nil
}
