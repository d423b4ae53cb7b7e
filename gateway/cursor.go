package gateway

import (
	"encoding/base64"
	"net/http"
	"strconv"
	"strings"

	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// A cursor is a place in a stream, and written out it is an event id.
type cursor struct {
	call string // or feedStream
	seq  uint64 // the entry of the log
	left int    // how many of that entry's questions are still to be sent

	// A client that joined another's call by its idempotency key has an id and a token of its own.
	requestID, progressToken wire.Raw
}

// feedStream stands in a cursor for the session's own stream.
const feedStream = "feed"

var (
	errBadEventID = refuse(http.StatusBadRequest, wire.CodeInvalidRequest, "Invalid request: Last-Event-ID is not the id of an event that was sent")
	errExpired    = refuse(http.StatusGone, wire.CodeRefused, "Gone: the events after Last-Event-ID have expired")
)

func (c cursor) String() string {
	fields := []string{c.call, strconv.FormatUint(c.seq, 10), strconv.Itoa(c.left)}
	if c.requestID != nil {
		encode := base64.RawURLEncoding.EncodeToString
		fields = append(fields, encode(c.requestID), encode(c.progressToken))
	}
	return strings.Join(fields, ".")
}

func parseCursor(eventID string) (cursor, error) {
	fields := strings.SplitN(eventID, ".", 5)
	if len(fields) < 3 {
		return cursor{}, errBadEventID
	}
	// Whatever fails to parse here fails to print back below.
	c := cursor{call: fields[0]}
	c.seq, _ = strconv.ParseUint(fields[1], 10, 64)
	left, _ := strconv.ParseUint(fields[2], 10, 8) // an entry has at most 256 questions
	c.left = int(left)
	if len(fields) == 5 {
		c.requestID, c.progressToken = decodeID(fields[3]), decodeID(fields[4])
	}
	if c.call == "" || c.seq == 0 || c.String() != eventID {
		return cursor{}, errBadEventID
	}
	return c, nil
}

func decodeID(field string) wire.Raw {
	id, err := base64.RawURLEncoding.DecodeString(field)
	if err != nil || !wire.IsID(id) || !wire.Raw(id).IsValid() {
		return nil
	}
	return id
}
