package main

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// session is one client's state: that of a stdio stream, an HTTP session or a single stateless POST.
type session struct {
	initialized atomic.Bool
	poisoned    atomic.Bool // refuses initialize
	subscribed  atomic.Bool
	running     sync.Map // request id → context.CancelFunc
	asked       sync.Map // id of a question → chan message
	stream      atomic.Pointer[link]
}

// link is a way back to the client.
type link struct {
	send func(line []byte)
	drop func()
}

// request is a message, and where it came from.
type request struct {
	message
	link
	session *session
	ctx     context.Context // ends when the client cancels
}

func (r *request) reply(result object) {
	if _, typed := result["resultType"]; r.stateless() && !typed {
		result["resultType"] = "complete"
	}
	r.send(encode(object{"jsonrpc": "2.0", "id": r.ID, "result": result}))
}

// replyCacheable adds the hints that the stateless revision requires of lists and reads.
func (r *request) replyCacheable(result object) {
	if r.stateless() {
		result["ttlMs"], result["cacheScope"] = 0, "private"
	}
	r.reply(result)
}

func (r *request) replyText(text string) { r.reply(textResult(text)) }

func (r *request) fail(code int, text string) { r.failWith(object{"code": code, "message": text}) }

func (r *request) failWith(failure object) {
	r.send(encode(object{"jsonrpc": "2.0", "id": r.ID, "error": failure}))
}

func (l link) notify(method string, params object) {
	l.send(encode(object{"jsonrpc": "2.0", "method": method, "params": params}))
}

// sleep reports whether the time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
