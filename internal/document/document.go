package document

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"
)

// maxBytes is far above any config, but Claude Code keeps history in its own.
const maxBytes = 32 << 20

const byteOrderMark = "\ufeff"

// A Document is a parsed file. It never changes: [Document.Apply] makes another.
type Document struct {
	Path string
	Data []byte
	// Root is an object. It has no members if the file is blank.
	Root *Node

	toml    bool
	newline string
}

// ReadFile is [os.ReadFile] that refuses what is too large, or could block.
func ReadFile(path string) ([]byte, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a plain file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxBytes+1))
	if len(data) > maxBytes {
		return nil, fmt.Errorf("%s is larger than %d MiB", path, maxBytes>>20)
	}
	return data, err
}

// Parse reads data as TOML if path ends in .toml, and else as JSON with
// comments and trailing commas.
func Parse(path string, data []byte) (*Document, error) {
	d := &Document{Path: path, Data: data, toml: strings.EqualFold(filepath.Ext(path), ".toml"), newline: "\n"}
	if bytes.Contains(data, []byte("\r\n")) {
		d.newline = "\r\n"
	}
	// Blanks in the mark's place keep every offset true.
	text := bytes.Clone(data)
	if bytes.HasPrefix(text, []byte(byteOrderMark)) {
		copy(text, "   ")
	}
	parse := d.parseJSON
	if d.toml {
		parse = d.parseTOML
	}
	if err := parse(text); err != nil {
		if !utf8.Valid(data) {
			err = fmt.Errorf("%w; save the file as UTF-8", err)
		}
		return nil, err
	}
	return d, nil
}

// errorAt returns an error that begins with file:line:column.
func (d *Document) errorAt(offset int, cause string) error {
	before := bytes.TrimPrefix(d.Data[:min(offset, len(d.Data))], []byte(byteOrderMark))
	line := 1 + bytes.Count(before, []byte("\n"))
	column := 1 + utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:])
	return fmt.Errorf("%s:%d:%d: %s", d.Path, line, column, cause)
}
