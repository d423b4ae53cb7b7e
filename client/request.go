package client

import "time"

// Request is what an [Operation] asks of the server. Its contents must not be
// changed while the operation runs.
type Request struct {
	Method string
	// Params holds the parameters, less _meta.
	Params Object
	// Meta holds the _meta. Keys that belong to an era are added or removed to
	// suit the server.
	Meta Object

	// Owner names the client on whose behalf the request is made. On a shared
	// connection it decides who may see a question or a log message.
	Owner string
	// Capabilities are this request's, for a stateless server. Nil stands for
	// the [Config]'s.
	Capabilities Raw
	// HeaderParams are the called tool's x-mcp-header annotations.
	HeaderParams []HeaderParam
	// LogLevel asks a stateless server for this request's log messages.
	LogLevel string

	// Limits bounds the operation. Nil stands for [DefaultLimits].
	Limits *Limits
	// FollowTask lets the server answer with a task, and follows that task to
	// its end. Without it, a task comes back as the reply.
	FollowTask bool
	// ResumeTask follows the task with this id. The request itself is not sent.
	ResumeTask string
}

// Limits bounds an [Operation]. Each count is summed over all its rounds. Zero
// is a limit like any other; use [Unlimited] for none.
type Limits struct {
	// Rounds is how often the server may ask for input.
	Rounds int
	// Answers is how many questions the host may answer.
	Answers int
	// Records is how many notifications and results the server may send.
	Records int
	// Timeout covers the whole operation, the host's pauses included. Zero means none.
	Timeout time.Duration

	relay bool
}

// Unlimited lifts one of the counts in [Limits].
const Unlimited = -1

// DefaultLimits returns the limits of a [Request] that names none.
func DefaultLimits() Limits {
	return Limits{Rounds: 8, Answers: 256, Records: 256, Timeout: 30 * time.Minute}
}

// Relay is the limits for a program that passes messages between another
// client and the server, and leaves the judging to those two. Nothing is
// counted, questions and answers are not validated, and each round uses the
// credential of the moment. Do not change it.
var Relay = &Limits{Rounds: Unlimited, Answers: Unlimited, Records: Unlimited, relay: true}
