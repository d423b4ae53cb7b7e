package gateway

import (
	"crypto/rand"
	"net/http"
	"strconv"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// This file holds all that is translated towards a client: only what its era requires or forbids.

var (
	resultComplete = wire.Quote("complete")
	privateScope   = wire.Quote("private")
)

func isCacheable(method string) bool {
	return lists[method] != nil || method == "resources/read" || method == "server/discover"
}

// toStateless changes an answer in place, and returns its HTTP status.
func (x *exchange) toStateless(m *wire.Message) int {
	if m.Kind == wire.Result {
		m.Body = m.Body.WithDefault("resultType", resultComplete)
		if isCacheable(x.request.Method) && m.Body.Text("resultType") == "complete" {
			m.Body = m.Body.WithDefault("ttlMs", wire.Raw("0")).WithDefault("cacheScope", privateScope)
			if x.g.options.Authenticator != nil { // what one principal may see is no shared cache's business
				m.Body = m.Body.With("cacheScope", privateScope)
			}
		}
		return http.StatusOK
	}
	switch e := m.Err(); e.Code {
	case wire.CodeResourceNotFound:
		if x.request.Method == "resources/read" {
			m.Body = m.Body.With("code", wire.Marshal(wire.CodeInvalidParams))
		}
	case wire.CodeURLElicitation:
		if questions := x.urlQuestions(e.Data); len(questions) > 0 {
			*m = *wire.NewResult(m.ID, inputRequired(questions))
		}
	case wire.CodeMissingCapability:
		return http.StatusBadRequest
	case wire.CodeMethodNotFound:
		if x.request.Method != "tools/call" { // clients send a call again after a 404
			return http.StatusNotFound
		}
	}
	return http.StatusOK
}

// urlQuestions reads an older server's refusal to run until its user has visited some pages.
func (x *exchange) urlQuestions(data wire.Raw) map[string]client.Question {
	var required struct {
		Elicitations []wire.Raw `json:"elicitations"`
	}
	_ = wire.Unmarshal(data, &required) // if it is malformed, the error goes on as it is
	questions := map[string]client.Question{}
	for i, params := range required.Elicitations {
		q := client.Question{Method: "elicitation/create", Params: params}
		if !x.peer.canAnswer(q) {
			return nil
		}
		questions["url"+strconv.Itoa(i+1)] = q
	}
	return questions
}

func inputRequired(questions map[string]client.Question) wire.Object {
	return wire.Object{{Name: "resultType", Value: wire.Quote("input_required")}, {Name: "inputRequests", Value: wire.Marshal(questions)}}
}

// toSession changes an answer in place. Only a stateless server's, which has a resultType, can need it.
func toSession(m *wire.Message, method string) {
	if m.Kind != wire.Result || method != "tools/call" || m.Body.Get("resultType") == nil {
		return
	}
	if content := m.Body.Get("structuredContent"); content != nil && content.Kind() != '{' {
		m.Body = m.Body.With("structuredContent", wire.Object{{Name: "result", Value: content}}.Raw())
	}
}

// toolForSession wraps an output schema as toSession wraps the output.
func toolForSession(tool wire.Object) wire.Object {
	schema := tool.Object("outputSchema")
	switch {
	case tool.Get("outputSchema") == nil || schema.Text("type") == "object":
		return tool
	case schema.Text("type") == "" || schema.Get("$defs") != nil || schema.Get("$ref") != nil:
		return tool.Without("outputSchema") // it may or may not describe an object, or would not survive the move
	}
	return tool.With("outputSchema", wire.Marshal(map[string]any{
		"type": "object", "properties": map[string]any{"result": schema}, "required": []string{"result"},
	}))
}

// questionForSession makes a question into a request of its own.
func questionForSession(id string, q client.Question) *wire.Message {
	m := wire.NewRequest(wire.Quote(id), q.Method, nil)
	m.SetBody(q.Params)
	if q.Method == "elicitation/create" && m.Body.Text("mode") == "url" {
		m.Body = m.Body.WithDefault("elicitationId", wire.Quote(rand.Text()))
	}
	return m
}
