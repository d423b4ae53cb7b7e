package calls

import (
	"time"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// Kind is what an [Entry] records.
type Kind string

// The kinds of entry. A log starts with Opened, and ends with Replied or Cancelled.
const (
	Opened    Kind = "opened"
	Notified  Kind = "notified"  // progress, the server's or holdfast's own, or a log message
	Asked     Kind = "asked"     // the server wants input
	Answered  Kind = "answered"  // some questions are no longer open
	Held      Kind = "held"      // the call waits for a verdict
	Released  Kind = "released"  // the verdict is in, and the call goes on
	Retried   Kind = "retried"   // another replica runs the call again
	Tasked    Kind = "tasked"    // the server made or updated a task of its own
	Replied   Kind = "replied"   // the server answered, or holdfast in its place
	Cancelled Kind = "cancelled" // the client gave up
)

// Entry is one step of a call. All followers share what it points to: copy
// Message before changing it, and never release it.
type Entry struct {
	Seq  uint64 `json:"seq"` // 1, 2, 3, ...
	Kind Kind   `json:"kind"`
	// Stored says that any replica can go on from Seq, so Seq may be shown to a client.
	Stored bool `json:"-"`
	// Skipped is how many notifications this follower lost just before this entry.
	Skipped int `json:"-"`

	// Message is set for Notified and Replied. For Cancelled it is an answer for
	// callers who joined the call and did not cancel it.
	Message *wire.Message `json:"-"`
	// Questions is set for Asked. No key is used twice in a call.
	Questions map[string]client.Question `json:"questions,omitzero"`
	Keys      []string                   `json:"keys,omitzero"`    // Answered
	Ticket    string                     `json:"ticket,omitzero"`  // Held
	Attempt   int                        `json:"attempt,omitzero"` // Retried
	Task      *client.Task               `json:"task,omitzero"`    // Tasked
	// Withdrawn says, for Answered, that the questions closed without the client's answer.
	Withdrawn bool `json:"withdrawn,omitzero"`
}

func (e *Entry) ends() bool       { return e.Kind == Replied || e.Kind == Cancelled }
func (e *Entry) hasMessage() bool { return e.Kind == Notified || e.ends() }

// size is roughly the memory that the entry holds.
func (e *Entry) size() int {
	const overhead = 256
	if e.Message == nil {
		return overhead
	}
	return overhead + e.Message.Size()
}

// State is what a call's entries add up to.
type State struct {
	// Status is one of a task's, such as [client.TaskWorking]. A held call is working.
	Status string `json:"status"`
	// Message is the latest word on the call for a person: a ticket, or the text of its progress.
	Message   string                     `json:"message,omitzero"`
	Questions map[string]client.Question `json:"questions,omitzero"` // the open ones
	Ticket    string                     `json:"ticket,omitzero"`    // while the call is held
	Reply     *wire.Message              `json:"-"`                  // the last entry's Message
	IsTask    bool                       `json:"isTask,omitzero"`
	Seq       uint64                     `json:"seq"` // of the latest entry
	Created   time.Time                  `json:"created"`
	Updated   time.Time                  `json:"updated"`
}

// Ended reports whether the call has had its last entry.
func (s *State) Ended() bool {
	return s.Status == client.TaskCompleted || s.Status == client.TaskFailed || s.Status == client.TaskCancelled
}
