package cli

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/internal/api"
	"github.com/holdfast-mcp/holdfast/internal/config"
	"github.com/holdfast-mcp/holdfast/internal/importer"
)

const (
	warmAtOnce = 4
	// warmPatience bounds the wait for all servers. The import is done by then.
	warmPatience = time.Minute
)

// warm starts each imported server once, so that its download is done and its
// catalogue cached before a client waits for either. A failure is only reported:
// the server may need something that its client gives it.
func (a *app) warm(ctx context.Context, gateway *api.Client, plan *importer.Plan) {
	ctx, cancel := context.WithTimeout(ctx, warmPatience)
	defer cancel()
	waiting := a.waitFor("starting the servers once; Ctrl-C skips this")
	defer waiting.stop()
	var starts errgroup.Group
	starts.SetLimit(warmAtOnce)
	for _, file := range plan.Files {
		for _, server := range file.Wrapped {
			starts.Go(func() error {
				tools, err := warmServer(ctx, gateway, server)
				outcome := count(tools, "tool")
				if ctx.Err() != nil {
					outcome = "not waited for"
				} else if err != nil {
					outcome = "did not start here: " + err.Error()
				}
				waiting.aside(func() { fmt.Fprintf(a.stderr, "  %s: %s\n", oneLine(server.Name), oneLine(outcome)) })
				return nil
			})
		}
	}
	_ = starts.Wait()
}

func warmServer(ctx context.Context, gateway *api.Client, wrapped importer.Wrapped) (tools int, err error) {
	terminal, err := here()
	if err != nil {
		return 0, err
	}
	s := wrapped.Entry.AsClient(wrapped.Name, config.Caller{Dir: terminal.Dir, Env: terminal.Env})
	if s.Broken != nil {
		return 0, s.Broken
	}
	stream, err := attach(ctx, gateway, api.Attachment{
		Name: s.Name, Command: append([]string{s.Command}, s.Args...), Dir: s.Dir, Env: s.Env, Keep: wrapped.Entry.WindowVariables(),
	})
	if err != nil {
		return 0, err
	}
	stream.Prefer = client.SessionEra // as most clients are
	conn, err := client.Connect(ctx, stream)
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	listed, err := toolsOn(ctx, conn)
	return len(listed), err
}
