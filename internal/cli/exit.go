package cli

import (
	"context"
	"errors"
	"fmt"
)

// Exit codes. Scripts rely on them, and docs/commands.md lists them.
const (
	exitFailure     = 1
	exitUsage       = 2
	exitNotSent     = 3
	exitUnknown     = 4
	exitInterrupted = 130
)

// An exitError chooses the exit code. Without a cause it prints nothing: the
// command has already said what happened.
type exitError struct {
	code  int
	cause error
}

func (e *exitError) Error() string {
	if e.cause == nil {
		return ""
	}
	return e.cause.Error()
}

func (e *exitError) Unwrap() error { return e.cause }

func usageError(format string, args ...any) error {
	return &exitError{code: exitUsage, cause: fmt.Errorf(format, args...)}
}

func exitCode(err error) int {
	if exit, ok := errors.AsType[*exitError](err); ok {
		return exit.code
	}
	if errors.Is(err, context.Canceled) {
		return exitInterrupted
	}
	return exitFailure
}
