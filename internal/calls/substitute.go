package calls

import (
	"errors"
	"strings"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// Substitute returns holdfast's answer to a request that its server did not
// answer. It says not_sent only for a [client.OutcomeError] that does. The caller sets the ID.
func Substitute(method string, err error) *wire.Message {
	outcome, cause := outcomeOf(err)
	text := explain(outcome, cause)
	label := wire.Object{{Name: wire.MetaOutcome, Value: wire.Quote(outcome.String())}}
	if method != "tools/call" {
		code := wire.CodeUnknown
		if outcome == client.NotSent {
			code = wire.CodeNotSent
		}
		return wire.NewFailure(nil, &wire.Error{Code: code, Message: text, Data: label.Raw()})
	}
	result := wire.NewResult(nil, wire.Object{
		{Name: "content", Value: wire.Marshal([]map[string]string{{"type": "text", "text": text}})},
		{Name: "isError", Value: wire.Raw("true")},
	})
	result.Meta = label
	return result
}

func outcomeOf(err error) (client.Outcome, error) {
	if known, ok := errors.AsType[*client.OutcomeError](err); ok {
		return known.Outcome, known.Cause
	}
	return client.Unknown, err
}

// What a model is told before the cause, and after it.
const (
	unknownNews = "This call got no answer, and may or may not have run"
	notSentNews = "This call was not sent, so it had no effect"

	rejoinAdvice = " Send it again with the same idempotency key to get its answer: it will not run twice."
	checkAdvice  = " Do not simply repeat it: first check whether it took effect, or ask the user."
	desistAdvice = " Do not try it again, or another way to the same end, unless the user asks you to."
	retryAdvice  = " It is safe to try again. If it keeps failing, tell the user why."
)

// explain tells a model what happened and what to do next.
func explain(outcome client.Outcome, cause error) string {
	because := "."
	if cause != nil {
		because = ": " + strings.TrimRight(cause.Error(), ". \n") + "."
	}
	_, rejoinable := errors.AsType[outOfSightError](cause)
	_, rejected := errors.AsType[*rejection](cause)
	switch {
	case rejoinable:
		return unknownNews + because + rejoinAdvice
	case outcome != client.NotSent:
		return unknownNews + because + checkAdvice
	case rejected:
		return notSentNews + because + desistAdvice
	}
	return notSentNews + because + retryAdvice
}

// CauseIn returns the cause that [Substitute] gave for a tool call, without the words for the model.
func CauseIn(reply *wire.Message) string {
	var content []struct {
		Text string `json:"text"`
	}
	if wire.Unmarshal(reply.Body.Get("content"), &content) != nil || len(content) == 0 {
		return ""
	}
	return Cause(content[0].Text)
}

// Cause returns the cause in the text of a [Substitute].
func Cause(text string) string {
	_, cause, _ := strings.Cut(text, ": ")
	for _, advice := range []string{rejoinAdvice, checkAdvice, desistAdvice, retryAdvice} {
		cause = strings.TrimSuffix(cause, "."+advice)
	}
	return cause
}

// outOfSightError is why a keyed call, which may well be going on, cannot be followed just now.
type outOfSightError struct{ error }

// LostTrack is the outcome for a caller whose call cannot be followed any further, for cause.
func LostTrack(spec Spec, cause error) error {
	if spec.Key != "" && (passing(cause) || errors.Is(cause, ErrStopping)) {
		cause = outOfSightError{cause}
	}
	return unknown(cause)
}

func notSent(cause error) error { return &client.OutcomeError{Outcome: client.NotSent, Cause: cause} }
func unknown(cause error) error { return &client.OutcomeError{Outcome: client.Unknown, Cause: cause} }
