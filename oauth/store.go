package oauth

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/holdfast-mcp/holdfast/internal/atomicfile"
)

// A Store keeps logins, which are secrets. Keys are 64 hexadecimal digits.
type Store interface {
	// Load returns the data last saved, or nil if there is none. It may be
	// called without the lock.
	Load(ctx context.Context, key string) ([]byte, error)
	Save(ctx context.Context, key string, data []byte) error
	// Delete succeeds if there is nothing to delete.
	Delete(ctx context.Context, key string) error
	// Lock waits until nobody else who shares the Store holds key. A holder that
	// dies must lose the lock.
	Lock(ctx context.Context, key string) (unlock func(), err error)
}

// Dir is a [Store] in the folder of that name, which is made when first needed.
// Only their owner can read its files, and any number of processes may share it.
type Dir string

func (d Dir) path(key string) string { return filepath.Join(string(d), key) }

// Load implements [Store].
func (d Dir) Load(_ context.Context, key string) ([]byte, error) {
	data, err := os.ReadFile(d.path(key))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return data, err
}

// Save implements [Store].
func (d Dir) Save(_ context.Context, key string, data []byte) error {
	return atomicfile.Write(d.path(key), data)
}

// Delete implements [Store].
func (d Dir) Delete(_ context.Context, key string) error {
	if err := os.Remove(d.path(key)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Lock implements [Store].
func (d Dir) Lock(ctx context.Context, key string) (unlock func(), err error) {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(d.path(key) + ".lock")
	if _, err := lock.TryLockContext(ctx, 50*time.Millisecond); err != nil {
		return nil, err
	}
	return func() { _ = lock.Unlock() }, nil
}

// A memoryStore serves one Credentials, whose turn is all the locking it needs.
type memoryStore struct{ data []byte }

func (m *memoryStore) Load(context.Context, string) ([]byte, error) { return m.data, nil }

func (m *memoryStore) Save(_ context.Context, _ string, data []byte) error {
	m.data = data
	return nil
}

func (m *memoryStore) Delete(ctx context.Context, key string) error { return m.Save(ctx, key, nil) }

func (*memoryStore) Lock(context.Context, string) (func(), error) { return func() {}, nil }
