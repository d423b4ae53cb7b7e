package client

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// maxSilentRounds bounds the rounds in a row that are answered without the host, which nothing else paces.
const maxSilentRounds = 16

var errDeclined = errors.New("the client could not give the input that the server needs")

// challenge is what an operation's host has been asked. Questions come three ways:
// as a server's own requests, in an input_required result, or in a task.
type challenge struct {
	open      map[string]Question
	inquiries map[string]Raw // of the open questions that are requests, the ids
	count     int            // of such questions so far, for their keys

	// Of an input_required result that is still to be answered:
	pending bool
	state   Raw
	answers Answers // so far
	silent  int
}

func (ch *challenge) add(questions map[string]Question) {
	if ch.open == nil {
		ch.open, ch.inquiries = map[string]Question{}, map[string]Raw{}
	}
	maps.Copy(ch.open, questions)
}

// Answer replies to open questions.
//
// A round of a stateless server is sent with just these answers. They may be a
// non-empty part of its questions, if the server sent state to go on from. A
// round without questions takes nil, which sends no inputResponses, or an empty
// map, which sends an empty one. Invalid answers send nothing, leave the
// challenge pending, and return [ErrInvalidAnswer].
//
// Under [Relay] nothing is validated, keys that are not open are ignored, and
// a round is sent once all its questions have answers.
func (op *Operation) Answer(answers Answers) error {
	op.mu.Lock()
	defer op.mu.Unlock()
	switch {
	case op.replied:
		return errNotOpen
	case op.err != nil:
		return op.err
	case !op.limits.relay:
		if err := op.challenge.check(answers); err != nil {
			return err
		}
	}
	ch := &op.challenge
	var given Answers
	if answers != nil {
		given = Answers{}
	}
	for key, answer := range answers {
		if question, open := ch.open[key]; open {
			op.take(key, question, answer, given)
		}
	}
	switch {
	case op.err != nil:
	case op.task != nil:
		op.updateTask(given)
	case ch.pending:
		op.answerRound(given)
	}
	op.mail.ring() // for a Next that is waiting, in case this ended the operation
	return nil
}

// take closes a question. Its answer is sent if it was a request, and else added to given.
func (op *Operation) take(key string, question Question, answer Answer, given Answers) {
	ch := &op.challenge
	id := ch.inquiries[key]
	delete(ch.open, key)
	delete(ch.inquiries, key)
	op.used.answers++
	switch {
	case id != nil && answer.Error != nil:
		op.conn.respond(wire.Reply(id, wire.Failure, answer.Error), op.pass)
	case id != nil:
		op.conn.respond(wire.Reply(id, wire.Result, answer.Result), op.pass)
	case answer.Error == nil:
		given[key] = Answer{Result: answer.Result.Clone()}
	case question.Method == methodElicit:
		// The stateless era has no way to answer with an error. This is the nearest.
		given[key] = Answer{Result: Raw(`{"action":"cancel"}`)}
	case op.err == nil:
		if op.task != nil {
			op.cancelTask()
		}
		op.abort(errDeclined)
	}
}

// The methods below need Operation.mu.

func (op *Operation) answerRound(given Answers) {
	ch := &op.challenge
	if ch.answers == nil {
		ch.answers = given
	} else {
		maps.Copy(ch.answers, given)
	}
	if op.limits.relay && len(ch.open) > 0 {
		return
	}
	params := op.request.Params.Without("inputResponses", "requestState")
	if ch.answers != nil {
		params = params.With("inputResponses", ch.answers.results())
	}
	if ch.state != nil {
		params = params.With("requestState", ch.state)
	}
	clear(ch.open)
	ch.pending, ch.state, ch.answers = false, nil, nil
	op.beginRound(params)
}

// results encodes the answers as inputResponses.
func (a Answers) results() Raw {
	results := make(Object, 0, len(a))
	for _, key := range slices.Sorted(maps.Keys(a)) {
		results = append(results, wire.Member{Name: key, Value: a[key].Result})
	}
	return results.Raw()
}

func (op *Operation) onInputRequired(m *Message) {
	questions, state, err := parseInputRequired(m, !op.limits.relay)
	if err != nil {
		op.abort(err)
		return
	}
	own := op.answerRoots(questions)
	if !op.spend(usage{rounds: 1, records: 1}) || !op.admit(questions) {
		return
	}
	ch := &op.challenge
	ch.pending, ch.state, ch.answers = true, state, own
	if own == nil || len(questions) > 0 {
		ch.silent = 0
		op.emit(Event{Challenge: &Challenge{Questions: questions, Result: m}})
	} else if ch.silent++; ch.silent > maxSilentRounds {
		op.abort(&LimitError{"rounds", maxSilentRounds})
	} else {
		op.answerRound(nil)
	}
}

func parseInputRequired(m *Message, strict bool) (questions map[string]Question, state Raw, err error) {
	if state = m.Body.Get("requestState").Clone(); state.Kind() == 'n' {
		state = nil
	}
	if raw := m.Body.Get("inputRequests"); raw != nil && wire.Unmarshal(raw, &questions) != nil {
		return nil, nil, fmt.Errorf("%w: inputRequests is not a map of requests", ErrInvalidChallenge)
	}
	switch {
	case strict && state != nil && state.Kind() != '"':
		return nil, nil, fmt.Errorf("%w: requestState is not a string", ErrInvalidChallenge)
	case strict && state == nil && questions == nil:
		return nil, nil, fmt.Errorf("%w: it has neither inputRequests nor requestState", ErrInvalidChallenge)
	}
	return questions, state, nil
}

// answerRoots takes out the questions that [Config.Roots] answers, and returns those answers or nil.
func (op *Operation) answerRoots(questions map[string]Question) (own Answers) {
	for key, question := range questions {
		if roots := op.conn.cfg.Roots; roots != nil && question.Method == methodRoots {
			if own == nil {
				own = Answers{}
			}
			own[key] = Answer{Result: member("roots", roots).Raw()}
			delete(questions, key)
		}
	}
	return own
}

// admit opens questions for the host. If it may not be asked them, it ends the operation and returns false.
func (op *Operation) admit(questions map[string]Question) bool {
	for _, question := range questions {
		if err := op.vet(question); err != nil {
			op.abort(err)
			return false
		}
	}
	op.challenge.add(questions)
	return op.affords(usage{answers: len(op.challenge.open)})
}

func (op *Operation) vet(question Question) error {
	if op.limits.relay {
		return nil
	}
	return checkQuestion(op.request.Capabilities, question)
}

// onInquiry turns a server's own request into a challenge.
func (op *Operation) onInquiry(m *Message) {
	question := Question{Method: m.Method}
	if m.Body != nil {
		question.Params = m.RawBody()
	}
	if op.vet(question) != nil {
		// Unlike input_required, a request can be refused, and the tool may do without.
		op.conn.respond(wire.NewFailure(m.ID, wire.Errorf(wire.CodeMethodNotFound, "The client does not support this request")), op.pass)
		return
	}
	op.pass.pin()
	ch := &op.challenge
	ch.count++
	key := "q" + strconv.Itoa(ch.count)
	questions := map[string]Question{key: question}
	if op.spend(usage{rounds: 1}) && op.admit(questions) {
		ch.inquiries[key] = m.ID
		op.emit(Event{Challenge: &Challenge{Questions: questions}})
	}
}

// onRetraction passes on a server's cancellation of its request, under the question's key.
func (op *Operation) onRetraction(m *Message) {
	for key, id := range op.challenge.inquiries {
		if bytes.Equal(id, m.Body.Get("requestId")) {
			op.retract(key, m.Body)
		}
	}
}

func (op *Operation) retract(key string, params Object) {
	delete(op.challenge.open, key)
	delete(op.challenge.inquiries, key)
	op.emit(Event{Notification: wire.NewNotification(wire.Cancelled, params.With("requestId", wire.Quote(key)))})
}
