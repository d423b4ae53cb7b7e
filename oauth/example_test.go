package oauth_test

import (
	"context"
	"fmt"
	"log"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/oauth"
)

// A desktop program sends its user to the login page when the server first asks,
// and keeps the login for its next run.
func Example() {
	const server = "https://tracker.example/mcp"
	callback, err := oauth.Listen("http://127.0.0.1:0/callback")
	if err != nil {
		log.Fatal(err)
	}
	defer callback.Close()
	credentials, err := oauth.New(oauth.Config{
		URL:         server,
		Store:       oauth.Dir("logins"),
		Client:      oauth.Client{Name: "Example agent"},
		RedirectURL: callback.URL,
		Authorize: func(ctx context.Context, authURL string) (string, error) {
			fmt.Println("To log in, open", authURL)
			return callback.Wait(ctx, authURL)
		},
	})
	if err != nil {
		log.Panic(err)
	}
	conn, err := client.Connect(context.Background(), client.Config{URL: server, Credentials: credentials})
	if err != nil {
		log.Panic(err)
	}
	defer conn.Close()
}
