// Package importer puts holdfast's shim in front of the servers in a client's
// own config file, and takes it away again.
//
// Only an entry's command and arguments change, so its name, environment,
// restrictions and comments stay as the client knows them. Importing twice
// changes nothing more. Undoing gives the file back byte for byte, and if it has
// been edited since, keeps those edits. A plan shows no argument, URL or
// variable, since any of them may be a secret.
package importer
