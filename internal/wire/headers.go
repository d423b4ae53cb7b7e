package wire

import (
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/http/httpguts"
)

// The headers of Streamable HTTP, in the form that net/http keeps them in.
const (
	HeaderSession     = "Mcp-Session-Id"
	HeaderVersion     = "Mcp-Protocol-Version"
	HeaderMethod      = "Mcp-Method"
	HeaderName        = "Mcp-Name"
	HeaderLastEventID = "Last-Event-Id"
)

// RoutingName returns what a request's Mcp-Name header mirrors, if its method has one.
func RoutingName(method string, params Object) (name string, ok bool) {
	switch method {
	case "tools/call", "prompts/get":
		return params.Text("name"), true
	case "resources/read":
		return params.Text("uri"), true
	case "tasks/get", "tasks/update", "tasks/cancel":
		return params.Text("taskId"), true
	}
	return "", false
}

const base64Open, base64Close = "=?base64?", "?="

func unwrap(value string) (inner string, wrapped bool) {
	inner, opens := strings.CutPrefix(value, base64Open)
	inner, closes := strings.CutSuffix(inner, base64Close)
	return inner, opens && closes
}

func isPlain(value string) bool {
	return !strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r > '~' })
}

// EncodeHeader makes any text safe as the value of Mcp-Name or Mcp-Param-*.
func EncodeHeader(text string) string {
	if _, wrapped := unwrap(text); !wrapped && isPlain(text) && text == strings.TrimSpace(text) {
		return text
	}
	return base64Open + base64.StdEncoding.EncodeToString([]byte(text)) + base64Close
}

// DecodeHeader is the reverse of EncodeHeader.
func DecodeHeader(value string) (text string, ok bool) {
	inner, wrapped := unwrap(value)
	if !wrapped {
		return value, isPlain(strings.ReplaceAll(value, "\t", " "))
	}
	decoded, err := base64.StdEncoding.Strict().DecodeString(inner)
	return string(decoded), err == nil && utf8.Valid(decoded)
}

// HeaderParam is a tool parameter that x-mcp-header mirrors into a header.
type HeaderParam struct {
	Header string   // the whole name, such as Mcp-Param-Region
	Path   []string // the property names that lead to the parameter
}

// HeaderParams finds the annotations in a tool's input schema. An error means that the tool is invalid.
func HeaderParams(schema Raw) ([]HeaderParam, error) {
	if !strings.Contains(string(schema), "x-mcp-header") {
		return nil, nil
	}
	var root any
	if err := Unmarshal(schema, &root); err != nil {
		return nil, err
	}
	found := headerParams{}
	if err := found.walk(root, nil, true); err != nil {
		return nil, err
	}
	var params []HeaderParam
	for _, header := range slices.Sorted(maps.Keys(found)) {
		params = append(params, HeaderParam{header, found[header]})
	}
	return params, nil
}

// headerParams maps a header to its parameter's path.
type headerParams map[string][]string

// walk visits a schema, which is reachable if only "properties" keys lead to it.
func (found headerParams) walk(schema any, path []string, reachable bool) (err error) {
	if list, ok := schema.([]any); ok {
		for _, item := range list {
			if err := found.walk(item, nil, false); err != nil {
				return err
			}
		}
	}
	keywords, _ := schema.(map[string]any)
	for keyword, value := range keywords {
		switch keyword {
		case "x-mcp-header":
			err = found.add(value, keywords["type"], path, reachable)
		case "const", "default", "enum", "examples": // data, not schemas
		case "properties", "patternProperties", "dependentSchemas", "$defs", "definitions":
			named, _ := value.(map[string]any)
			for name, inner := range named {
				if err := found.walk(inner, append(path, name), reachable && keyword == "properties"); err != nil {
					return err
				}
			}
		default:
			err = found.walk(value, nil, false)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (found headerParams) add(annotation, types any, path []string, reachable bool) error {
	name, _ := annotation.(string)
	header := http.CanonicalHeaderKey("Mcp-Param-" + name)
	switch {
	case !reachable || len(path) == 0:
		return errors.New("x-mcp-header stands outside a chain of properties")
	case !httpguts.ValidHeaderFieldName(name):
		return fmt.Errorf("x-mcp-header %.64q is not a header name", name)
	case found[header] != nil:
		return fmt.Errorf("x-mcp-header %.64q is used twice", name)
	case !isPrimitive(types):
		return fmt.Errorf("x-mcp-header %.64q is not on a string, integer or boolean", name)
	}
	found[header] = slices.Clone(path)
	return nil
}

func isPrimitive(types any) bool {
	if list, ok := types.([]any); ok {
		list = slices.DeleteFunc(slices.Clone(list), func(t any) bool { return t == "null" })
		return len(list) == 1 && isPrimitive(list[0])
	}
	return types == "string" || types == "integer" || types == "boolean"
}

// Value returns the text that the header mirrors, before EncodeHeader. ok is false if the header is to be left out.
func (p HeaderParam) Value(arguments Object) (text string, ok bool) {
	value := p.find(arguments)
	switch value.Kind() {
	case '"':
		return Unquote(value), true
	case 't', 'f':
		return string(value), true
	case '0':
		return decimal(string(value)), true
	default:
		return "", false
	}
}

// Matches reports whether the headers of a request agree with its arguments.
func (p HeaderParam) Matches(header http.Header, arguments Object) bool {
	want, wanted := p.Value(arguments)
	values := header[p.Header]
	if !wanted || len(values) != 1 {
		return !wanted && len(values) == 0
	}
	got, ok := DecodeHeader(values[0])
	if p.find(arguments).Kind() == '0' {
		got = decimal(got)
	}
	return ok && got == want
}

func (p HeaderParam) find(arguments Object) Raw {
	last := len(p.Path) - 1
	for _, name := range p.Path[:last] {
		arguments = arguments.Object(name)
	}
	return arguments.Get(p.Path[last])
}

// decimal spells 42.0 and 4.2e1 as 42.
func decimal(number string) string {
	if f, err := strconv.ParseFloat(number, 64); err == nil && strings.ContainsAny(number, ".eE") {
		return strconv.FormatFloat(f, 'f', -1, 64)
	}
	return number
}
