package gateway

import (
	"errors"
	"io"
	"mime"
	"net/http"
	"os"
	"time"

	"github.com/holdfast-mcp/holdfast/internal/wire"
)

const (
	// smallBody is read before its sender is known.
	smallBody = 16 << 10
	// trustedLength is how much memory a Content-Length can claim before its bytes have arrived.
	trustedLength = 1 << 20
)

// readBody returns a POST's body in a buffer from wire.Alloc.
func (g *Gateway) readBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	limit := g.config.Load().Limits.MessageBytes
	large := r.ContentLength < 0 || r.ContentLength > smallBody
	// Time is earned by the bytes that arrive, not by those that are promised. net/http lifts the deadline when the body ends.
	var began time.Time
	if server, _ := r.Context().Value(http.ServerContextKey).(*http.Server); large || server == nil || server.ReadTimeout <= 0 {
		began = time.Now()
		_ = http.NewResponseController(w).SetReadDeadline(began.Add(transferTime(0)))
	}
	if large {
		if err := g.screen(r); err != nil {
			return nil, err
		}
	}
	if r.ContentLength > int64(limit) {
		return nil, g.tooLarge(limit)
	}
	body := wire.Alloc(int(min(r.ContentLength, trustedLength)) + 1)
	for {
		body = wire.Grow(body, 1)
		n, err := r.Body.Read(body[len(body):cap(body)])
		body = body[:len(body)+n]
		switch {
		case len(body) > limit:
			return nil, g.tooLarge(limit)
		case errors.Is(err, io.EOF):
			return body, nil
		case errors.Is(err, os.ErrDeadlineExceeded):
			g.refused("slowBody")
			return nil, refuse(http.StatusRequestTimeout, wire.CodeRefused, "Too slow: a request body has %v to arrive, and a second more for each %d KiB", transferPatience, slowestRate>>10)
		case err != nil:
			return nil, refuse(http.StatusBadRequest, wire.CodeParse, "Parse error: the request body was cut short")
		case transferTime(len(body)) > transferTime(len(body)-n):
			_ = http.NewResponseController(w).SetReadDeadline(began.Add(transferTime(len(body))))
		}
	}
}

func (g *Gateway) tooLarge(limit int) error {
	g.refused("messageBytes")
	return refuse(http.StatusRequestEntityTooLarge, wire.CodeRefused, "Too large: %v", &wire.TooLargeError{Limit: limit})
}

func checkContentType(r *http.Request) error {
	media := header(r, "Content-Type")
	if media != jsonType[0] {
		media, _, _ = mime.ParseMediaType(media)
	}
	if media != jsonType[0] {
		return refuse(http.StatusUnsupportedMediaType, wire.CodeInvalidRequest, "Invalid request: the Content-Type must be application/json")
	}
	return nil
}

// header is Header.Get for a name that is canonical already.
func header(r *http.Request, name string) string {
	if values := r.Header[name]; len(values) > 0 {
		return values[0]
	}
	return ""
}
