package main

import (
	"crypto/rand"
	"encoding/json/jsontext"

	"github.com/holdfast-mcp/holdfast/internal/testserver"
)

// question is a request to the client, less its id. Any unknown method makes an elicitation.
func question(method, text string) object {
	switch method {
	case "roots/list":
		return object{"method": method, "params": object{}}
	case "sampling/createMessage":
		messages := []object{{"role": "user", "content": object{"type": "text", "text": text}}}
		return object{"method": method, "params": object{"messages": messages, "maxTokens": 100}}
	}
	schema := object{"type": "object", "properties": object{"name": object{"type": "string"}}}
	return object{"method": "elicitation/create", "params": object{"message": text, "requestedSchema": schema}}
}

func ask(r *request, a arguments) {
	if answer, ok := r.Params.InputResponses["question"]; ok {
		r.replyText(string(answer))
		return
	}
	record(testserver.Effect, a.Key)
	if !sleep(r.ctx, a.duration()) {
		return
	}
	q := question(a.Method, a.Key)
	if r.stateless() {
		r.reply(object{"resultType": "input_required", "inputRequests": object{"question": q}, "requestState": "asked"})
		return
	}
	id, answered := jsontext.Value(encode(rand.Text())), make(chan message, 1)
	r.session.asked.Store(string(id), answered)
	q["jsonrpc"], q["id"] = "2.0", id
	r.send(encode(q))
	select {
	case answer := <-answered:
		r.replyText(string(answer.Result) + string(answer.Error))
	case <-r.ctx.Done():
		record(testserver.Cancelled, a.Key)
	}
}
