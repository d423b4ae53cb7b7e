package client

// Event is one step of an [Operation]. Exactly one field is set.
type Event struct {
	// Notification is a progress report or a log message of this call, or
	// anything that a subscriptions/listen request subscribed to. When the
	// server withdraws a question, it is a notifications/cancelled whose
	// requestId is that question's key.
	Notification *Message
	// Challenge is a request for input. Reply to it with [Operation.Answer].
	Challenge *Challenge
	// Task reports, under [Request.FollowTask], that the server made or updated a task.
	Task *Task
	// Reply is the server's own result or error, and the last event. Its ID is
	// the connection's own.
	Reply *Message
}

// Challenge is the input that a server needs before it can go on. A server of
// the session era may have several open at once.
type Challenge struct {
	// Questions is empty in a round that carries only the server's state.
	Questions map[string]Question
	// Result is a stateless server's input_required result as it came, else nil.
	Result *Message
}

// Question is a server's request to the client: elicitation/create,
// sampling/createMessage or roots/list.
type Question struct {
	Method string `json:"method"`
	Params Raw    `json:"params,omitzero"`
}

// Answers holds an [Answer] under the key of each [Question] that it answers.
type Answers map[string]Answer

// Answer is the result of a [Question], or else a JSON-RPC error object.
type Answer struct {
	Result Raw `json:"result,omitzero"`
	Error  Raw `json:"error,omitzero"`
}

// Accept returns the answer of a user who has filled in an elicitation's form, given
// as a struct or a map. Nil accepts one that has no form, such as a URL to visit.
func Accept(form any) (Answer, error) {
	result := member("action", Raw(`"accept"`))
	if form != nil {
		content, err := encodeObject(form, ErrInvalidAnswer)
		if err != nil {
			return Answer{}, err
		}
		result = result.With("content", content)
	}
	return Answer{Result: result.Raw()}, nil
}

// Decline returns the answer of a user who says no to an elicitation.
func Decline() Answer { return Answer{Result: Raw(`{"action":"decline"}`)} }
