package gateway

import (
	"context"
	"fmt"
	"strings"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// everyCapability is declared for all servers together, and for one that is not known yet.
const everyCapability = `{"tools":{},"prompts":{},"resources":{"subscribe":true},"logging":{},"completions":{}}`

func (x *exchange) initialize(ctx context.Context) error {
	self := x.introduce(ctx)
	return x.result(withInstructions(self.Instructions, wire.Object{
		{Name: "protocolVersion", Value: wire.Quote(x.peer.version)},
		{Name: "capabilities", Value: self.Capabilities},
		{Name: "serverInfo", Value: self.Info},
	}))
}

func (x *exchange) discover(ctx context.Context) error {
	self := x.introduce(ctx)
	m := wire.NewResult(nil, withInstructions(self.Instructions, wire.Object{
		{Name: "supportedVersions", Value: wire.Marshal(wire.Revisions)},
		{Name: "capabilities", Value: self.Capabilities},
	}))
	m.Meta = wire.Object{{Name: wire.MetaServerInfo, Value: self.Info}}
	x.reply("", m)
	return nil
}

func withInstructions(text string, result wire.Object) wire.Object {
	if text == "" {
		return result
	}
	return result.With("instructions", wire.Quote(text))
}

// introduce speaks as the one server that is served, if that can be had in time, and else as holdfast.
func (x *exchange) introduce(ctx context.Context) client.ServerInfo {
	self := client.ServerInfo{Capabilities: wire.Raw(everyCapability), Info: x.g.info}
	if x.peer.only == "" {
		self.Instructions = x.joinInstructions()
	} else if x.peer.sees(x.principal, x.peer.only) {
		ctx, cancel := context.WithTimeout(ctx, catalogPatience)
		defer cancel()
		if catalog := x.stock(ctx, x.peer.only).catalog; catalog != nil && x.principal.mayRead(x.peer.only, catalog) {
			self.Capabilities, self.Instructions = catalog.Server.Capabilities, catalog.Server.Instructions
			if catalog.Server.Info.Kind() == '{' {
				self.Info = catalog.Server.Info
			}
		}
	}
	self.Capabilities = x.ownCapabilities(self.Capabilities)
	return self
}

// joinInstructions has those of the servers that are known already. A handshake starts none for them.
func (x *exchange) joinInstructions() string {
	var all strings.Builder
	for _, server := range x.servers(nil) {
		if catalog := x.known(server); catalog != nil && catalog.Server.Instructions != "" && x.principal.mayRead(server, catalog) {
			fmt.Fprintf(&all, "# %s\n\n%s\n\n", server, strings.TrimSpace(catalog.Server.Instructions))
		}
	}
	return strings.TrimSpace(all.String())
}

// ownCapabilities amends a server's by what the gateway does in its place.
func (x *exchange) ownCapabilities(declared wire.Raw) wire.Raw {
	capabilities, _ := wire.ParseObject(declared)
	for _, list := range []string{"tools", "prompts", "resources"} {
		if capabilities.Get(list) != nil { // a restart can change any list
			capabilities = capabilities.With(list, capabilities.Object(list).With("listChanged", wire.Raw("true")).Raw())
		}
	}
	extensions := capabilities.Object("extensions").Without(wire.TasksExtension)
	if x.peer.stateless() {
		extensions = extensions.With(wire.TasksExtension, wire.Raw("{}"))
	}
	if capabilities = capabilities.Without("tasks", "extensions"); len(extensions) > 0 {
		capabilities = capabilities.With("extensions", extensions.Raw())
	}
	return capabilities.Raw()
}
