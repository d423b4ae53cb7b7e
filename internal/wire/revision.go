package wire

import "slices"

// The revisions of MCP. Being dates, they compare as strings.
const (
	Revision20241105 = "2024-11-05"
	Revision20250326 = "2025-03-26" // the only one with batches
	Revision20250618 = "2025-06-18"
	LatestSession    = "2025-11-25" // the last one with initialize
	Stateless        = "2026-07-28"
)

// Revisions lists all that holdfast speaks, newest first.
var Revisions = []string{Stateless, LatestSession, Revision20250618, Revision20250326, Revision20241105}

// IsSessionRevision reports whether version is a known revision that opens with initialize.
func IsSessionRevision(version string) bool { return slices.Contains(Revisions[1:], version) }

// The keys of _meta that MCP defines.
const (
	MetaProgressToken  = "progressToken"
	MetaVersion        = "io.modelcontextprotocol/protocolVersion"
	MetaCapabilities   = "io.modelcontextprotocol/clientCapabilities"
	MetaClientInfo     = "io.modelcontextprotocol/clientInfo"
	MetaServerInfo     = "io.modelcontextprotocol/serverInfo"
	MetaLogLevel       = "io.modelcontextprotocol/logLevel"
	MetaSubscriptionID = "io.modelcontextprotocol/subscriptionId"
)

// The keys of _meta that holdfast defines.
const (
	MetaOutcome        = "holdfast/outcome"
	MetaAttempt        = "holdfast/attempt"
	MetaSkipped        = "holdfast/skipped"
	MetaIdempotencyKey = "holdfast/idempotencyKey"
	MetaParentAnchor   = "holdfast/parentAnchor"
)

// TasksExtension is the name under which clients and servers declare tasks.
const TasksExtension = "io.modelcontextprotocol/tasks"

// The notifications that more than one package handles.
const (
	Progress         = "notifications/progress"
	Cancelled        = "notifications/cancelled"
	LogMessage       = "notifications/message"
	Initialized      = "notifications/initialized"
	ToolsChanged     = "notifications/tools/list_changed"
	PromptsChanged   = "notifications/prompts/list_changed"
	ResourcesChanged = "notifications/resources/list_changed"
	ResourceUpdated  = "notifications/resources/updated"
	Acknowledged     = "notifications/subscriptions/acknowledged"
	TaskChanged      = "notifications/tasks"
)

// LogLevels are in the order of their [Severity].
var LogLevels = [...]string{"debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"}

// Severity ranks a log level from 0, for debug. An unknown level gives -1.
func Severity(level string) int { return slices.Index(LogLevels[:], level) }
