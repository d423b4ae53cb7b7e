// Package document reads JSON with comments, and TOML, into one tree that knows
// where each value stands in the text.
//
// That gives it two guarantees. An error names file, line and column, and never
// quotes a value, which may be a secret. An edit changes only the bytes that it
// must, so comments, layout, line endings and a byte-order mark all stay.
package document
