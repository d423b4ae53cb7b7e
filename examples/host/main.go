// Host is an agent host with a sub-agent. It gives both the tools of the file server on its command line:
//
//	go run ./examples/host npx -y @modelcontextprotocol/server-filesystem .
//
// The agent writes notes.txt in the current folder. Its sub-agent shares the server's process, and may only read.
// A script stands in for the model.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strings"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/pool"
)

func main() {
	if len(os.Args) < 2 {
		log.Fatal("usage: host COMMAND [ARG...]")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	p := pool.New(pool.Options{OnStatus: func(e pool.Event) { log.Print(e) }})
	stopped := make(chan error)
	go func() { stopped <- p.Run(ctx) }()

	err := converse(ctx, p, pool.Server{Name: "files", Command: os.Args[1], Args: os.Args[2:], Idempotent: []string{"read_*"}})
	stop()
	if err := errors.Join(err, <-stopped); err != nil {
		log.Fatal(err)
	}
}

// converse is one conversation, which has a view of the pool to itself.
func converse(ctx context.Context, p *pool.Pool, files pool.Server) error {
	agent := p.View(pool.ViewOptions{})
	defer agent.Close()
	if err := agent.Add(files); err != nil {
		return err
	}
	if err := work(ctx, "agent", agent, write("Ship on Friday.")); err != nil {
		return err
	}

	reviewer := agent.Child(pool.ViewOptions{Permit: onlyReads})
	defer reviewer.Close()
	return work(ctx, "reviewer", reviewer, write("Ship today!"), step{"read_text_file", map[string]string{"path": "notes.txt"}})
}

func onlyReads(_ context.Context, attempt pool.Attempt) error {
	if !strings.HasPrefix(attempt.Tool, "read_") {
		return errors.New("a reviewer only reads")
	}
	return nil
}

// A step is a tool call that the model chooses.
type step struct {
	tool      string
	arguments map[string]string
}

func write(text string) step {
	return step{"write_file", map[string]string{"path": "notes.txt", "content": text}}
}

// work is an agent's loop. It has no retries and no restarts: the pool sees to those.
func work(ctx context.Context, who string, view *pool.View, script ...step) error {
	for _, step := range script {
		// Before each model request: bring back what has failed, and learn what there is to offer.
		offer, err := view.Prepare(ctx)
		if err != nil {
			return err
		}
		for _, notice := range offer.Notices {
			fmt.Printf("%s cannot use %s: %v\n", who, notice.Server, notice.Err)
		}
		for _, tool := range offer.Tools {
			if tool.Name == step.tool { // a model would choose by tool.Description() and tool.InputSchema()
				result, err := view.CallTool(ctx, tool.Server, tool.Name, step.arguments, client.Host{})
				fmt.Printf("%s called %s: %s\n", who, tool.Name, forModel(result, err))
			}
		}
	}
	return nil
}

// forModel tells the model the truth about a call, so that it does nothing twice.
func forModel(result *client.ToolResult, err error) string {
	switch {
	case errors.Is(err, client.ErrUnknown):
		return fmt.Sprintf("check what happened before you try again (%v)", err)
	case errors.Is(err, client.ErrNotSent):
		return fmt.Sprintf("nothing was done (%v)", err)
	case err != nil:
		return fmt.Sprintf("the server refused (%v)", err)
	}
	return result.Text()
}
