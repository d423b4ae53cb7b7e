// Package testserver gives tests an MCP server that misbehaves on request, as a real process. The server writes every
// start and side effect to a [Ledger], so a test counts what really ran. It shares no code with holdfast.
//
//	ledger := testserver.NewLedger(t)
//	argv := ledger.Command(testserver.Script{Stubborn: true})    // a stdio server, for the code under test to start
//	remote := ledger.Serve(testserver.Script{Era: testserver.BothEras}) // a running one: remote.URL, remote.SSEURL
//	...
//	ledger.Await(testserver.Effect, "pay")
//	ledger.KillServers()
//	ledger.WantRuns("pay", 1)
//
// # Tools
//
// Those marked * record an [Effect] under their argument "key" before they do anything else.
//
//	echo {text}                   answers with the text
//	mirror {...}                  answers with its arguments, byte for byte, as structuredContent, beside unknown fields
//	inspect                       answers with the text of its whole request
//	verbatim {text}               answers with the text as the JSON of its result, valid or not
//	effect* {ms, steps, drop}     takes ms, in steps progress reports, and answers "done KEY"; drop loses the process
//	                              (stdio) or the connection (HTTP) first. Records Cancelled if it is told to stop
//	lookup* {ms, steps, drop}     the same, with readOnlyHint
//	refuse*                       answers with a JSON-RPC error whose code and words invite a retry
//	ask* {ms, method}             waits, asks the client a question worded KEY, and answers with the JSON that came back;
//	                              method is elicitation/create (the default), sampling/createMessage or roots/list
//	large {bytes}                 answers with that many x
//	noisy                         floods stderr, and writes stray lines to stdout
//	stall                         answers, then never reads stdin again
//	exit {status}                 answers, then exits
//	where {key}                   answers "FOLDER VALUE": its working folder, and the variable named by key
//	log {text}                    sends the text as a log message at level warning
//	grow {text}                   adds a tool named by the text, and announces it
//	touch                         announces a change to [ResourceURI], if that is subscribed to
//
// There is also a prompt, "greeting", and a resource template, "test://notes/{name}".
package testserver
