package gateway

import (
	"errors"
	"net/http"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// A refusal turns a request away before any server has seen it.
type refusal struct {
	status int
	cause  *wire.Error
}

func refuse(status, code int, format string, args ...any) *refusal {
	return &refusal{status, wire.Errorf(code, format, args...)}
}

func (r *refusal) Error() string { return r.cause.Message }

var (
	errNoSession = refuse(http.StatusNotFound, wire.CodeRefused, "Session not found: send initialize to open a new one")
	errStopping  = unavailable(errors.New("holdfast is shutting down"))
)

// unavailable refuses what cannot be served just now, with nothing guessed.
func unavailable(cause error) *refusal {
	r := refuse(http.StatusServiceUnavailable, wire.CodeNotSent, "%v; try again shortly", cause)
	r.cause.Data = wire.Marshal(map[string]string{wire.MetaOutcome: client.NotSent.String()})
	return r
}

func invalidParams(format string, args ...any) *wire.Error {
	return wire.Errorf(wire.CodeInvalidParams, format, args...)
}

func notSent(cause error) error { return &client.OutcomeError{Outcome: client.NotSent, Cause: cause} }

// asRefusal gives any error of the front door its HTTP status.
func asRefusal(err error) *refusal {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r
	}
	if e, ok := errors.AsType[*wire.Error](err); ok {
		return &refusal{http.StatusBadRequest, e}
	}
	if d, ok := errors.AsType[*Denial](err); ok {
		return refuse(d.Status, wire.CodeRefused, "%s", d.Message)
	}
	return unavailable(err)
}

// turnAway answers an HTTP request with an error. The id may be nil.
func turnAway(w http.ResponseWriter, id wire.Raw, err error) {
	if d, ok := errors.AsType[*Denial](err); ok && d.Challenge != "" {
		w.Header().Set("WWW-Authenticate", d.Challenge)
	}
	r := asRefusal(err)
	writeJSON(w, r.status, wire.NewFailure(id, r.cause).Append(nil))
}
