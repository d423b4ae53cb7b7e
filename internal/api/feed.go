package api

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"

	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// serveFeed sends each value as a server-sent event.
func serveFeed[T any](w http.ResponseWriter, values iter.Seq[T]) {
	begin(w, "text/event-stream")
	response := http.NewResponseController(w)
	_ = response.Flush() // a reader that has gone ends the request's context, and with it the values
	for value := range values {
		if _, err := fmt.Fprintf(w, "data: %s\n\n", wire.Marshal(value)); err != nil || response.Flush() != nil {
			return
		}
	}
}

// feed opens a stream of events. The caller must range over it, which closes it.
func (c *Client) feed[T any](ctx context.Context, path string) (iter.Seq2[T, error], error) {
	body, err := c.open(ctx, http.MethodGet, path, nil)
	if err != nil {
		return nil, err
	}
	return func(yield func(T, error) bool) {
		defer body.Close()
		for events := wire.NewEventReader(body, wire.DefaultMaxBytes); ; {
			var value T
			event, err := events.Next()
			if errors.Is(err, io.EOF) {
				return
			}
			if err == nil {
				err = wire.Unmarshal(event.Data, &value)
			}
			if !yield(value, err) || err != nil {
				return
			}
		}
	}, nil
}
