package pool_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"path/filepath"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/pool"
)

// dialBank runs a small server in memory. Its tool "pay" crashes it before it can answer.
func dialBank(ctx context.Context) (io.ReadWriteCloser, error) {
	near, far := net.Pipe()
	server := mcp.NewServer(&mcp.Implementation{Name: "bank"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "balance"}, func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "42"}}}, nil, nil
	})
	mcp.AddTool(server, &mcp.Tool{Name: "pay"}, func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
		return nil, nil, far.Close()
	})
	_, err := server.Connect(context.WithoutCancel(ctx), &mcp.IOTransport{Reader: far, Writer: far}, nil)
	return near, err
}

// An agent host runs one pool, and gives each conversation a view of it.
func Example() {
	ctx, stop := context.WithCancel(context.Background())
	p := pool.New(pool.Options{})
	var running sync.WaitGroup
	running.Go(func() {
		if err := p.Run(ctx); err != nil {
			log.Print(err)
		}
	})
	defer running.Wait()
	defer stop()

	conversation := p.View(pool.ViewOptions{})
	defer conversation.Close()
	// A real server has a Command or a URL in place of Dial.
	if err := conversation.Add(pool.Server{Name: "bank", Dial: dialBank}); err != nil {
		log.Print(err)
		return
	}

	// Before each model request:
	snapshot, err := conversation.Prepare(ctx)
	if err != nil {
		log.Print(err)
		return
	}
	for _, tool := range snapshot.Tools {
		fmt.Println("offering", tool.Server, tool.Name)
	}

	// For each tool that the model picks:
	for _, tool := range []string{"pay", "balance"} {
		switch result, err := conversation.CallTool(ctx, "bank", tool, nil, client.Host{}); {
		case errors.Is(err, client.ErrUnknown):
			fmt.Println(tool, "may have run, and was not repeated")
		case err != nil:
			fmt.Println(tool, "failed:", err)
		default:
			fmt.Println(tool, "is", result.Text())
		}
	}
	// Output:
	// offering bank balance
	// offering bank pay
	// pay may have run, and was not repeated
	// balance is 42
}

// A sub-agent uses its parent's connections, under a permission hook of its own.
func ExampleView_Child() {
	ctx, stop := context.WithCancel(context.Background())
	p := pool.New(pool.Options{})
	var running sync.WaitGroup
	running.Go(func() {
		if err := p.Run(ctx); err != nil {
			log.Print(err)
		}
	})
	defer running.Wait()
	defer stop()

	agent := p.View(pool.ViewOptions{})
	if err := agent.Add(pool.Server{Name: "bank", Dial: dialBank}); err != nil {
		log.Print(err)
		return
	}
	researcher := agent.Child(pool.ViewOptions{
		Permit: func(_ context.Context, attempt pool.Attempt) error {
			if attempt.Tool == "pay" {
				return errors.New("a researcher only reads")
			}
			return nil
		},
	})
	defer researcher.Close()

	_, err := researcher.CallTool(ctx, "bank", "pay", nil, client.Host{})
	fmt.Println(err)
	// Output: the request was not sent: the call was denied: a researcher only reads
}

// A cache folder lets the next run list the server's tools before it has started.
func ExampleServer() {
	cache, err := os.UserCacheDir()
	if err != nil {
		log.Fatal(err)
	}
	p := pool.New(pool.Options{
		CacheDir: filepath.Join(cache, "my-agent", "catalogues"),
		OnStatus: func(e pool.Event) { log.Print(e) },
	})
	err = p.View(pool.ViewOptions{}).Add(pool.Server{
		Name:         "files",
		Command:      "npx",
		Args:         []string{"-y", "@modelcontextprotocol/server-filesystem", "."},
		Idempotent:   []string{"read_*", "list_*"},
		ExcludeTools: []string{"move_file"},
	})
	if err != nil {
		log.Fatal(err)
	}
}
