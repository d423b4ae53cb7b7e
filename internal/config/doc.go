// Package config reads holdfast's config file, or any MCP client's own, and
// turns its entries into servers for the pool.
//
// Reading has two steps. [Load] translates every dialect into one form, [Entry],
// and fails only for what is wrong in the file itself. [Config.Served] and its
// siblings then expand each entry for one [Caller]; what goes wrong there, such
// as an unset variable, breaks that server alone.
//
// A restriction in a file is never dropped, and no error holds a value from the
// file or the environment. The package keeps its part of Apart: under serve, a
// server sees no variable that was meant for another.
package config
