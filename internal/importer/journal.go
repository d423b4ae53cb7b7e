package importer

import (
	"crypto/sha256"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/holdfast-mcp/holdfast/internal/atomicfile"
	"github.com/holdfast-mcp/holdfast/internal/document"
)

const journalVersion = 1

// The journal holds what undo cannot tell from a file itself.
type journal struct {
	Version int       `json:"version"`
	Files   []*record `json:"files"`
	// Servers has the fingerprint of each entry that import put in holdfast's config.
	Servers map[string]string `json:"servers"`
}

// A record is about one imported file.
type record struct {
	Path string `json:"path"`
	// Backup is the file as it was before the last import, which wrote Written.
	Backup  string `json:"backup"`
	Written string `json:"writtenSha256"`
	// Entries are by entryID, and only those that need a note.
	Entries map[string]note `json:"entries"`
}

// A note is about one imported entry.
type note struct {
	// AddedArgs is set if it had no "args".
	AddedArgs bool `json:"addedArgs,omitzero"`

	// MovedTo is a remote entry's name in holdfast's config. Members are those
	// that it lost, and Added the keys that it got.
	MovedTo string            `json:"movedTo,omitzero"`
	Members []document.Member `json:"members,omitzero"`
	Added   []string          `json:"added,omitzero"`
}

func entryID(entry *document.Node) string { return document.List(entry.Keys()...) }

func digest(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

func (im *Importer) journalPath() string { return filepath.Join(im.StateDir, "journal.json") }

func (im *Importer) readJournal() (*journal, error) {
	j := &journal{Version: journalVersion, Servers: map[string]string{}}
	data, err := os.ReadFile(im.journalPath())
	if errors.Is(err, fs.ErrNotExist) {
		return j, nil
	}
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(data, j)
	if j.Version > journalVersion {
		return nil, fmt.Errorf("a newer holdfast wrote %s; upgrade", im.journalPath())
	}
	if err != nil || slices.Contains(j.Files, nil) || j.Servers == nil {
		return nil, fmt.Errorf("%s is damaged; remove it, after which wrapped entries can still be undone, and remote ones restored from the backups beside it", im.journalPath())
	}
	return j, nil
}

func (im *Importer) writeJournal(j *journal) error {
	data, err := json.Marshal(j, json.Deterministic(true), jsontext.WithIndent("  "))
	if err != nil {
		return err
	}
	return atomicfile.Write(im.journalPath(), data)
}

// find returns the record of t, or nil.
func (j *journal) find(t target) *record {
	for _, r := range j.Files {
		if resolved, _ := filepath.EvalSymlinks(r.Path); resolved == t.real {
			return r
		}
	}
	return nil
}

// replace puts r, unless it is nil, in the place of t's record.
func (j *journal) replace(t target, r *record) {
	old := j.find(t)
	j.Files = slices.DeleteFunc(j.Files, func(r *record) bool { return r == old })
	if r != nil {
		j.Files = append(j.Files, r)
	}
}

// uses reports whether some entry was moved to the named server.
func (j *journal) uses(server string) bool {
	for _, r := range j.Files {
		for _, n := range r.Entries {
			if n.MovedTo == server {
				return true
			}
		}
	}
	return false
}
