package acp

import (
	"context"
	"io"

	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// backlog is how many of the editor's messages may wait behind a prompt.
const backlog = 256

// A queued message is one of the editor's, on its way to the agent.
type queued struct {
	line     []byte
	envelope wire.Object // nil if the line is no JSON object
	// patience ends once a later message must not be kept waiting behind this one.
	patience context.Context
}

// readEditor reads ahead of a prompt that waits for its servers. A message that stops
// work ends that wait, so that it neither overtakes the prompt nor is stuck behind it.
func readEditor(ctx context.Context, editor io.Reader, messages chan<- queued) {
	defer close(messages)
	patience, hurry := context.WithCancel(ctx)
	defer func() { hurry() }()
	for line := range lines(editor) {
		envelope, _ := wire.ParseObject(line)
		switch envelope.Text("method") {
		case "session/cancel", "session/close", "$/cancel_request":
			hurry()
			next, cancel := context.WithCancel(ctx)
			patience, hurry = next, cancel
		}
		select {
		case messages <- queued{line, envelope, patience}:
		case <-ctx.Done():
			return
		}
	}
}

// forward gives the agent each message in turn, until the editor has no more.
func (c *conversation) forward(ctx context.Context, messages <-chan queued, agent io.Writer) {
	for m := range messages {
		// An agent that cannot be written to is exiting, and its status says more than this error.
		_, _ = agent.Write(append(c.fromEditor(ctx, m), '\n'))
	}
}
