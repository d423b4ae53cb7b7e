// Package weburl judges the URLs that tokens and keys travel over.
package weburl

import (
	"net/netip"
	"net/url"
	"strings"
)

// IsSecure reports whether a request to u is safe from the network: it uses
// TLS, or never leaves this machine.
func IsSecure(u *url.URL) bool {
	return u.Scheme == "https" && u.Host != "" || u.Scheme == "http" && IsLoopback(u)
}

// IsLoopback reports whether u names this machine.
func IsLoopback(u *url.URL) bool {
	if address, err := netip.ParseAddr(u.Hostname()); err == nil {
		return address.IsLoopback()
	}
	return strings.EqualFold(u.Hostname(), "localhost")
}
