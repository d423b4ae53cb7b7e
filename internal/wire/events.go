package wire

import (
	"bufio"
	"bytes"
	"io"
	"strconv"
	"time"
)

// Event is one server-sent event.
type Event struct {
	ID    string        // "" if this event has none
	Type  string        // "" or "message" for a JSON-RPC message
	Data  []byte        // from Alloc, and the caller's; empty in a priming event
	Retry time.Duration // 0 if this event sets none
}

// EventReader reads a text/event-stream.
type EventReader struct {
	lines   LineReader
	limit   int
	started bool
}

// NewEventReader reads events whose data has up to limit bytes.
func NewEventReader(r io.Reader, limit int) *EventReader {
	const fieldName = 16
	in := bufio.NewReaderSize(&lineFeeds{r: r}, 4<<10)
	return &EventReader{lines: LineReader{in, limit + fieldName}, limit: limit}
}

// Next returns the next event that has any field. One that the end of the
// stream cuts short is dropped. After a *TooLargeError the stream is of no more use.
func (r *EventReader) Next() (Event, error) {
	var event Event
	for seen := false; ; {
		line, err := r.lines.line()
		if err != nil {
			return Event{}, err
		}
		field := line
		if !r.started {
			field, r.started = bytes.TrimPrefix(line, []byte("\ufeff")), true
		}
		if len(field) == 0 && seen {
			event.Data = bytes.TrimSuffix(event.Data, []byte("\n"))
			return event, nil
		}
		seen = event.set(field) || seen
		Free(line)
		if len(event.Data) > r.limit+1 {
			return Event{}, &TooLargeError{Limit: r.limit, Ends: event.Data[:min(len(event.Data), endBytes)]}
		}
	}
}

// set takes in one line, and reports whether it was a field.
func (e *Event) set(line []byte) bool {
	name, value, _ := bytes.Cut(line, []byte(":"))
	value = bytes.TrimPrefix(value, []byte(" "))
	switch string(name) {
	case "data":
		e.Data = append(append(Grow(e.Data, len(value)+1), value...), '\n')
	case "event":
		e.Type = string(value)
	case "id":
		if bytes.IndexByte(value, 0) < 0 {
			e.ID = string(value)
		}
	case "retry":
		if ms, err := strconv.ParseUint(string(value), 10, 32); err == nil {
			e.Retry = time.Duration(ms) * time.Millisecond
		}
	default:
		return false
	}
	return true
}

// lineFeeds turns the other two line endings of an event stream, CRLF and CR, into LF.
type lineFeeds struct {
	r       io.Reader
	afterCR bool
}

func (l *lineFeeds) Read(p []byte) (int, error) {
	n, err := l.r.Read(p)
	if !l.afterCR && bytes.IndexByte(p[:n], '\r') < 0 {
		return n, err
	}
	kept := p[:0]
	for _, c := range p[:n] {
		if c == '\r' {
			kept = append(kept, '\n')
		} else if c != '\n' || !l.afterCR {
			kept = append(kept, c)
		}
		l.afterCR = c == '\r'
	}
	return len(kept), err
}

// AppendEvent appends an event. The id may be "", and a nil message makes a priming event.
func AppendEvent(dst []byte, id string, m *Message) []byte {
	if id != "" {
		dst = append(append(append(dst, "id: "...), id...), '\n')
	}
	dst = append(dst, "data: "...)
	if m != nil {
		dst = m.Append(dst)
	}
	return append(dst, "\n\n"...)
}
