package calls

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json/jsontext"
	"time"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// Spec is a call as its client made it.
type Spec struct {
	Principal string   `json:"principal"`
	Session   string   `json:"session,omitzero"`
	RequestID wire.Raw `json:"requestId,omitzero"`
	Method    string   `json:"method"`
	Server    string   `json:"server,omitzero"`
	Tool      string   `json:"tool,omitzero"`
	Arguments wire.Raw `json:"arguments,omitzero"`
	// ProgressToken, if set, gets holdfast's own reports too: a ticket, a new
	// attempt, and a sign of life when the server is quiet.
	ProgressToken wire.Raw `json:"progressToken,omitzero"`
	// Launch is whatever else [Options.Launch] needs to start the call on any replica.
	Launch wire.Raw `json:"launch,omitzero"`

	Idempotent    bool `json:"idempotent,omitzero"`
	NeedsApproval bool `json:"needsApproval,omitzero"`
	// Key is the client's idempotency key.
	Key string `json:"key,omitzero"`
}

// Digest is the same for equal arguments, however they are spaced, ordered or
// escaped. Numbers count as written, since two big ones can round to the same float.
func Digest(arguments wire.Raw) string {
	canonical := wire.Raw("{}")
	if len(arguments) > 0 {
		canonical = arguments.Clone()
	}
	if canonical.Canonicalize(jsontext.CanonicalizeRawInts(false), jsontext.CanonicalizeRawFloats(false)) != nil {
		canonical = arguments // half a surrogate pair has no canonical form
	}
	sum := sha256.Sum256(canonical)
	return hex.EncodeToString(sum[:])
}

// fingerprint is the same for calls that would do the same.
func (s *Spec) fingerprint() string { return compound(s.Method, s.Server, s.Tool, Digest(s.Arguments)) }

// compound joins texts so that no two lists give the same result.
func compound(parts ...string) string { return string(wire.Marshal(parts)) }

// Runner is a call in progress. If it also has Attempts() int, the repeats
// that it makes by itself count against the call's three attempts; it must
// return an event before each. If it has Close(), that is how it is told to let
// go of a server's task without cancelling it.
type Runner interface {
	Next(ctx context.Context) (client.Event, error)
	Answer(client.Answers) error
	Cancel(reason string)
}

// Launch is an order to start a call.
type Launch struct {
	Spec
	// Attempt is how many attempts the call has used before this one.
	Attempt int
	// Approved says that a person allowed this attempt, so it must not be repeated.
	Approved bool
	// ServerTask is a task of the server's to follow, in place of sending the call.
	ServerTask string
	// Resume continues a call that suspended itself.
	Resume *Resumption
}

// Suspension is an error by which a [Runner] asks to be held under a ticket.
// Whatever the verdict, the call is launched again with a [Resumption].
type Suspension struct { //nolint:errname // a request, as io.EOF is
	State   wire.Raw `json:"state,omitzero"`
	Summary string   `json:"summary,omitzero"` // for the person who decides
}

func (s *Suspension) Error() string { return "the call is suspended for approval" }

// Resumption gives a suspended call its state back, with the verdict.
type Resumption struct {
	State    wire.Raw
	Approved bool
	Reason   string
}

// Ending is how a call ended.
type Ending struct {
	ID string
	// Outcome is zero if the server answered.
	Outcome   client.Outcome
	Cancelled bool
	// Reply is the server's answer, or holdfast's in its place. Do not change it.
	Reply    *wire.Message
	Duration time.Duration
	Attempts int
}
