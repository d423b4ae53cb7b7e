// Package wire reads and writes MCP messages without decoding them.
//
// A message is scanned once, which validates it, and held as a list of members
// whose values are the sender's own bytes. Changing an id or a name replaces
// one member and copies the rest, so big numbers, unknown fields and broken
// surrogate pairs arrive as they were sent. That is the guarantee Faithful.
package wire
