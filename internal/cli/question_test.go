package cli

import (
	"strings"
	"testing"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/internal/wire"
)

func TestAFormIsAskedUntilEachValueFits(t *testing.T) {
	const params = `{"message": "Order\u001b[2J", "requestedSchema": {"required": ["count"], "properties": {
		"count": {"type": "integer"},
		"price": {"type": "number"},
		"gift": {"type": "boolean"},
		"size": {"type": "string", "oneOf": [{"const": "S"}, {"const": "L"}], "default": "S"},
		"extras": {"type": "array", "items": {"enum": ["bag", "card"]}},
		"note": {"type": "string"}}}}`
	typed := []string{"y", "", "1.5", "2", "NaN", "9.50", "maybe", "n", "XL", "", "bag, cat", "bag, card", ""}
	var shown strings.Builder
	a := newApp(strings.NewReader(strings.Join(typed, "\n")+"\n"), nil, &shown)

	answer := a.answerQuestion("shop", client.Question{Method: "elicitation/create", Params: wire.Raw(params)})
	const want = `{"action":"accept","content":{"count":2,"price":9.50,"gift":false,"size":"S","extras":["bag","card"]}}`
	if string(answer.Result) != want || strings.Contains(shown.String(), "\x1b") {
		t.Fatalf("answered %s after showing %q", answer.Result, shown.String())
	}
}
