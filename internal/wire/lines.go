package wire

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
)

// DefaultMaxBytes is the default limit on the size of one message.
const DefaultMaxBytes = 64 << 20

// endBytes is how much is kept of each end of a message that is too large.
const endBytes = 512

// TooLargeError reports a message that was skipped. Reading can go on after it.
type TooLargeError struct {
	Limit int
	Ends  []byte // its first and last bytes, for SalvageID
}

func (e *TooLargeError) Error() string {
	return fmt.Sprintf("the message is larger than limits.messageBytes (%d bytes)", e.Limit)
}

// LineReader reads newline-delimited messages.
type LineReader struct {
	in    *bufio.Reader
	limit int
}

// NewLineReader reads lines of up to limit bytes. Given a *bufio.Reader, it adds no buffer of its own.
func NewLineReader(r io.Reader, limit int) *LineReader {
	in, ok := r.(*bufio.Reader)
	if !ok {
		in = bufio.NewReaderSize(r, 64<<10)
	}
	return &LineReader{in, limit}
}

// Next returns the next line that is not blank, without its ending, in a buffer
// from Alloc that is the caller's. A last line needs no ending.
func (r *LineReader) Next() ([]byte, error) {
	for {
		line, err := r.line()
		if err != nil || len(bytes.TrimSpace(line)) > 0 {
			return line, err
		}
		Free(line)
	}
}

func (r *LineReader) line() ([]byte, error) {
	var line []byte
	for {
		part, err := r.in.ReadSlice('\n')
		more := errors.Is(err, bufio.ErrBufferFull)
		line = append(Grow(line, len(part)), part...)
		if !more {
			line = bytes.TrimRight(line, "\r\n")
		}
		switch {
		case len(line) > r.limit && (!more || len(line) != r.limit+1 || line[r.limit] != '\r'):
			return nil, r.skip(line, more)
		case more:
		case err == nil || len(line) > 0 && errors.Is(err, io.EOF):
			return line, nil
		default:
			return nil, err
		}
	}
}

// skip discards the rest of a line that has grown too large.
func (r *LineReader) skip(line []byte, more bool) error {
	head, tail := line[:min(len(line), endBytes)], lastBytes(line[min(len(line), endBytes):])
	for more {
		part, err := r.in.ReadSlice('\n')
		more = errors.Is(err, bufio.ErrBufferFull)
		tail = lastBytes(append(tail, lastBytes(part)...))
	}
	return &TooLargeError{Limit: r.limit, Ends: append(bytes.Clone(head), tail...)}
}

func lastBytes(b []byte) []byte { return b[max(0, len(b)-endBytes):] }

// AppendLine appends a message and its line ending.
func AppendLine(dst []byte, m *Message) []byte { return append(m.Append(dst), '\n') }
