// Package cli is the holdfast command line: one file for each command, or for
// a few that belong together.
//
// Results go to standard output; progress, questions and errors go to standard
// error. Names, descriptions, logs and results are other people's text, and
// reach a terminal only through [wire.Printable].
package cli
