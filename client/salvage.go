package client

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// This file deals with a server's output that is not one well-formed message, so that
// a stray line disturbs no call, and a spoilt answer leaves none waiting.

const (
	// maxLogLine is how much of one line goes to [Config.OnLog].
	maxLogLine = 8 << 10
	// quoteWait is how long the real answer may take, after a line that may only have quoted it.
	quoteWait = time.Second
)

var (
	errEmptyAnswer = errors.New("the server's answer has neither a result nor an error")
	errMixedAnswer = errors.New("the server wrote other text in front of its answer, on the same line")
	errUnparsed    = errors.New("the server answered with a parse error that names no request")
)

// salvage routes the messages that a line begins with: a batch, or several whose writes overlapped. The rest is logged.
func (c *Conn) salvage(line []byte, via *exchange) {
	rest := bytes.TrimPrefix(line, []byte("\ufeff"))
	for {
		value, after := wire.CutValue(rest)
		messages := parseAll(value)
		if messages == nil {
			break
		}
		for _, m := range messages {
			c.route(m, via)
		}
		rest = after
	}
	if len(bytes.TrimSpace(rest)) == 0 {
		return
	}
	c.log(string(rest[:min(len(rest), maxLogLine)]))
	switch start := bytes.IndexByte(rest, '{'); {
	case start < 0, via == nil && !bytes.Contains(rest, []byte(`"jsonrpc"`)):
	case len(bytes.TrimSpace(rest[:start])) == 0:
		c.spoilt(rest, via)
	default:
		c.quoted(rest[start:])
	}
}

// parseAll returns copies of a message, or of a batch of nothing but messages, and else nil.
func parseAll(value []byte) (messages []*Message) {
	elements := [][]byte{value}
	if wire.IsBatch(value) {
		elements, _ = wire.SplitBatch(value)
	}
	for _, element := range elements {
		m, err := wire.ParseFromServer(bytes.Clone(element))
		if err != nil {
			return nil
		}
		messages = append(messages, m)
	}
	return messages
}

// spoilt ends the call that an object was meant to answer, if it was meant to.
func (c *Conn) spoilt(data []byte, via *exchange) {
	id, response := wire.SalvageID(data)
	members, err := wire.ParseObject(data)
	switch {
	case err != nil && response:
		c.loseAnswer(id, via, unreadable(err))
	case err == nil && id != nil && len(members.Without("jsonrpc", "id", "error")) == 0:
		c.loseAnswer(id, via, errEmptyAnswer)
	}
}

// quoted deals with an answer that follows other text: output that lacked its line feed, or a log line
// about anyone's traffic. That is too uncertain to pass for a call's result, but will do for a handshake or a list.
func (c *Conn) quoted(data []byte) {
	m, err := wire.ParseFromServer(bytes.Clone(data))
	if err != nil || !m.IsResponse() {
		return
	}
	c.mu.Lock()
	x := c.running[parseID(m.ID)]
	c.mu.Unlock()
	if x == nil {
		return
	}
	last := letter{message: m}
	if x.isWork() {
		last = letter{cause: errMixedAnswer, sent: true}
	}
	time.AfterFunc(quoteWait, func() { c.conclude(x.id, last) })
}

// skipped deals with a line that was too large.
func (c *Conn) skipped(tooLarge *wire.TooLargeError) {
	if id, response := wire.SalvageID(tooLarge.Ends); response {
		c.loseAnswer(id, nil, tooLarge)
	} else {
		c.log("skipped a line of the server's output: " + tooLarge.Error())
	}
}

// loseAnswer ends the exchange whose answer cannot be used. If that could be
// any of several, the stream is corrupt, and the connection ends.
func (c *Conn) loseAnswer(id Raw, via *exchange, cause error) {
	if id != nil {
		c.conclude(parseID(id), letter{cause: cause, sent: true})
		return
	}
	suspects := []*exchange{via}
	if via == nil {
		suspects = c.unanswered()
	}
	if len(suspects) == 1 {
		c.fail(suspects[0], true, cause)
	} else if len(suspects) > 1 {
		c.end(cause)
	}
}

// unaddressed deals with a response that has no id, on a stream that all share. Most are a careless
// server's to a notification. But a parse error is all that a request which it could not read will get.
func (c *Conn) unaddressed(m *Message) {
	c.log("the server answered no request with " + string(m.RawBody()))
	if suspects := c.unanswered(); len(suspects) == 1 && m.Kind == wire.Failure && m.Err().Code == wire.CodeParse {
		c.fail(suspects[0], true, errUnparsed)
	}
}

// unanswered returns the exchanges to which the server owes a response.
func (c *Conn) unanswered() (owed []*exchange) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, x := range c.running {
		if x.method != methodListen {
			owed = append(owed, x)
		}
	}
	return owed
}

// unreadable words a syntax error without its path, which would quote the result.
func unreadable(err error) error {
	if inner := errors.Unwrap(err); inner != nil {
		err = inner
	}
	return fmt.Errorf("the server's answer is not valid JSON: %w", err)
}
