package client

import "errors"

// Outcome is what is known about a request that got no answer.
type Outcome uint8

const (
	// NotSent means that the request provably did not run.
	NotSent Outcome = iota + 1
	// Unknown means that the request may have run.
	Unknown
)

func (o Outcome) String() string {
	if o == NotSent {
		return "not_sent"
	}
	return "unknown"
}

// These match an [OutcomeError] under [errors.Is].
var (
	ErrNotSent = errors.New("the request was not sent")
	ErrUnknown = errors.New("the request may have run")
)

// OutcomeError ends an operation that got no answer from its server.
type OutcomeError struct {
	Outcome Outcome
	Cause   error
}

func (e *OutcomeError) Error() string {
	if e.Cause == nil {
		return e.sentinel().Error()
	}
	return e.sentinel().Error() + ": " + e.Cause.Error()
}

// Unwrap returns the cause.
func (e *OutcomeError) Unwrap() error { return e.Cause }

// Is matches [ErrNotSent] or [ErrUnknown].
func (e *OutcomeError) Is(target error) bool { return target == e.sentinel() }

func (e *OutcomeError) sentinel() error {
	if e.Outcome == NotSent {
		return ErrNotSent
	}
	return ErrUnknown
}
