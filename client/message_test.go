package client_test

import (
	"errors"
	"testing"

	"github.com/holdfast-mcp/holdfast/client"
)

func TestNewObjectTakesWhatEncodesAsAnObject(t *testing.T) {
	for want, value := range map[string]any{
		`{}`:                         nil,
		`{"A":1}`:                    struct{ A int }{1},
		`{"n":12345678901234567890}`: client.Raw(`{"n": 12345678901234567890}`),
	} {
		if object, err := client.NewObject(value); err != nil || string(object.Raw()) != want {
			t.Errorf("want %s, got %s, %v", want, object.Raw(), err)
		}
	}
	for _, value := range []any{"text", []int{1}, client.Raw(`{`), func() {}} {
		if _, err := client.NewObject(value); !errors.Is(err, client.ErrInvalidRequest) {
			t.Errorf("a %T gave %v", value, err)
		}
		if _, err := client.Accept(value); !errors.Is(err, client.ErrInvalidAnswer) {
			t.Errorf("accepting a %T gave %v", value, err)
		}
	}
}
