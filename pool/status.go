package pool

import "time"

// Status describes one connection, or a server that has none. It holds no secret.
type Status struct {
	// ID tells connections of one name apart. It is zero for a server that has none.
	ID    uint64 `json:"id,omitzero"`
	Name  string `json:"name"`
	State State  `json:"state"`
	// Owner is the name of the view that defines the server.
	Owner     string `json:"owner,omitzero"`
	Principal string `json:"principal,omitzero"`
	Share     string `json:"share"`
	// Transport is "stdio", "http", "sse", or "stream" for [Server.Dial].
	Transport string `json:"transport"`
	Dir       string `json:"dir,omitzero"`
	PID       int    `json:"pid,omitzero"`
	// Era and Revision are what the server speaks, and Tools is how many it has, once known.
	Era      string `json:"era,omitzero"`
	Revision string `json:"revision,omitzero"`
	Tools    int    `json:"tools"`
	// Since is when State began.
	Since time.Time `json:"since,omitzero"`
	// NextAttempt is when the ladder tries again.
	NextAttempt time.Time `json:"nextAttempt,omitzero"`

	Clients  int `json:"clients"` // views that refer to it
	Calls    int `json:"calls"`   // in flight
	Restarts int `json:"restarts"`

	LastFailure *Event  `json:"lastFailure,omitzero"`
	History     []Event `json:"history,omitzero"` // the latest events, oldest first
	// Skips counts the attempts that a guard stopped.
	Skips map[Reason]int `json:"skips,omitzero"`
	// Dropped is that of its [Catalog].
	Dropped []string `json:"dropped,omitzero"`
	// DifferingEnv names the variables that keep it apart from another connection of its name.
	DifferingEnv []string `json:"differingEnv,omitzero"`
}

// LogLine is a line of a server's stderr, a stray line of its stdout, a log message that it sent,
// or a failure of its own, with the server's secrets masked. Text may hold control characters.
type LogLine struct {
	Time       time.Time `json:"time"`
	Connection uint64    `json:"connection"` // the [Status.ID]
	Principal  string    `json:"principal,omitzero"`
	Text       string    `json:"text"`
}
