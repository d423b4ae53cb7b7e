package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/holdfast-mcp/holdfast/client"
)

// A call ends in one of four ways, and only one of them leaves a doubt.
func Example() {
	ctx := context.Background()
	conn, err := client.Connect(ctx, client.Config{Command: "npx", Args: []string{"-y", "@modelcontextprotocol/server-everything"}})
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()

	result, err := conn.CallTool(ctx, "echo", map[string]any{"message": "hello"})
	switch {
	case errors.Is(err, client.ErrNotSent):
		fmt.Println("it did not run, so it is safe to try again:", err)
	case errors.Is(err, client.ErrUnknown):
		fmt.Println("it may have run, so check before trying again:", err)
	case err != nil:
		fmt.Println("the server refused:", err)
	default:
		fmt.Println(result.Text())
	}
}

func ExampleConn_CallToolWith() {
	conn, stop := connectToShop()
	defer stop()

	result, err := conn.CallToolWith(context.Background(), "order", nil, client.Host{
		Ask: func(_ context.Context, question client.Question) (client.Answer, error) {
			fmt.Println("asked:", question.Method)
			return client.Accept(map[string]string{"size": "large"})
		},
	})
	if err != nil {
		fmt.Println(err)
		return
	}
	receipt, err := result.Decode[struct {
		Size string `json:"size"`
	}]()
	fmt.Println(receipt.Size, err)
	// Output:
	// asked: elicitation/create
	// large <nil>
}

// Driven by hand, an operation waits as long as its host needs, and an invalid answer can be corrected.
func ExampleOperation() {
	conn, stop := connectToShop()
	defer stop()

	request, _ := client.NewToolCall("order", nil)
	op := conn.Start(request)
	defer op.Close()
	for {
		event, err := op.Next(context.Background())
		switch {
		case err != nil:
			fmt.Println(err)
			return
		case event.Challenge != nil:
			fmt.Println(op.Answer(client.Answers{"size": {Result: client.Raw(`{"action":"accept","content":{"size":3}}`)}}))
			fmt.Println(op.Answer(client.Answers{"size": {Result: client.Raw(`{"action":"accept","content":{"size":"small"}}`)}}))
		case event.Reply != nil:
			fmt.Println(event.Reply.Body.Get("structuredContent"))
			return
		}
	}
	// Output:
	// invalid answer: its content does not fit the requested schema
	// <nil>
	// {"size":"small"}
}

// connectToShop serves a tool, "order", that asks for a size.
func connectToShop() (conn *client.Conn, stop func()) {
	shop := mcp.NewServer(&mcp.Implementation{Name: "shop"}, nil)
	form := &mcp.ElicitParams{Message: "Which size?", RequestedSchema: client.Raw(`{"type":"object","properties":{"size":{"type":"string"}}}`)}
	shop.AddTool(&mcp.Tool{Name: "order", InputSchema: client.Raw(`{"type":"object"}`)},
		func(_ context.Context, call *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			if answer, ok := call.Params.InputResponses["size"].(*mcp.ElicitResult); ok {
				return &mcp.CallToolResult{StructuredContent: answer.Content}, nil
			}
			return &mcp.CallToolResult{InputRequests: mcp.InputRequestMap{"size": form}}, nil
		})
	server := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return shop }, &mcp.StreamableHTTPOptions{Stateless: true}))
	conn, err := client.Connect(context.Background(), client.Config{URL: server.URL, Capabilities: client.Raw(`{"elicitation":{}}`)})
	if err != nil {
		log.Fatal(err)
	}
	return conn, func() {
		conn.Close()
		server.Close()
	}
}
