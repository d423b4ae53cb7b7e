package pool

import (
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"hash/maphash"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// maxDropped is how many malformed definitions of one list are reported.
const maxDropped = 20

// A shape gives the JSON kind that the protocol demands of an object's optional members.
type shape map[string]jsontext.Kind

var (
	itemShape = shape{
		"title": '"', "description": '"', "mimeType": '"', "size": '0',
		"annotations": '{', "_meta": '{', "icons": '[', "arguments": '[',
	}
	schemaShape = shape{"properties": '{', "required": '['}
)

// fit leaves out the members that are null, which is how many languages write "absent".
func (s shape) fit(object client.Object) (client.Object, error) {
	fitted := make(client.Object, 0, len(object))
	for _, member := range object {
		if kind, known := s[member.Name]; !known || member.Value.Kind() == kind {
			fitted = append(fitted, member)
		} else if member.Value.Kind() != 'n' {
			return nil, fmt.Errorf("its %s is of the wrong type", member.Name)
		}
	}
	return fitted, nil
}

// parse keeps the definitions that are well formed, since clients refuse a list with one that is not.
func (l list) parse(definitions []client.Object) (items []Item, dropped []string) {
	seen := make(map[string]bool, len(definitions))
	for _, definition := range definitions {
		item, err := l.parseItem(definition)
		if err == nil && seen[item.Name] {
			err = errors.New("it is listed twice")
		}
		if err == nil {
			item.sum = maphash.Bytes(sumSeed, item.Definition.Raw())
			items, seen[item.Name] = append(items, item), true
		} else if len(dropped) < maxDropped {
			dropped = append(dropped, fmt.Sprintf("%.100q was dropped from %s: %.200v", item.Name, l.method, err))
		}
	}
	return items, dropped
}

func (l list) parseItem(definition client.Object) (item Item, err error) {
	if item.Name = definition.Text(l.nameKey); item.Name == "" {
		return item, fmt.Errorf("it has no %s", l.nameKey)
	}
	if definition.Get("name").Kind() != '"' { // a resource needs one besides its URI
		definition = definition.With("name", definition.Get(l.nameKey))
	}
	if item.Definition, err = itemShape.fit(definition); err == nil && l.member == "tools" {
		err = item.parseTool()
	}
	return item, err
}

func (tool *Item) parseTool() error {
	schema := tool.Definition.Object("inputSchema")
	if schema.Text("type") != "object" {
		return errors.New(`its inputSchema is not of type "object"`)
	}
	fitted, err := schemaShape.fit(schema)
	if err != nil {
		return err
	}
	if len(fitted) < len(schema) {
		tool.Definition = tool.Definition.With("inputSchema", fitted.Raw())
	}
	annotations := tool.Definition.Object("annotations")
	tool.ReadOnlyHint = annotations.Get("readOnlyHint").Kind() == 't'
	tool.idempotentHint = annotations.Get("idempotentHint").Kind() == 't'
	tool.HeaderParams, err = wire.HeaderParams(tool.Definition.Get("inputSchema"))
	return err
}
