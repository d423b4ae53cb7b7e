// Holdfast is a gateway that keeps MCP servers working: it shares and restarts
// them, keeps clients connected, and never repeats a call that may have run.
//
// Run "holdfast help" for its commands.
package main

import (
	"os"

	"github.com/holdfast-mcp/holdfast/internal/cli"
)

func main() {
	os.Exit(cli.Run(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
