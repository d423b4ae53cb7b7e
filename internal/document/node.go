package document

import (
	"fmt"
	"slices"
	"strings"
)

// Kind is the type of a value, in words fit for a message.
type Kind string

// The kinds of value. A TOML table is an Object, and a date is a String.
const (
	Null   Kind = "null"
	Bool   Kind = "true or false"
	Number Kind = "a number"
	String Kind = "a string"
	Array  Kind = "a list"
	Object Kind = "an object"
)

// A Node is one value in a document. Its methods that only read accept a nil
// Node, which stands for a value that is absent.
type Node struct {
	Kind Kind
	// Key is the name of an object's member.
	Key string
	// Text is a string's content, or a number or boolean as it is written.
	Text string

	doc      *Document
	parent   *Node
	position int // among the parent's children
	children []*Node
	members  map[string]*Node // the first of each key

	// A member is written lead..keyStart..start..end. Only a dotted TOML key
	// has anything between the first two.
	lead, keyStart, start, end int
	// open marks a TOML table that has no braces, whose members are lines.
	// Its lead..end is its header, or empty if it has none.
	open bool
}

func (n *Node) adopt(child *Node) *Node {
	child.doc, child.parent, child.position = n.doc, n, len(n.children)
	n.children = append(n.children, child)
	if n.Kind == Object && n.members[child.Key] == nil {
		if n.members == nil {
			n.members = map[string]*Node{}
		}
		n.members[child.Key] = child
	}
	return child
}

// Is reports whether n is present and of the given kind.
func (n *Node) Is(kind Kind) bool { return n != nil && n.Kind == kind }

// Get follows keys down through objects. It returns nil if one is missing.
func (n *Node) Get(keys ...string) *Node {
	for _, key := range keys {
		if n == nil {
			break
		}
		n = n.members[key]
	}
	return n
}

// Children returns a list's elements or an object's members, in order.
func (n *Node) Children() []*Node {
	if n == nil {
		return nil
	}
	return n.children
}

// Members returns an object's members, less those that are comments in
// disguise. It fails if n is something else, or has a key twice.
func (n *Node) Members() ([]*Node, error) {
	if n == nil || n.Kind == Null {
		return nil, nil
	}
	if err := n.Want(Object); err != nil {
		return nil, err
	}
	members := make([]*Node, 0, len(n.children))
	for _, member := range n.children {
		switch {
		case strings.HasPrefix(member.Key, "//"), member.Key == "$comment", member.Key == "_comment":
		case n.members[member.Key] != member:
			return nil, member.Errorf("%q appears twice; remove one", member.Key)
		default:
			members = append(members, member)
		}
	}
	return members, nil
}

// Want fails unless n is of the given kind.
func (n *Node) Want(kind Kind) error {
	if n.Kind == kind {
		return nil
	}
	return n.Errorf("%s must be %s, not %s", n.Name(), kind, n.Kind)
}

// Name is what a message calls n.
func (n *Node) Name() string {
	switch {
	case n.parent == nil:
		return "the file"
	case n.parent.Kind == Array:
		return "each item of " + n.parent.Name()
	}
	return fmt.Sprintf("%q", n.Key)
}

// Keys returns the keys that lead from the root to n.
func (n *Node) Keys() []string {
	var keys []string
	for ; n.parent != nil; n = n.parent {
		keys = append(keys, n.Key)
	}
	slices.Reverse(keys)
	return keys
}

// Errorf returns an error that begins with n's file, line and column.
func (n *Node) Errorf(format string, args ...any) error {
	return n.doc.errorAt(n.keyStart, fmt.Sprintf(format, args...))
}

// Source returns n as it is written, or an open TOML table as an inline one.
func (n *Node) Source() string {
	if !n.open {
		return string(n.doc.Data[n.start:n.end])
	}
	members := make([]Member, len(n.children))
	for i, child := range n.children {
		members[i] = Member{child.Key, child.Source()}
	}
	return n.doc.Object(members...)
}
