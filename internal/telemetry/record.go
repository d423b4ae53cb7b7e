package telemetry

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"time"

	"github.com/holdfast-mcp/holdfast/gateway"
	"github.com/holdfast-mcp/holdfast/internal/calls"
	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// format is the version of the audit log's lines.
const format = 1

// A Record says who called what, and how it ended.
type Record struct {
	Format     int       `json:"v"`
	Time       time.Time `json:"time"` // of the end
	Kind       string    `json:"kind"` // call, decision or denial
	Principal  string    `json:"principal"`
	Server     string    `json:"server"`
	Tool       string    `json:"tool"`
	Outcome    string    `json:"outcome"`
	DurationMs float64   `json:"durationMs,omitzero"`
	// Cause is holdfast's reason for not_sent or unknown. It may quote the server's stderr, so the audit log has only its [ownWords].
	Cause   string `json:"cause,omitzero"`
	TraceID string `json:"traceId,omitzero"`
	Claim   *Claim `json:"claim,omitzero"`
}

func (r *Record) mayHaveRun() bool { return r.Outcome == "unknown" }

// A Claim is a caller's own word, which nothing has checked, that its call belongs to some record of its own.
type Claim struct {
	ParentAnchor  string `json:"parentAnchor"`
	PrincipalHash string `json:"principalHash"`
}

// A line of the audit log is a Record and what only the log has.
type line struct {
	Record
	By        string   `json:"by,omitzero"`
	Reason    string   `json:"reason,omitzero"`
	Arguments wire.Raw `json:"arguments,omitzero"`
	Result    wire.Raw `json:"result,omitzero"`
}

func recordOf(kind string, call *gateway.Call, now time.Time) Record {
	r := Record{Format: format, Time: now.UTC(), Kind: kind, Principal: call.Principal, Server: call.Server, Tool: call.Tool}
	if call.TraceParent != "" {
		r.TraceID = call.TraceParent[len("00-"):][:32]
	}
	if call.Anchor != "" {
		sum := sha256.Sum256([]byte(call.Principal))
		r.Claim = &Claim{call.Anchor, "sha256:" + hex.EncodeToString(sum[:])}
	}
	return r
}

func causeOf(ending gateway.Ending) string {
	if ending.Outcome != "not_sent" && ending.Outcome != "unknown" {
		return ""
	}
	// A long one keeps its start, which says what happened, and its end, which has the server's last words.
	const head, tail = 200, 400
	cause := calls.CauseIn(ending.Reply)
	if len(cause) > head+tail {
		cause = strings.ToValidUTF8(cause[:head]+" … "+cause[len(cause)-tail:], "")
	}
	return cause
}

// ownWords returns a cause as far as its first colon or semicolon outside parentheses. What it quotes, which may
// tell of arguments, comes after that.
func ownWords(cause string) string {
	depth := 0
	for i, c := range cause {
		switch {
		case c == '(':
			depth++
		case c == ')':
			depth--
		case depth <= 0 && (c == ':' || c == ';'):
			return cause[:i]
		}
	}
	return cause
}
