package client

import (
	"encoding/json/jsontext"
	"fmt"
	"slices"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// No error in this file quotes a key or a value: they may be secrets.

var errNotOpen = invalidAnswer("it answers no open question")

func invalidAnswer(why string) error { return fmt.Errorf("%w: %s", ErrInvalidAnswer, why) }

func isJSON(value Raw) bool { return value.IsValid(jsontext.AllowInvalidUTF8(true)) }

func checkRequest(request *Request, limits Limits) error {
	invalid := func(m wire.Member) bool { return !isJSON(m.Value) }
	switch {
	case request.Method == "" && request.ResumeTask == "":
		return fmt.Errorf("%w: it has no method", ErrInvalidRequest)
	case slices.ContainsFunc(request.Params, invalid), slices.ContainsFunc(request.Meta, invalid), !isJSON(request.Capabilities):
		return fmt.Errorf("%w: one of its values is not JSON", ErrInvalidRequest)
	case request.Params.Get("_meta") != nil:
		return fmt.Errorf("%w: _meta belongs in Meta, not in Params", ErrInvalidRequest)
	case limits.Records == 0:
		return fmt.Errorf("%w: its limit of 0 records leaves no room for a result; start from DefaultLimits", ErrInvalidRequest)
	}
	return nil
}

// checkQuestion returns an error unless the question is well formed and of a kind that the capabilities declare.
func checkQuestion(capabilities Raw, question Question) error {
	params, err := wire.ParseObject(question.Params)
	if err != nil && (question.Params != nil || question.Method != methodRoots) {
		return fmt.Errorf("%w: a question has no parameters", ErrInvalidChallenge)
	}
	has := func(path ...string) bool { return capability(capabilities, path...) != nil }
	var declared bool
	switch mode := params.Text("mode"); {
	case question.Method == methodRoots:
		declared = has("roots")
	case question.Method == methodSample:
		declared = has("sampling") && (params.Get("tools") == nil || has("sampling", "tools"))
	case question.Method == methodElicit && mode == "url":
		declared = has("elicitation", "url")
	case question.Method == methodElicit && (mode == "" || mode == "form"):
		// Naming no mode declares forms.
		declared = has("elicitation", "form") || has("elicitation") && !has("elicitation", "url")
	}
	if !declared {
		return ErrUndeclaredInput
	}
	return nil
}

// check returns an error unless the answers may be sent as they are.
func (ch *challenge) check(answers Answers) error {
	switch {
	case !ch.pending && len(ch.open) == 0:
		return errNotOpen
	case len(answers) == 0 && len(ch.open) > 0:
		return invalidAnswer("it answers none of the questions")
	}
	for key, answer := range answers {
		question, open := ch.open[key]
		switch {
		case !open:
			return errNotOpen
		case answer.Error != nil && ch.inquiries[key] == nil:
			return invalidAnswer("a stateless server takes no error for an answer")
		}
		if err := checkAnswer(question, answer); err != nil {
			return err
		}
	}
	if ch.pending && len(answers) < len(ch.open) && wire.Unquote(ch.state) == "" {
		return invalidAnswer("the server keeps no state between rounds, so it needs every answer at once")
	}
	return nil
}

// checkAnswer returns an error unless the answer has the shape that its question calls for.
func checkAnswer(question Question, answer Answer) error {
	if answer.Error != nil {
		failure, _ := wire.ParseObject(answer.Error)
		if answer.Result != nil || failure.Get("code").Kind() != '0' || failure.Get("message").Kind() != '"' {
			return invalidAnswer("an error needs a code and a message, and no result beside it")
		}
		return nil
	}
	result, err := wire.ParseObject(answer.Result)
	if err != nil || !isJSON(answer.Result) {
		return invalidAnswer("its result is not a JSON object")
	}
	switch question.Method {
	case methodElicit:
		return checkElicitation(question, result)
	case methodSample:
		role, content := result.Text("role"), result.Get("content").Kind()
		if role != "assistant" && role != "user" || content != '{' && content != '[' || result.Get("model").Kind() != '"' {
			return invalidAnswer("a sampled message needs a role, content and a model")
		}
	case methodRoots:
		if result.Get("roots").Kind() != '[' {
			return invalidAnswer("it has no list of roots")
		}
	}
	return nil
}

func checkElicitation(question Question, result Object) error {
	params, _ := wire.ParseObject(question.Params)
	switch action := result.Text("action"); {
	case action == "decline", action == "cancel", action == "accept" && params.Text("mode") == "url":
		return nil
	case action != "accept":
		return invalidAnswer(`its action is not "accept", "decline" or "cancel"`)
	}
	content := map[string]any{}
	if raw := result.Get("content"); raw != nil && wire.Unmarshal(raw, &content) != nil {
		return invalidAnswer("its content is not an object")
	}
	if schema := compile(params.Get("requestedSchema")); schema != nil && schema.Validate(content) != nil {
		return invalidAnswer("its content does not fit the requested schema")
	}
	return nil
}

// compile returns nil for a schema that cannot be used here. The server then judges alone.
func compile(raw Raw) *jsonschema.Resolved {
	var schema jsonschema.Schema
	if schema.UnmarshalJSON(raw) != nil {
		return nil
	}
	schema.Schema = "" // the keywords of a form mean the same in every dialect
	resolved, _ := schema.Resolve(nil)
	return resolved
}
