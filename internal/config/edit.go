package config

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/holdfast-mcp/holdfast/internal/atomicfile"
	"github.com/holdfast-mcp/holdfast/internal/document"
)

// AddServer adds an entry to the file at path, which need not exist. As with
// every edit, an empty path is the default, and comments and layout stay.
func AddServer(path, name string, e Entry) error {
	return edit(path, func(doc *document.Document) (document.Edit, error) {
		if _, err := declared(doc, name); err == nil {
			return nil, fmt.Errorf("%s already has a server %q; run `holdfast remove %[2]s` first", doc.Path, name)
		}
		return add(doc, "mcpServers", name, e)
	})
}

// RemoveServer takes an entry out of the file at path.
func RemoveServer(path, name string) error {
	return edit(path, func(doc *document.Document) (document.Edit, error) {
		n, err := declared(doc, name)
		if err != nil {
			return nil, err
		}
		return n.Remove(), nil
	})
}

// SetTokenHash gives a principal a new token in place of its old one. One that
// is not in the file yet is added, with the rights of fresh.
func SetTokenHash(path, name, hash string, fresh Principal) error {
	return edit(path, func(doc *document.Document) (document.Edit, error) {
		n := doc.Root.Get("principals", name)
		if n == nil {
			fresh.TokenHash = hash
			return add(doc, "principals", name, fresh)
		}
		member := document.Member{Key: "tokenHash", Source: document.Quote(hash)}
		if old := cmp.Or(n.Get("tokenHash"), n.Get("token")); old != nil {
			return old.Become(member), nil
		}
		return n.Append(member)
	})
}

// Entries returns the entries of the file at path. Unlike [Load], it takes any
// missing file for an empty one.
func Entries(path string) (map[string]Entry, error) {
	path, err := locate(path)
	if err != nil {
		return nil, err
	}
	doc, err := open(path)
	if err != nil {
		return nil, err
	}
	c, err := parse(doc)
	if err != nil {
		return nil, err
	}
	return c.Servers, nil
}

// open takes a missing file for a blank one.
func open(path string) (*document.Document, error) {
	data, err := document.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return document.Parse(path, data)
}

func declared(doc *document.Document, name string) (*document.Node, error) {
	all, err := Declarations(doc)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(all, func(d Declaration) bool { return d.Name == name && d.Project == "" })
	if i < 0 {
		return nil, fmt.Errorf("%s has no server %q", doc.Path, name)
	}
	return all[i].Node, nil
}

// add puts value under a name in a section, which it makes if need be.
func add(doc *document.Document, section, name string, value any) (document.Edit, error) {
	parent := doc.Root.Get(section)
	if parent == nil {
		parent, name, value = doc.Root, section, map[string]any{name: value}
	}
	source, err := marshal(value)
	if err != nil {
		return nil, err
	}
	return parent.Append(document.Member{Key: name, Source: string(source)})
}

var marshalers = json.JoinMarshalers(
	json.MarshalToFunc(func(enc *jsontext.Encoder, d time.Duration) error {
		return json.MarshalEncode(enc, max(d, 0).String())
	}),
	json.MarshalToFunc(func(enc *jsontext.Encoder, i Idempotence) error {
		if i.Hinted {
			return json.MarshalEncode(enc, hinted)
		}
		return json.MarshalEncode(enc, i.Tools)
	}),
)

func marshal(value any) ([]byte, error) {
	return json.Marshal(value, json.WithMarshalers(marshalers), json.Deterministic(true), jsontext.WithIndent("  "), jsontext.AllowInvalidUTF8(true))
}

// edit changes a file under a lock, and only if the result is a good config.
func edit(path string, change func(*document.Document) (document.Edit, error)) error {
	path, err := locate(path)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(filepath.Dir(path), ".holdfast.lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()

	doc, err := open(path)
	if err != nil {
		return err
	}
	splices, err := change(doc)
	if err != nil {
		return err
	}
	if doc, err = doc.Apply(splices); err != nil {
		return err
	}
	if _, err := parse(doc); err != nil {
		return fmt.Errorf("nothing was changed, since the file would be broken: %w", err)
	}
	return atomicfile.Edit(path, doc.Data)
}
