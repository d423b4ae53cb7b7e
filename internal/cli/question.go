package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// answer puts a tool's questions to the user.
func (a *app) answer(ctx context.Context, server string, operation *client.Operation, challenge *client.Challenge) error {
	// A read of the terminal cannot be interrupted, so it is left behind when ctx ends.
	answered := make(chan client.Answers, 1)
	go func() {
		answers := client.Answers{}
		for _, key := range slices.Sorted(maps.Keys(challenge.Questions)) {
			answers[key] = a.answerQuestion(server, challenge.Questions[key])
		}
		answered <- answers
	}()
	select {
	case answers := <-answered:
		return operation.Answer(answers)
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (a *app) answerQuestion(server string, question client.Question) client.Answer {
	if question.Method != "elicitation/create" {
		return client.Answer{Error: wire.Errorf(wire.CodeMethodNotFound, "a terminal cannot answer %s", question.Method).Raw()}
	}
	params, _ := wire.ParseObject(question.Params)
	fmt.Fprintf(a.stderr, "%s asks: %s\n", oneLine(server), wire.Printable(params.Text("message")))
	prompt := "Answer? [y/N] "
	schema := params.Object("requestedSchema")
	switch {
	case params.Text("mode") == "url":
		prompt = fmt.Sprintf("Open this page, if you trust it:\n\n    %s\n\nGo on? [y/N] ", oneLine(params.Text("url")))
	case len(schema.Object("properties")) == 0:
		prompt = "Accept? [y/N] "
	}
	action := func(name string) wire.Object { return wire.Object{{Name: "action", Value: wire.Quote(name)}} }

	reply, err := a.ask(prompt)
	if err != nil {
		return client.Answer{Result: action("cancel").Raw()}
	}
	if !isYes(reply) {
		return client.Answer{Result: action("decline").Raw()}
	}
	if schema == nil {
		return client.Answer{Result: action("accept").Raw()}
	}
	content, err := a.fillForm(schema)
	if err != nil {
		return client.Answer{Result: action("cancel").Raw()}
	}
	return client.Answer{Result: action("accept").With("content", content.Raw()).Raw()}
}

// fillForm asks for each field until it has a value of the right kind.
func (a *app) fillForm(schema wire.Object) (wire.Object, error) {
	var required []string
	_ = wire.Unmarshal(schema.Get("required"), &required) // absent means none
	content := wire.Object{}
	for _, property := range schema.Object("properties") {
		f := field{name: property.Name, required: slices.Contains(required, property.Name)}
		_ = wire.Unmarshal(property.Value, &f) // a field that is described badly is plain text
		for {
			reply, err := a.ask(oneLine(f.prompt()))
			if err != nil {
				return nil, err
			}
			value, err := f.parse(reply)
			if err != nil {
				fmt.Fprintf(a.stderr, "  %s\n", oneLine(err.Error()))
				continue
			}
			if value != nil {
				content = append(content, wire.Member{Name: f.name, Value: value})
			}
			break
		}
	}
	return content, nil
}

// A field is one property of an elicitation's form.
type field struct {
	name     string
	required bool

	Type        string   `json:"type"`
	Title       string   `json:"title"`
	Description string   `json:"description"`
	Default     wire.Raw `json:"default"`
	Const       string   `json:"const"`
	Enum        []string `json:"enum"`
	OneOf       []field  `json:"oneOf"`
	AnyOf       []field  `json:"anyOf"`
	Items       *field   `json:"items"`
}

func (f *field) choices() []string {
	if f.Items != nil {
		return f.Items.choices()
	}
	choices := slices.Clone(f.Enum)
	for _, option := range slices.Concat(f.OneOf, f.AnyOf) {
		choices = append(choices, option.Const)
	}
	return choices
}

func (f *field) prompt() string {
	var hints []string
	if f.Description != "" {
		hints = append(hints, f.Description)
	}
	switch choices := f.choices(); {
	case f.Type == "boolean":
		hints = append(hints, "y or n")
	case f.Type == "array":
		hints = append(hints, "any of "+strings.Join(choices, ", "))
	case len(choices) > 0:
		hints = append(hints, "one of "+strings.Join(choices, ", "))
	}
	if f.Default != nil {
		hints = append(hints, "default "+string(f.Default))
	} else if !f.required {
		hints = append(hints, "optional")
	}
	if hints == nil {
		return "  " + cmp.Or(f.Title, f.name) + ": "
	}
	return fmt.Sprintf("  %s (%s): ", cmp.Or(f.Title, f.name), strings.Join(hints, "; "))
}

// parse returns the value that a reply stands for, or nil to leave the field out.
func (f *field) parse(reply string) (wire.Raw, error) {
	switch {
	case reply == "" && f.Default == nil && f.required:
		return nil, errors.New("this one is required")
	case reply == "":
		return f.Default, nil
	case f.Type == "boolean":
		if !isYes(reply) && !strings.EqualFold(reply, "n") && !strings.EqualFold(reply, "no") {
			return nil, errors.New("answer y or n")
		}
		return wire.Marshal(isYes(reply)), nil
	case f.Type == "integer":
		n, err := strconv.ParseInt(reply, 10, 64)
		if err != nil {
			return nil, errors.New("give a whole number")
		}
		return wire.Marshal(n), nil
	case f.Type == "number":
		if value := wire.Raw(reply); value.IsValid() && value.Kind() == '0' {
			return value, nil
		}
		return nil, errors.New("give a number")
	case f.Type == "array":
		chosen := strings.Split(reply, ",")
		for i := range chosen {
			chosen[i] = strings.TrimSpace(chosen[i])
		}
		return wire.Marshal(chosen), f.allow(chosen...)
	}
	return wire.Quote(reply), f.allow(reply)
}

func (f *field) allow(values ...string) error {
	choices := f.choices()
	for _, value := range values {
		if len(choices) > 0 && !slices.Contains(choices, value) {
			return fmt.Errorf("%q is not among the choices", value)
		}
	}
	return nil
}
