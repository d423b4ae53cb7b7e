package testserver

import (
	"bytes"
	"encoding/base64"
	"encoding/gob"
	"strings"
	"time"
)

// ResourceURI is the server's one listed resource.
const ResourceURI = "test://note"

// StartFailure is what the server prints to stderr when [Script.FailWhile] makes it exit.
const StartFailure = "the database is locked"

// Era says which revisions of MCP the server speaks.
type Era int

// The eras that a server can speak.
const (
	SessionEra   Era = iota // initialize, up to 2025-11-25
	StatelessEra            // 2026-07-28
	BothEras
)

// Reaction is what a server of the session era does when it is sent server/discover.
type Reaction int

// The reactions that real servers have.
const (
	AnswerWithError Reaction = iota
	StaySilent
	Exit
	RefuseInitialize // answers with an error, and refuses initialize from then on
)

// Script says how a server behaves. The zero value is a well-behaved server of the session era.
type Script struct {
	Era        Era
	OnDiscover Reaction

	FailWhile  string        // exit at start, after printing StartFailure, while this file exists
	StartDelay time.Duration // wait this long before reading anything
	Stubborn   bool          // ignore EOF and SIGTERM, and start a Child that does too
	Banner     bool          // print a banner to stdout first
	CRLF       bool          // end lines with CRLF
	NoPing     bool          // answer ping with an error

	ExtraTools  []string // the names of more tools, each of which answers with its own name
	RawTools    []string // JSON to put in tools/list as it is
	PageSize    int      // tools on a page; 0: all
	LoopCursor  bool     // the last page points to itself
	BrokenLists bool     // advertise prompts and resources, but answer their lists with an error

	// Tasks adds the Tasks extension, and the tools that the conformance suite asks for: greet, slow_compute {seconds},
	// failing_job, protocol_error_job, confirm_delete, multi_input and test_tool_with_task. It needs the stateless era.
	Tasks bool

	Token        string // over HTTP, the Bearer token that requests need
	ForgottenAs  int    // over HTTP, the status for a session that it does not know; 0: 404
	PlainAnswers bool   // over HTTP, answer with application/json where nothing was sent before the answer
}

// Argument encodes the script as one word, in which no shell or config file finds anything to expand.
func (s Script) Argument() string {
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(s); err != nil {
		panic(err) // only for a field that gob cannot encode
	}
	return base64.RawURLEncoding.EncodeToString(encoded.Bytes())
}

// ParseScript is the reverse of [Script.Argument].
func ParseScript(argument string) (s Script, err error) {
	err = gob.NewDecoder(base64.NewDecoder(base64.RawURLEncoding, strings.NewReader(argument))).Decode(&s)
	return s, err
}
