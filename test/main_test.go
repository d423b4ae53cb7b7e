// Package test checks the built holdfast binary from outside, with real processes, sockets, clients and servers.
package test

import (
	"testing"

	"github.com/holdfast-mcp/holdfast/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }
