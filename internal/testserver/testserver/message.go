package main

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
)

const (
	lastSessionRevision = "2025-11-25"
	statelessRevision   = "2026-07-28"
	tasksExtension      = "io.modelcontextprotocol/tasks"
)

const (
	codeInvalidRequest     = -32600
	codeMethodNotFound     = -32601
	codeInvalidParams      = -32602
	codeInternal           = -32603
	codeResourceNotFound   = -32002
	codeHeaderMismatch     = -32020
	codeMissingCapability  = -32021
	codeUnsupportedVersion = -32022
)

type object = map[string]any

// message is anything that a client sends.
type message struct {
	ID     jsontext.Value `json:"id"`
	Method string         `json:"method"`
	Params params         `json:"params"`
	Result jsontext.Value `json:"result"`
	Error  jsontext.Value `json:"error"`

	raw []byte
}

// params has the parameters of every method.
type params struct {
	Name           string                    `json:"name"`
	Arguments      jsontext.Value            `json:"arguments"`
	URI            string                    `json:"uri"`
	Cursor         string                    `json:"cursor"`
	Version        string                    `json:"protocolVersion"`
	RequestID      jsontext.Value            `json:"requestId"`
	TaskID         string                    `json:"taskId"`
	InputResponses map[string]jsontext.Value `json:"inputResponses"`
	Notifications  struct {
		Tools     bool     `json:"toolsListChanged,omitzero"`
		Resources []string `json:"resourceSubscriptions,omitempty"`
	} `json:"notifications"`
	Meta struct {
		ProgressToken jsontext.Value `json:"progressToken"`
		Version       string         `json:"io.modelcontextprotocol/protocolVersion"`
		LogLevel      string         `json:"io.modelcontextprotocol/logLevel"`
		Capabilities  struct {
			Extensions object `json:"extensions"`
		} `json:"io.modelcontextprotocol/clientCapabilities"`
	} `json:"_meta"`
}

// verbatim lets broken text through in both directions, as Node does.
var verbatim = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.PreserveRawStrings(true), json.Deterministic(true))

func decode(data []byte) (m message, err error) {
	err = json.Unmarshal(data, &m, verbatim)
	m.raw = data
	return m, err
}

func encode(v any) []byte {
	data, err := json.Marshal(v, verbatim)
	check(err)
	return data
}

func (m message) stateless() bool { return m.Params.Meta.Version == statelessRevision }

func textResult(text string) object {
	return object{"content": []object{{"type": "text", "text": text}}}
}
