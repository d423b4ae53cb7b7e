package client

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// The causes that an [OutcomeError] or [Conn.Err] can have. Match them with [errors.Is].
var (
	ErrClosed      = errors.New("closed by the client")
	ErrCancelled   = errors.New("cancelled by the client")
	ErrSessionLost = errors.New("the server has lost the session")
	ErrUnreachable = errors.New("the server cannot be reached")

	ErrTokenExpired = errors.New("the operation's credential has expired")
	ErrTokenRevoked = errors.New("the operation's credential was revoked")

	ErrInvalidRequest   = errors.New("invalid request")
	ErrInvalidChallenge = errors.New("the server asked for input in a malformed way")
	ErrUndeclaredInput  = errors.New("the server asked for a kind of input that the client did not declare")

	ErrInvalidTask   = errors.New("the server sent a malformed task")
	ErrNoTasks       = errors.New("the server does not offer the Tasks extension")
	ErrTaskCancelled = errors.New("the server's task was cancelled")
)

// ErrInvalidAnswer is what [Operation.Answer] returns for answers that it did not send.
var ErrInvalidAnswer = errors.New("invalid answer")

// LimitError is the cause of an operation that reached one of its [Limits].
type LimitError struct {
	Name  string // "rounds", "answers" or "records"
	Limit int
}

func (e *LimitError) Error() string {
	return fmt.Sprintf("the operation needs more than its limit of %d %s", e.Limit, e.Name)
}

// StatusError is an HTTP response that holds no answer.
type StatusError struct {
	Code int
}

func (e *StatusError) Error() string {
	return fmt.Sprintf("the server answered HTTP %d %s", e.Code, http.StatusText(e.Code))
}

// ExitError ends a connection whose server process has exited.
type ExitError struct {
	Status string // empty if it only closed its output
	Stderr string // the end of its standard error
}

func (e *ExitError) Error() string {
	if e.Status == "" {
		return "the server closed its output" + lastWords(e.Stderr)
	}
	return "the server exited (" + e.Status + ")" + lastWords(e.Stderr)
}

// ConnectError is the error of [Connect].
type ConnectError struct {
	Cause      error
	ExitStatus string // if the server's process exited by itself
	Stderr     string // the end of its standard error

	gone <-chan struct{}
}

func (e *ConnectError) Error() string {
	if _, quoted := errors.AsType[*ExitError](e.Cause); quoted {
		return e.Cause.Error()
	}
	return e.Cause.Error() + lastWords(e.Stderr)
}

// Unwrap returns the cause.
func (e *ConnectError) Unwrap() error { return e.Cause }

// Killed reports whether something else killed the server's process, so that the failure says nothing about the server.
func (e *ConnectError) Killed() bool { return e.ExitStatus == "signal: killed" }

// Gone is closed once no process of the failed attempt is left.
func (e *ConnectError) Gone() <-chan struct{} {
	if e.gone == nil {
		nothing := make(chan struct{})
		close(nothing)
		return nothing
	}
	return e.gone
}

func lastWords(stderr string) string {
	if stderr == "" {
		return ""
	}
	return "; its stderr ends: " + wire.Printable(stderr)
}
