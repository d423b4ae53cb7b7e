// Package rig drives the built holdfast binary from outside, as its users do.
//
//	func TestSomething(t *testing.T) {
//		w := rig.New(t)                                  // a home of its own; the test runs in parallel with others
//		g := w.Front(testserver.Script{})                // holdfast serve --no-auth -- SERVER; or w.Open(config)
//		c := w.Connect(g.URL, rig.Stateless)             // a raw client of either era; or w.Spawn for stdio
//		answer := c.Go("effect", rig.Object{"key": "pay", "ms": 60_000})
//		w.Await(testserver.Effect, "pay")                // a World is also the servers' ledger
//		w.KillServers()
//		w.WantOutcome(<-answer, "unknown")
//		w.WantRuns("pay", 1)
//	}
//
// [World.Run] runs a command, [World.Node] a script in test/peers, and [World.Peer] gives the command line of an npm
// package's program. Everything that a World starts ends with its test, and a failed test shows holdfast's output.
// Under the race detector the binary is built with it too, and a race in it fails the test.
package rig
