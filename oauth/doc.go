// Package oauth logs in to remote MCP servers, as the specification's
// authorization pages describe: discovery, PKCE, resource indicators, issuer
// checks, scope step-up, and clients that are pre-registered, described by a
// metadata document or registered on the spot. A program with no user can use
// the client credentials grant.
//
// [Credentials] plugs into a client.Config. It sends no token until the server
// asks for one, so it is harmless on a server that needs none.
//
// It keeps its part of these guarantees:
//
//   - Comes back. A login is refreshed by one caller at a time, among all the
//     goroutines and processes that share a [Store], so a rotating refresh token
//     is never spent twice.
//   - Apart. A login belongs to one principal and one server, and is shown only
//     to that server and to the issuer that granted it.
//
// No error holds a token, a code, a secret, or any free text of a server's.
package oauth
