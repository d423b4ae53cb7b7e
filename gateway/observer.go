package gateway

import (
	"time"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/pool"
)

// An Observer is told what happens, for metrics, traces and an audit log. Its
// methods run on the path of a call, so they must not block or keep their arguments.
type Observer interface {
	// CallStarted may replace the call's TraceParent and TraceState with what the server should get.
	CallStarted(*Call)
	// CallEnded comes once for each call, on the replica where it ended.
	CallEnded(*Call, Ending)
	Happened(Incident)
	ServerChanged(pool.Event)
	RestartSkipped(pool.Event)
}

// Call describes one tool call.
type Call struct {
	Principal string    `json:"principal"`
	Server    string    `json:"server"`
	Tool      string    `json:"tool"`
	Revision  string    `json:"revision"` // the client's
	Started   time.Time `json:"started"`
	// Unlisted says that Tool is only the client's word, and so must not become a metric's label.
	Unlisted bool `json:"-"`
	// Anchor is the authenticated caller's claim of a record that this call belongs to.
	Anchor string `json:"anchor,omitzero"`
	// CallerTrace is the W3C traceparent that came with the call.
	CallerTrace string `json:"callerTrace,omitzero"`
	// TraceParent and TraceState go to the server.
	TraceParent string `json:"traceparent,omitzero"`
	TraceState  string `json:"tracestate,omitzero"`

	Arguments client.Raw `json:"-"`
}

// Ending is how a call ended.
type Ending struct {
	// Outcome is ok, tool_error, error, input_required, cancelled, not_sent or unknown.
	Outcome string
	// Reply is the server's answer or holdfast's, and nil for a cancelled call.
	Reply *client.Message
}

// An Incident is something worth counting that is not a call.
type Incident struct {
	Kind IncidentKind
	// Detail is one of a fixed set of words: the limit, or the verdict.
	Detail string
	// Count is 1, except for lagged events.
	Count int
	// Call is set for a takeover, a decision or a denial.
	Call *Call
	// By and Reason belong to a decision. A denial has a Reason too.
	By, Reason string
}

// IncidentKind says what happened.
type IncidentKind string

// The kinds of incident.
const (
	Refused   IncidentKind = "refused"
	Resumed   IncidentKind = "resumed"
	Lagged    IncidentKind = "lagged"
	TakenOver IncidentKind = "taken_over"
	Decided   IncidentKind = "decided"
	Denied    IncidentKind = "denied" // a tool call that is malformed, or whose tool is unknown or hidden
)

type unobserved struct{}

func (unobserved) CallStarted(*Call)         {}
func (unobserved) CallEnded(*Call, Ending)   {}
func (unobserved) Happened(Incident)         {}
func (unobserved) ServerChanged(pool.Event)  {}
func (unobserved) RestartSkipped(pool.Event) {}

func (g *Gateway) refused(limit string) {
	g.observer.Happened(Incident{Kind: Refused, Detail: limit, Count: 1})
}
