package pool

import (
	"fmt"
	"time"
)

// State is where a connection stands in its supervision.
type State string

// The states of a connection.
const (
	StateIdle       State = "idle"        // not running; starts on first use
	StateStarting   State = "starting"    // in its first handshake
	StateReady      State = "ready"       // serving calls
	StateRestarting State = "restarting"  // failed, and on its ladder
	StateParked     State = "parked"      // its ladder is exhausted; demand still starts it
	StateDisabled   State = "disabled"    // disabled or disconnected by a person
	StateNeedsLogin State = "needs_login" // the server wants a login first
	StateUntrusted  State = "untrusted"   // nobody has trusted it
)

// Reason says why an [Event] happened.
type Reason string

// The reasons for an event.
const (
	ReasonFirstStart    Reason = "first start"
	ReasonRestarted     Reason = "restarted"
	ReasonRequested     Reason = "restart requested"
	ReasonLost          Reason = "connection lost"
	ReasonAttemptFailed Reason = "attempt failed"
	ReasonExhausted     Reason = "exhausted"
	ReasonRolledBack    Reason = "rolled back"
	ReasonNeedsLogin    Reason = "needs login"
	ReasonUnused        Reason = "unused"
	ReasonEvicted       Reason = "made room"
	ReasonRemoved       Reason = "removed"
	ReasonDisabled      Reason = "disabled"
	ReasonDisconnected  Reason = "disconnected"
	ReasonUntrusted     Reason = "untrusted"
	ReasonBroken        Reason = "misconfigured"
	ReasonEnabled       Reason = "enabled"
	ReasonShutdown      Reason = "shutdown"
	ReasonBusy          Reason = "already starting"
)

// Event is one change in a connection's supervision.
type Event struct {
	Time       time.Time `json:"time"`
	Server     string    `json:"server"`
	Connection uint64    `json:"connection,omitzero"` // the [Status.ID]; zero for a server with no connection
	Principal  string    `json:"principal,omitzero"`
	Transport  string    `json:"transport,omitzero"` // as in [Status]
	State      State     `json:"state"`
	Reason     Reason    `json:"reason"`
	// Attempt is the step of the ladder that failed, of Attempts. Both are zero off the ladder.
	Attempt  int `json:"attempt,omitzero"`
	Attempts int `json:"attempts,omitzero"`
	// Error is the cause of a failure, with the exit status and the end of the server's stderr.
	Error string `json:"error,omitzero"`
}

// String describes the event in a sentence.
func (e Event) String() string {
	text := fmt.Sprintf("%s is %s: %s", e.Server, e.State, e.Reason)
	if e.Attempt > 0 {
		text += fmt.Sprintf(" (attempt %d of %d)", e.Attempt, e.Attempts)
	}
	if e.Error != "" {
		text += ": " + e.Error
	}
	return text
}
