package gateway

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
)

// Model APIs take names of 64 characters from a small alphabet, and clients add a prefix of their own.
const (
	longestName   = 46
	longestPrefix = 20 // of a name that had to be altered
)

// qualify returns the name of a server's tool or prompt where all servers share one list.
// It is SERVER__NAME wherever that is legal. It depends on nothing but its
// arguments, so it is the same on every replica and after every restart.
func qualify(server, name string) string {
	plain := server + separator + name
	if isPlainPrefix(server) && name != "" && isLegal(name) && len(plain) <= longestName {
		return plain
	}
	prefix := shortPrefix(server) + separator
	return prefix + mangle(name, longestName-len(prefix))
}

// mayOwn reports whether qualify could have made a name for this server. Only the server's shelf can tell for sure.
func mayOwn(server, qualified string) bool {
	prefix, _, found := strings.Cut(qualified, separator)
	return found && (prefix == server || prefix == shortPrefix(server))
}

func shortPrefix(server string) string {
	if isPlainPrefix(server) && len(server) <= longestPrefix {
		return server
	}
	return mangle(strings.ReplaceAll(server, "_", "-"), longestPrefix, server)
}

// isPlainPrefix reports whether the first separator of a name is sure to be the one after the server.
func isPlainPrefix(server string) bool {
	return server != "" && isLegal(server) && !strings.Contains(server, separator) && !strings.HasSuffix(server, "_")
}

func isLegal(name string) bool { return !strings.ContainsFunc(name, isIllegal) }

func isIllegal(r rune) bool {
	return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '_' && r != '-'
}

// mangle makes a name legal and short. A digest of it, and of salt, keeps it apart from its neighbours.
func mangle(name string, room int, salt ...string) string {
	sum := sha256.Sum256([]byte(name + strings.Join(salt, "")))
	digest := "-" + hex.EncodeToString(sum[:4])
	legal := strings.Map(func(r rune) rune {
		if isIllegal(r) {
			return '-'
		}
		return r
	}, name)
	return legal[:min(len(legal), room-len(digest))] + digest
}
