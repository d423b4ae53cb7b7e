// Package acp stands between an editor and an agent that speak version 1 of the
// Agent Client Protocol, and puts the editor's MCP servers behind holdfast.
//
// Each session's servers become shims of one group. The proxy has the daemon
// recover that group before each prompt, passes its events to the editor, and
// releases it when the session closes. It keeps no state in the daemon, and
// never needs one to be running: the shims start it.
//
// It keeps its part of three guarantees. Faithful: every other message passes
// as it came, in order. Apart: a session hears only of its own servers. Nothing
// left: the agent's processes end with the editor, or with this process.
package acp
