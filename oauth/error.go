package oauth

import (
	"errors"
	"fmt"
	"strings"
)

// The kinds of [Error], for [errors.Is].
var (
	// ErrMalformed is a challenge, document or response that cannot be read.
	ErrMalformed = errors.New("malformed")
	// ErrUnsafe is a failed check of an issuer, resource, state or address.
	ErrUnsafe = errors.New("not safe to use")
	// ErrUnsupported means that the server offers no way to log in that fits the [Config].
	ErrUnsupported = errors.New("not supported")
	// ErrRefused is a server's or a person's no.
	ErrRefused = errors.New("refused")
	// ErrUnavailable is a failure that may pass.
	ErrUnavailable = errors.New("unavailable")
)

// Error is the failure of one step of a login.
type Error struct {
	// Step names what failed, such as "token request".
	Step string
	// Kind is one of this package's Err values.
	Kind error
	// Code is the OAuth error code, such as "invalid_grant", if one was given.
	Code string

	detail string
}

func (e *Error) Error() string {
	return fmt.Sprintf("oauth: %s: %v: %s", e.Step, e.Kind, e.detail)
}

// Unwrap returns the Kind.
func (e *Error) Unwrap() error { return e.Kind }

// A step is a part of a login, as an [Error] names it.
type step string

const (
	stepChallenge     step = "the server's challenge"
	stepResource      step = "resource metadata"
	stepIssuer        step = "authorization server metadata"
	stepRegistration  step = "client registration"
	stepAuthorization step = "authorization"
	stepToken         step = "token request"
	stepStore         step = "stored login"
)

func (s step) fail(kind error, format string, args ...any) *Error {
	return &Error{Step: string(s), Kind: kind, detail: fmt.Sprintf(format, args...)}
}

// refusal repeats a server's error code only if it looks like one. The
// description is never repeated: servers echo tokens in it.
func (s step) refusal(code string) *Error {
	if code == "" || len(code) > 40 || strings.Trim(code, "abcdefghijklmnopqrstuvwxyz_") != "" {
		return s.fail(ErrRefused, "no known reason was given")
	}
	err := s.fail(ErrRefused, "%s", code)
	err.Code = code
	return err
}

func codeOf(err error) string {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Code
	}
	return ""
}
