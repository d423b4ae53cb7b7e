package config

import (
	"encoding/json/v2"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/holdfast-mcp/holdfast/internal/atomicfile"
)

const trustVersion = 1

// Trust records which workspaces the user has accepted, and with what content.
// Each has a file of its own in Dir, so no two changes can undo each other.
type Trust struct {
	Dir string
}

type trustRecord struct {
	Version int    `json:"version"`
	Folder  string `json:"folder"`
	SHA256  string `json:"sha256"`
}

func (t Trust) path(dir string) string { return filepath.Join(t.Dir, digest([]byte(dir))+".json") }

// Grant trusts w as it was when it was loaded.
func (t Trust) Grant(w *Workspace) error {
	// The record's name is what identifies the folder, whatever its bytes.
	data, err := json.Marshal(trustRecord{trustVersion, strings.ToValidUTF8(w.Dir, "?"), w.digest})
	if err != nil {
		return err
	}
	return atomicfile.Write(t.path(w.Dir), data)
}

// Revoke ends any trust in dir.
func (t Trust) Revoke(dir string) error {
	dir, err := canonical(dir)
	if err != nil {
		return err
	}
	if err := os.Remove(t.path(dir)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Allows reports whether w was trusted in this folder with this content.
func (t Trust) Allows(w *Workspace) (bool, error) {
	data, err := os.ReadFile(t.path(w.Dir))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	var record trustRecord
	err = json.Unmarshal(data, &record)
	if record.Version > trustVersion {
		return false, fmt.Errorf("a newer holdfast recorded the trust in %s; upgrade, or run `holdfast trust` there again", w.Dir)
	}
	if err != nil {
		return false, fmt.Errorf("the record of trust in %s is damaged; run `holdfast trust` there again", w.Dir)
	}
	return record.SHA256 == w.digest, nil
}
