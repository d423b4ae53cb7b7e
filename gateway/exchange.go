package gateway

import (
	"context"
	"errors"
	"net/http"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/internal/calls"
	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// An exchange is one message from a client, and the way back to it.
type exchange struct {
	g         *Gateway
	peer      *peer
	principal *Principal
	request   *wire.Message
	out       outlet
	http      *http.Request // nil on a stream
	body      []byte        // the HTTP request's

	requests *requests // where it is registered, if anywhere
	place    registration
	cancel   context.CancelCauseFunc
	// spent is set once nothing refers to the request's bytes any more.
	spent bool
}

// serve answers a request. ctx must come from register.
func (x *exchange) serve(ctx context.Context) {
	x.g.serving.Add(1)
	defer x.g.serving.Add(-1)
	if err := x.dispatch(ctx); err != nil {
		x.fail(ctx, err)
	}
	x.unregister()
	if x.spent {
		x.request.Release()
	}
}

// dispatch returns an error only if the request has not been answered.
func (x *exchange) dispatch(ctx context.Context) error {
	if x.g.stopping.Err() != nil {
		return errStopping
	}
	method := x.request.Method
	if handle := x.eraMethods()[method]; handle != nil {
		return handle(x, ctx)
	}
	x.learnRoots(ctx)
	switch method {
	case "tools/call":
		return x.callTool(ctx)
	case "tools/list", "prompts/list", "resources/list", "resources/templates/list":
		return x.list(ctx)
	case "prompts/get":
		return x.getPrompt(ctx)
	case "resources/read":
		return x.readResource(ctx)
	case "completion/complete":
		return x.complete(ctx)
	}
	if x.peer.only == "" || isReserved(method) {
		return x.methodNotFound()
	}
	return x.relayExtension(ctx)
}

type methods map[string]func(*exchange, context.Context) error

// The methods that only one era has. The gateway answers them all itself.
var (
	sessionMethods = methods{
		"initialize":            (*exchange).initialize,
		"ping":                  (*exchange).acknowledge,
		"logging/setLevel":      (*exchange).setLogLevel,
		"resources/subscribe":   (*exchange).subscribe,
		"resources/unsubscribe": (*exchange).unsubscribe,
	}
	statelessMethods = methods{
		"server/discover":      (*exchange).discover,
		"subscriptions/listen": (*exchange).listen,
		"tasks/get":            (*exchange).getTask,
		"tasks/update":         (*exchange).updateTask,
		"tasks/cancel":         (*exchange).cancelTask,
	}
)

func (x *exchange) eraMethods() methods {
	if x.peer.stateless() {
		return statelessMethods
	}
	return sessionMethods
}

// receive takes a notification, or the answer to a question.
func (x *exchange) receive(ctx context.Context) error {
	m, s := x.request, x.peer.session
	switch {
	case s == nil:
		return nil
	case m.Method == wire.Cancelled:
		return s.cancelRequest(ctx, m.Body.Get("requestId"))
	case m.Method == "notifications/roots/list_changed":
		return s.change(ctx, func(to *settings) { to.RootsAsked = false })
	case m.IsResponse() && isRootsAnswer(m):
		return s.setRoots(ctx, m.Body.Get("roots"))
	case m.IsResponse():
		return x.deliverAnswer(ctx)
	}
	return nil
}

// cancelRequest finds a request wherever it is: on a connection here or on another replica, or running without one.
func (s *session) cancelRequest(ctx context.Context, id wire.Raw) error {
	if !wire.IsID(id) || s.requests.cancel(id) || !s.stored {
		return nil
	}
	s.g.sessions.announce(sessionNews{ID: s.id, Kind: requestCancelled, Request: id})
	call, err := s.g.book.FindRequest(ctx, s.principal, s.id, id)
	if err == nil {
		err = call.Cancel(ctx, errCancelled.Error())
	}
	if isNotFound(err) {
		return nil
	}
	return err
}

func (x *exchange) acknowledge(context.Context) error { return x.result(wire.Object{}) }

// result answers with a result of the gateway's own making.
func (x *exchange) result(body wire.Object) error {
	m := wire.NewResult(nil, body)
	if x.peer.stateless() {
		m.Meta = wire.Object{{Name: wire.MetaServerInfo, Value: x.g.info}}
	}
	x.reply("", m)
	return nil
}

// reply gives an answer its client's id and dialect, and sends it.
func (x *exchange) reply(eventID string, m *wire.Message) {
	answer := *m
	answer.ID = x.request.ID
	status := http.StatusOK
	if x.peer.stateless() {
		status = x.toStateless(&answer)
	} else {
		toSession(&answer, x.request.Method)
	}
	x.out.answer(status, eventID, &answer)
}

// fail answers a request that no server has answered.
func (x *exchange) fail(ctx context.Context, err error) {
	if cause := context.Cause(ctx); errors.Is(cause, errCancelled) {
		x.hangUp()
		return
	}
	_, decided := errors.AsType[*client.OutcomeError](err)
	r, refused := errors.AsType[*refusal](err)
	e, worded := errors.AsType[*wire.Error](err)
	switch {
	case decided:
		x.reply("", calls.Substitute(x.request.Method, err))
	case refused && (x.http != nil || r.cause.Code != wire.CodeNotSent):
		x.out.answer(r.status, "", wire.NewFailure(x.request.ID, r.cause))
	case worded:
		x.reply("", wire.NewFailure(nil, e))
	default:
		x.reply("", calls.Substitute(x.request.Method, notSent(err)))
	}
}

// hangUp ends a cancelled request with no answer. Over HTTP that takes an empty stream.
func (x *exchange) hangUp() { _ = x.out.send("", nil) }
