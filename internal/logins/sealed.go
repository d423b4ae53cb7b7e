package logins

import (
	"bytes"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"
	"time"

	"github.com/zalando/go-keyring"

	"github.com/holdfast-mcp/holdfast/oauth"
)

const (
	sealedPrefix   = "holdfast sealed login 1\n"
	keyringService = "holdfast"
	// keyringPatience is for a keyring that asks a person to unlock it.
	keyringPatience = 15 * time.Second
)

// sealedDir keeps logins in owner-only files, encrypted under one key that is
// in the system keyring. The logins themselves are not, because keyrings hold
// less than a large token. Where the keyring does not work, files are plain.
type sealedDir struct {
	oauth.Dir
	get func(service, user string) (string, error)
	set func(service, user, password string) error

	mu    sync.Mutex
	visit *keyringVisit // guarded by mu; under way, or the one that worked
}

// A keyringVisit is one attempt to get the key. It cannot be cancelled, so all
// callers share it, and it ends when the keyring answers.
type keyringVisit struct {
	done chan struct{}
	aead cipher.AEAD // set before done is closed, as is err
	err  error
}

// InDir returns an [oauth.Store] for one machine. With useKeyring, its files
// are encrypted if the system has a keyring.
func InDir(dir string, useKeyring bool) oauth.Store {
	// Without a session bus, the library would start one and leave it running.
	hasKeyring := runtime.GOOS == "darwin" || runtime.GOOS == "windows" || os.Getenv("DBUS_SESSION_BUS_ADDRESS") != ""
	if useKeyring && hasKeyring {
		return &sealedDir{Dir: oauth.Dir(dir), get: keyring.Get, set: keyring.Set}
	}
	return &sealedDir{Dir: oauth.Dir(dir)}
}

func (d *sealedDir) Load(ctx context.Context, key string) ([]byte, error) {
	data, err := d.Dir.Load(ctx, key)
	sealed, isSealed := bytes.CutPrefix(data, []byte(sealedPrefix))
	if !isSealed {
		return data, err
	}
	aead, err := d.cipher(ctx)
	if err != nil {
		return nil, fmt.Errorf("it is encrypted, and the system keyring cannot be read (%w); unlock that, or run holdfast logout and log in again", err)
	}
	// If the keyring has lost its key, the login is gone with it.
	data, _ = aead.Open(nil, nil, sealed, []byte(key))
	return data, nil
}

func (d *sealedDir) Save(ctx context.Context, key string, data []byte) error {
	if aead, err := d.cipher(ctx); err == nil {
		data = aead.Seal([]byte(sealedPrefix), nil, data, []byte(key)) //nolint:gosec // this AEAD makes its own random nonce
	} else if ctx.Err() != nil {
		return err
	}
	return d.Dir.Save(ctx, key, data)
}

func (d *sealedDir) cipher(ctx context.Context) (cipher.AEAD, error) {
	if d.get == nil {
		return nil, errors.New("this process has none")
	}
	visit := d.joinVisit()
	select {
	case <-visit.done:
		return visit.aead, visit.err
	case <-time.After(keyringPatience):
		return nil, errors.New("it does not answer")
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (d *sealedDir) joinVisit() *keyringVisit {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.visit != nil {
		return d.visit
	}
	visit := &keyringVisit{done: make(chan struct{})}
	d.visit = visit
	go func() {
		defer close(visit.done)
		if visit.aead, visit.err = d.fetchCipher(); visit.err != nil {
			d.mu.Lock()
			defer d.mu.Unlock()
			d.visit = nil
		}
	}()
	return visit
}

func (d *sealedDir) fetchCipher() (cipher.AEAD, error) {
	secret, err := d.get(keyringService, string(d.Dir))
	if errors.Is(err, keyring.ErrNotFound) {
		secret = rand.Text()
		err = d.set(keyringService, string(d.Dir), secret)
	}
	if err != nil {
		return nil, err
	}
	key := sha256.Sum256([]byte(secret))
	block, err := aes.NewCipher(key[:])
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}
