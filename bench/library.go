package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strconv"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/gateway"
	"github.com/holdfast-mcp/holdfast/internal/telemetry"
	"github.com/holdfast-mcp/holdfast/pool"
)

// All but the search measure the packages of this checkout, in this process, whatever -holdfast says.
var library = []part{hostCalls, toolCalls, telemetryCost, toolSearch}

type echoArguments struct {
	Text string `json:"text"`
}

var implementation = &mcp.Implementation{Name: "bench", Version: "1"}

func hostCalls(l *lab) {
	h, p := l.home(nil), pool.New(pool.Options{})
	l.background(p.Run)
	view := p.View(pool.ViewOptions{})
	check(view.Add(h.pooledEcho()))
	session := must(mcp.NewClient(implementation, nil).Connect(l.ctx, &mcp.CommandTransport{Command: h.command(l.echo)}, nil))
	l.cleanup(func() { _ = session.Close() })

	throughPool := typedEcho(func(in echoArguments) (string, error) {
		result, err := view.CallTool(l.ctx, "echo", "echo", in, client.Host{})
		if err != nil {
			return "", err
		}
		return result.Text(), nil
	})
	throughSDK := typedEcho(func(in echoArguments) (string, error) {
		result, err := session.CallTool(l.ctx, &mcp.CallToolParams{Name: "echo", Arguments: in})
		if err != nil {
			return "", err
		}
		return result.Content[0].(*mcp.TextContent).Text, nil
	})
	l.compare("pool to a stdio server", rate, atLeast(2), l.each(16, throughPool), l.each(16, throughSDK))

	const batch = 1000 // one alone is too quick for the clock
	timings := l.race(subject{steps: []step{func() error {
		for range batch {
			if snapshot, err := view.Prepare(l.ctx); err != nil || len(snapshot.Tools) == 0 {
				return errors.Join(errors.New("no tools were prepared"), err)
			}
		}
		return nil
	}}})
	l.print(row{name: "View.Prepare with nothing changed", unit: microseconds, figure: latency.of(timings[0]) / batch, goal: atMost(10)})
}

func typedEcho(call func(echoArguments) (string, error)) func() step {
	text := payload(small)
	return func() step {
		return func() error {
			sent := strconv.FormatInt(serial.Add(1), 10) + text
			got, err := call(echoArguments{sent})
			if err == nil && got != sent {
				err = fmt.Errorf("sent %q, and got %q", sent, got)
			}
			return err
		}
	}
}

func toolCalls(l *lab) {
	tools := &gateway.Toolset{Name: "echo"}
	tools.Add(gateway.Tool{Name: "echo"}, func(_ context.Context, _ *gateway.ToolCall, in echoArguments) (string, error) {
		return in.Text, nil
	})
	ours := l.mount(gateway.Options{Toolsets: []*gateway.Toolset{tools}})

	server := mcp.NewServer(implementation, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "echo"}, func(_ context.Context, _ *mcp.CallToolRequest, in echoArguments) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: in.Text}}}, nil, nil
	})
	// Plain JSON is the faster of the SDK's two ways to answer.
	theirs := l.handle(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{JSONResponse: true}))

	l.compare("an in-process tool over HTTP", rate, atLeast(2), l.clients(16, ours, echoing(small)), l.clients(16, theirs, echoing(small)))
}

func telemetryCost(l *lab) {
	h := l.home(nil)
	recorder := must(telemetry.New(l.ctx, h.path("audit.jsonl"), "bench", slog.Default()))
	l.cleanup(func() { _ = recorder.Close(l.ctx) })
	observed := l.mount(gateway.Options{Observer: recorder}, h.pooledEcho())
	bare := l.mount(gateway.Options{}, h.pooledEcho())
	l.compare("metrics and the audit log, beside neither", rate, atLeast(0.95),
		l.clients(64, observed, echoing(small)), l.clients(64, bare, echoing(small)))
}

func toolSearch(l *lab) {
	servers := l.sized(50, 2)
	timings := l.race(l.clients(1, l.openSearch(servers), searching))
	l.print(row{
		name: fmt.Sprintf("a search of %d tools, over HTTP", servers*toolsPerServer),
		unit: milliseconds, figure: latency.of(timings[0]), goal: atMost(2),
	})
}

func (h *home) pooledEcho() pool.Server {
	return pool.Server{Name: "echo", Command: h.lab.echo, Dir: h.dir, Env: h.env}
}

// mount serves a gateway with one server or toolset from this process.
func (l *lab) mount(options gateway.Options, servers ...pool.Server) endpoint {
	options.StateDir = l.home(nil).dir
	g := must(gateway.New(l.ctx, options))
	check(g.Apply(gateway.Config{Servers: servers, Single: true, Limits: gateway.Limits{CallsPerSecond: 1_000_000}}))
	l.background(g.Run)
	return l.handle(g)
}

func (l *lab) handle(handler http.Handler) endpoint {
	listener, server := l.listen(), &http.Server{Handler: handler, ReadHeaderTimeout: patience}
	l.background(func(ctx context.Context) error {
		context.AfterFunc(ctx, func() { _ = server.Close() })
		return server.Serve(listener)
	})
	return endpoint{address: listener.Addr().String(), path: "/mcp"}
}

// background calls run until the cleanup. If it fails before, so do the calls that need it.
func (l *lab) background(run func(context.Context) error) {
	ctx, stop := context.WithCancel(l.ctx)
	var running sync.WaitGroup
	running.Go(func() { _ = run(ctx) })
	l.cleanup(func() {
		stop()
		running.Wait()
	})
}
