// Package auth says who is behind a request's Bearer token: a principal with
// a static token, or a user of an OpenID Connect provider.
//
// It keeps its part of the guarantee Apart. Sessions, tasks, tickets and
// logins belong to a principal's name, so no two kinds of caller can share
// one: a provider's users are named "oidc:SUBJECT", and no static principal
// may have such a name, or that of the local user.
package auth
