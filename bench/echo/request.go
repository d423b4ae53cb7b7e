package main

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"os"
	"slices"
	"time"
)

type request struct {
	ID     jsontext.Value `json:"id"`
	Method string         `json:"method"`
	Params struct {
		Name      string `json:"name"`
		Arguments struct {
			Steps int `json:"steps"`
			Ms    int `json:"ms"`
		} `json:"arguments"`
		Meta struct {
			ProgressToken jsontext.Value `json:"progressToken"`
		} `json:"_meta"`
	} `json:"params"`

	text []byte // the argument of that name, still escaped
}

var textMember = []byte(`"text":"`)

// parse lifts the text out first, so that a large one is never decoded.
func parse(line []byte) (*request, error) {
	r := new(request)
	if before, rest, ok := bytes.Cut(line, textMember); ok {
		end := closingQuote(rest)
		r.text, line = rest[:end], slices.Concat(before, textMember, rest[end:])
	}
	return r, json.Unmarshal(line, r)
}

func closingQuote(text []byte) int {
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			return i
		}
	}
	return len(text)
}

// answer returns a line, and gives notify the lines that come before it.
func (r *request) answer(notify func([]byte)) []byte {
	switch r.Method {
	case "initialize":
		return r.result(`{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"echo","version":"1"}}`)
	case "ping":
		return r.result(`{}`)
	case "tools/list":
		return r.result(`{"tools":[%s]}`, listTools(*toolCount))
	case "tools/call":
		return r.result(`{"content":[{"type":"text","text":"%s"}]}`, r.call(notify))
	default:
		return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"error":{"code":-32601,"message":"Method not found"}}`+"\n", []byte(r.ID))
	}
}

func (r *request) call(notify func([]byte)) (text []byte) {
	switch r.Params.Name {
	case "work":
		r.report(r.Params.Arguments.Steps, notify)
		time.Sleep(time.Duration(r.Params.Arguments.Ms) * time.Millisecond)
		return []byte("done")
	case "whoami":
		return fmt.Appendf(nil, "pid %d parent %d", os.Getpid(), os.Getppid())
	default:
		r.report(1, notify)
		return r.text
	}
}

func (r *request) report(steps int, notify func([]byte)) {
	const format = `{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":%s,"progress":%d}}` + "\n"
	if token := r.Params.Meta.ProgressToken; token != nil {
		for step := range steps {
			notify(fmt.Appendf(nil, format, []byte(token), step+1))
		}
	}
}

func (r *request) result(format string, values ...any) []byte {
	line := fmt.Appendf(make([]byte, 0, len(r.text)+128), `{"jsonrpc":"2.0","id":%s,"result":`, []byte(r.ID))
	return append(fmt.Appendf(line, format, values...), "}\n"...)
}
