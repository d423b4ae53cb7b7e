// Command conformance-client is the client that the official conformance suite
// judges. It uses everything that the server at its one argument offers, through
// the packages client and oauth.
package main

import (
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/internal/oauthtest"
	"github.com/holdfast-mcp/holdfast/oauth"
)

// hints are what the suite tells a client beforehand.
type hints struct {
	ClientID     string `json:"client_id"`
	ClientSecret string `json:"client_secret"`
	Issuer       string `json:"issuer"`
	Calls        []call `json:"toolCalls"`
}

type call struct {
	Name      string `json:"name"`
	Arguments any    `json:"arguments"`
}

// transport reuses no connection. The suite runs every scenario in one process,
// and when that stalls it resets idle connections on which a request has arrived.
var transport = &http.Transport{DisableKeepAlives: true}

func main() {
	if err := run(context.Background(), os.Args[len(os.Args)-1]); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, url string) error {
	var given hints
	if text := os.Getenv("MCP_CONFORMANCE_CONTEXT"); text != "" {
		if err := json.Unmarshal([]byte(text), &given); err != nil {
			return err
		}
	}
	conn, err := connect(ctx, url, given)
	if err != nil {
		return err
	}
	defer conn.Close()
	return errors.Join(
		callTools(ctx, conn, given.Calls),
		fetchAll(ctx, conn, "resources", "resources/read", "uri"),
		fetchAll(ctx, conn, "prompts", "prompts/get", "name"),
	)
}

func connect(ctx context.Context, url string, given hints) (*client.Conn, error) {
	credentials, err := oauth.New(oauth.Config{
		URL: url,
		Client: oauth.Client{
			ID: given.ClientID, Secret: given.ClientSecret, Issuer: given.Issuer,
			MetadataURL: "https://conformance-test.local/client-metadata.json", // only a name: nobody fetches it
		},
		ClientCredentials: os.Getenv("MCP_CONFORMANCE_SCENARIO") == "auth/client-credentials-basic",
		RedirectURL:       "http://127.0.0.1:3000/callback", // nor is this visited
		Authorize: func(_ context.Context, authURL string) (string, error) {
			return oauthtest.Consent(transport, authURL)
		},
	})
	if err != nil {
		return nil, err
	}
	era := client.SessionEra
	if os.Getenv("MCP_CONFORMANCE_PROTOCOL_VERSION") >= "2026" {
		era = client.StatelessEra
	}
	return client.Connect(ctx, client.Config{
		URL:          url,
		HTTPClient:   &http.Client{Transport: transport},
		Prefer:       era,
		Credentials:  credentials,
		Capabilities: client.Raw(`{"elicitation":{},"sampling":{}}`),
		Roots:        client.Raw(`[]`),
	})
}

// callTools makes the given calls, or else one of each tool.
func callTools(ctx context.Context, conn *client.Conn, calls []call) error {
	tools, err := conn.Tools(ctx)
	if err != nil {
		return err
	}
	if calls == nil {
		for _, tool := range tools {
			calls = append(calls, call{tool.Name, sample(tool.InputSchema)})
		}
	}
	for _, c := range calls {
		if _, failure := conn.CallToolWith(ctx, c.Name, c.Arguments, client.Host{Ask: accept}); failure != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", c.Name, failure))
		}
	}
	return err
}

// fetchAll gets each item of a list, if the server offers that list.
func fetchAll(ctx context.Context, conn *client.Conn, list, method, key string) error {
	var offered client.Object
	if err := json.Unmarshal(conn.Server().Capabilities, &offered); err != nil || offered.Get(list) == nil {
		return err
	}
	listing, err := conn.List(ctx, list+"/list", list)
	if err != nil {
		return err
	}
	for _, item := range listing.Items {
		request := client.Request{Method: method, Params: client.Object{{Name: key, Value: item.Get(key)}}}
		if _, err := conn.Do(ctx, request, client.Host{}); err != nil {
			return err
		}
	}
	return nil
}

// accept submits a form as a person would who changes as little as they can.
func accept(_ context.Context, question client.Question) (client.Answer, error) {
	var form struct {
		Schema client.Raw `json:"requestedSchema"`
	}
	if err := json.Unmarshal(question.Params, &form); err != nil {
		return client.Answer{}, err
	}
	result, err := json.Marshal(map[string]any{"action": "accept", "content": sample(form.Schema)})
	return client.Answer{Result: result}, err
}

// sample returns an object that fits a flat schema: defaults where it has them.
func sample(schema client.Raw) map[string]any {
	var parsed struct {
		Properties map[string]struct {
			Type    string `json:"type"`
			Default any    `json:"default"`
		} `json:"properties"`
	}
	_ = json.Unmarshal(schema, &parsed) // what cannot be read is left out
	byType := map[string]any{"string": "text", "number": 1, "integer": 1, "boolean": true}
	object := map[string]any{}
	for name, property := range parsed.Properties {
		if property.Default != nil {
			object[name] = property.Default
		} else if value, ok := byType[property.Type]; ok {
			object[name] = value
		}
	}
	return object
}
