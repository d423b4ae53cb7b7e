// Package api is the JSON interface under /api/ that the commands and the
// dashboard use, and its Go client.
//
// It keeps the guarantee Apart: only admins manage, and anyone else sees only
// their own connections, calls, approvals and tasks.
package api
