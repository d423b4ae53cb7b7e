package rig

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
)

var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true), jsontext.PreserveRawStrings(true))

// Message is one JSON-RPC message as it came off the wire, or what came in its place.
type Message struct {
	ID     jsontext.Value `json:"id"`
	Method string         `json:"method"`
	Params jsontext.Value `json:"params"`
	Result jsontext.Value `json:"result"`
	Error  jsontext.Value `json:"error"`

	Raw     string `json:"-"`
	EventID string `json:"-"`
	Status  int    `json:"-"` // of the HTTP response that held it
	Err     error  `json:"-"` // why no message came
}

func parse(data []byte) Message {
	m := Message{Raw: string(bytes.TrimSpace(data))}
	_ = json.Unmarshal(data, &m, lenient) // what is not JSON is left in Raw, for the test to judge
	return m
}

func encode(v any) []byte {
	data, err := json.Marshal(v, lenient)
	if err != nil {
		panic(err)
	}
	return data
}

// Get returns the value at a path of object keys and array indexes, or nil. Numbers are float64.
func (m Message) Get(path ...any) any {
	var v any
	_ = json.Unmarshal([]byte(m.Raw), &v, lenient) // v stays nil
	for _, step := range path {
		switch step := step.(type) {
		case string:
			object, _ := v.(Object)
			v = object[step]
		case int:
			array, _ := v.([]any)
			if step >= len(array) {
				return nil
			}
			v = array[step]
		}
	}
	return v
}

// Text is the first text of a tool result.
func (m Message) Text() string {
	text, _ := m.Get("result", "content", 0, "text").(string)
	return text
}

// Outcome is "not_sent" or "unknown" where holdfast answered a tool call in the server's place.
func (m Message) Outcome() string {
	outcome, _ := m.Get("result", "_meta", "holdfast/outcome").(string)
	return outcome
}

// Code is the code of a JSON-RPC error, or 0.
func (m Message) Code() int {
	code, _ := m.Get("error", "code").(float64)
	return int(code)
}

func (m Message) String() string {
	if m.Err != nil {
		return "no answer: " + m.Err.Error()
	}
	if m.Status >= 300 {
		return fmt.Sprintf("HTTP %d: %.600s", m.Status, m.Raw)
	}
	return fmt.Sprintf("%.600s", m.Raw)
}

func (m Message) isResponse() bool { return m.Result != nil || m.Error != nil }
