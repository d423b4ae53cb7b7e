package auth

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/holdfast-mcp/holdfast/gateway"
)

const (
	groupPrefix   = "group:"
	subjectPrefix = "oidc:"
)

// An Entry grants access. With a Token or a TokenHash it is a static
// principal. With neither, its name is an OIDC subject, or "group:" and the
// name of a group.
type Entry struct {
	Token, TokenHash string
	Allow, Deny      []string
	Admin, Approves  bool
}

// A roster holds the entries of one configuration, by how each is found. It
// never changes once built.
type roster struct {
	tokens   map[digest]*gateway.Principal
	subjects map[string]Entry
	groups   map[string]Entry
}

func newRoster(config Config) (*roster, error) {
	r := &roster{
		tokens:   map[digest]*gateway.Principal{},
		subjects: map[string]Entry{},
		groups:   map[string]Entry{},
	}
	if len(config.Principals) == 0 && config.OwnerToken != "" {
		r.tokens[digestOf(config.OwnerToken)] = gateway.Local
	}
	for _, name := range slices.Sorted(maps.Keys(config.Principals)) {
		if err := r.add(name, config.Principals[name], config.OIDC); err != nil {
			return nil, fmt.Errorf("principal %q: %w", name, err)
		}
	}
	return r, nil
}

func (r *roster) add(name string, entry Entry, oidc OIDC) error {
	if entry.Token != "" || entry.TokenHash != "" {
		return r.addStatic(name, entry)
	}
	if oidc == (OIDC{}) {
		return errors.New(`it has no token and there is no "oidc" section; make a token with: holdfast token`)
	}
	if group, ok := strings.CutPrefix(name, groupPrefix); ok {
		r.groups[group] = entry
	} else {
		r.subjects[name] = entry
	}
	return nil
}

func (r *roster) addStatic(name string, entry Entry) error {
	if name == "" || name == gateway.Local.Name || strings.HasPrefix(name, subjectPrefix) || strings.HasPrefix(name, groupPrefix) {
		return errors.New("that name is reserved, and cannot have a token; choose another")
	}
	sum, err := entry.digest()
	if err != nil {
		return err
	}
	if other := r.tokens[sum]; other != nil {
		return fmt.Errorf("it has the same token as %q; make another with: holdfast token", other.Name)
	}
	r.tokens[sum] = merge(name, entry)
	return nil
}

func (e Entry) digest() (digest, error) {
	switch {
	case e.TokenHash == "":
		return digestOf(e.Token), nil
	case e.Token == "":
		return parseDigest(e.TokenHash)
	}
	return digest{}, errors.New("it has both token and tokenHash; keep one")
}

// user returns the principal of a provider's user, or nil if no entry names
// their subject or any of their groups.
func (r *roster) user(id identity) *gateway.Principal {
	var entries []Entry
	if entry, ok := r.subjects[id.subject]; ok {
		entries = append(entries, entry)
	}
	for _, group := range id.groups {
		if entry, ok := r.groups[group]; ok {
			entries = append(entries, entry)
		}
	}
	if len(entries) == 0 {
		return nil
	}
	return merge(subjectPrefix+id.subject, entries...)
}

// merge adds up what the entries grant. The gateway lets any deny beat any
// allow, so joining one more group never lifts a denial.
func merge(name string, entries ...Entry) *gateway.Principal {
	p := &gateway.Principal{Name: name}
	for _, entry := range entries {
		p.Allow = append(p.Allow, entry.Allow...)
		p.Deny = append(p.Deny, entry.Deny...)
		p.Admin = p.Admin || entry.Admin
		p.Approves = p.Approves || entry.Approves
	}
	return p
}
