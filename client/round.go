package client

import (
	"fmt"

	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// The methods in this file need Operation.mu.

var statelessVersion = wire.Quote(wire.Stateless)

// beginRound sends the request with these parameters.
func (op *Operation) beginRound(params Object) {
	if op.confirm {
		op.nextRound = params
		op.send(forConfirmation, "server/discover", nil)
	} else {
		op.send(forRound, op.request.Method, params)
	}
}

// send opens the operation's next exchange.
func (op *Operation) send(why purpose, method string, params Object) {
	x := &exchange{era: op.era, method: method, params: params, owner: op.request.Owner, pass: op.pass, mail: &op.mail}
	if why == forRound {
		x.headers, x.logs = op.request.HeaderParams, op.era == SessionEra || op.logLevel() != ""
	}
	op.purpose = why
	now, err := op.conn.enlist(x)
	if err != nil {
		op.fail(false, err)
		return
	}
	op.current = x
	if now {
		op.transmit(x)
	}
}

func (op *Operation) transmit(x *exchange) {
	m := wire.NewRequest(x.rawID(), x.method, x.params)
	if op.purpose == forRound {
		m.Meta = op.request.Meta
	}
	if m.Meta.Get(wire.MetaProgressToken) != nil {
		m.Meta = m.Meta.With(wire.MetaProgressToken, m.ID)
	}
	m.Meta = op.inEra(m.Meta, x)
	op.conn.link.request(x, m)
}

// inEra returns a request's _meta with the keys that the server's era needs, and none that it lacks.
func (op *Operation) inEra(meta Object, x *exchange) Object {
	rest := meta.Without(wire.MetaVersion, wire.MetaCapabilities, wire.MetaClientInfo, wire.MetaLogLevel)
	if op.era == SessionEra {
		if len(rest) == 0 {
			return nil
		}
		return rest
	}
	info := meta.Get(wire.MetaClientInfo)
	if info == nil {
		info = clientInfo
	}
	full := append(append(make(Object, 0, len(rest)+4), rest...),
		wire.Member{Name: wire.MetaVersion, Value: statelessVersion},
		wire.Member{Name: wire.MetaCapabilities, Value: op.request.Capabilities},
		wire.Member{Name: wire.MetaClientInfo, Value: info})
	if x.logs {
		full = append(full, wire.Member{Name: wire.MetaLogLevel, Value: wire.Quote(op.logLevel())})
	}
	return full
}

// logLevel returns the level to ask of a stateless server, or "".
func (op *Operation) logLevel() string {
	if op.request.LogLevel != "" {
		return op.request.LogLevel
	}
	if level := op.request.Meta.Text(wire.MetaLogLevel); level != "" {
		return level
	}
	if level := op.conn.logLevel.Load(); level != nil {
		return *level
	}
	return ""
}

func (op *Operation) onNotification(m *Message) {
	switch m.Method {
	case wire.Cancelled:
		op.onRetraction(m)
		return
	case wire.Progress:
		token := op.request.Meta.Get(wire.MetaProgressToken)
		if token == nil {
			return
		}
		m.Body = m.Body.With(wire.MetaProgressToken, token)
	}
	if m.Meta = m.Meta.Without(wire.MetaSubscriptionID); len(m.Meta) == 0 {
		m.Meta = nil
	}
	if op.spend(usage{records: 1}) {
		op.emit(Event{Notification: m})
	}
}

func (op *Operation) onLoss(sent bool, cause error) {
	if op.purpose == forPoll && op.retryPoll() {
		return
	}
	op.fail(sent, cause)
}

func (op *Operation) onResponse(m *Message) {
	switch op.purpose {
	case forRound:
		op.onRound(m)
	case forConfirmation:
		op.onConfirmation(m)
	case forPoll:
		op.onPoll(m)
	case forUpdate:
		op.onUpdate(m)
	}
}

func (op *Operation) onConfirmation(m *Message) {
	switch {
	case m.Kind == wire.Failure:
		op.fail(false, fmt.Errorf("%w: server/discover failed with code %d", ErrNoTasks, m.Err().Code))
	case !hasTasks(m.Body.Get("capabilities")):
		op.fail(false, ErrNoTasks)
	default:
		op.send(forRound, op.request.Method, op.nextRound)
	}
}

func (op *Operation) onRound(m *Message) {
	if op.isFinal(m) {
		op.finish(m)
		return
	}
	op.commit()
	if m.Body.Text("resultType") == "task" {
		op.onTaskCreated(m)
	} else {
		op.onInputRequired(m)
	}
}

// isFinal reports whether a response to the request itself is the operation's reply.
func (op *Operation) isFinal(m *Message) bool {
	if op.era == SessionEra || m.Kind == wire.Failure {
		return true
	}
	resultType := m.Body.Text("resultType")
	return resultType != "input_required" && (resultType != "task" || !op.request.FollowTask)
}

// usage is what an operation has used of its [Limits].
type usage struct {
	rounds, answers, records int
}

// spend adds to the usage. If that passes a limit, or leaves no record for the
// reply, it ends the operation and returns false.
func (op *Operation) spend(more usage) bool {
	op.used = usage{op.used.rounds + more.rounds, op.used.answers + more.answers, op.used.records + more.records}
	return op.affords(usage{records: 1})
}

// affords is spend for what may yet be needed: it adds nothing.
func (op *Operation) affords(more usage) bool {
	over := func(used, limit int) bool { return limit >= 0 && used > limit }
	switch used, limits := op.used, op.limits; {
	case over(used.rounds+more.rounds, limits.Rounds):
		op.abort(&LimitError{"rounds", limits.Rounds})
	case over(used.answers+more.answers, limits.Answers):
		op.abort(&LimitError{"answers", limits.Answers})
	case over(used.records+more.records, limits.Records):
		op.abort(&LimitError{"records", limits.Records})
	default:
		return true
	}
	return false
}
