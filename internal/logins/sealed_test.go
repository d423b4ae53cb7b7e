package logins

import (
	"bytes"
	"errors"
	"testing"
	"testing/synctest"

	"github.com/zalando/go-keyring"

	"github.com/holdfast-mcp/holdfast/oauth"
)

var token = []byte("a token")

// A fakeKeyring stands in for the machine's, which tests never touch.
type fakeKeyring struct {
	secret string
	err    error
}

func (k *fakeKeyring) over(dir oauth.Dir) *sealedDir {
	return &sealedDir{
		Dir: dir,
		get: func(string, string) (string, error) {
			if k.err == nil && k.secret == "" {
				return "", keyring.ErrNotFound
			}
			return k.secret, k.err
		},
		set: func(_, _, secret string) error {
			k.secret = secret
			return nil
		},
	}
}

func save(t *testing.T, s oauth.Store) {
	t.Helper()
	if err := s.Save(t.Context(), "key", token); err != nil {
		t.Fatal(err)
	}
}

func wantStored(t *testing.T, s oauth.Store, want []byte) {
	t.Helper()
	if got, err := s.Load(t.Context(), "key"); err != nil || !bytes.Equal(got, want) || (got == nil) != (want == nil) {
		t.Fatalf("got %q, %v; want %q", got, err, want)
	}
}

func TestFilesAreSealedWithTheKeyringsKey(t *testing.T) {
	dir, ring := oauth.Dir(t.TempDir()), &fakeKeyring{}
	wantStored(t, ring.over(dir), nil)
	if ring.secret != "" {
		t.Fatal("the keyring was used before there was a login")
	}
	save(t, ring.over(dir))
	if file, _ := dir.Load(t.Context(), "key"); bytes.Contains(file, token) {
		t.Fatal("the file holds the token")
	}

	ring.err = errors.New("locked")
	restarted := ring.over(dir)
	if _, err := restarted.Load(t.Context(), "key"); !errors.Is(err, ring.err) {
		t.Fatalf("with a locked keyring: %v", err)
	}
	ring.err = nil
	wantStored(t, restarted, token)

	ring.secret = ""
	wantStored(t, ring.over(dir), nil)
}

func TestFilesArePlainWhenTheKeyringHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := oauth.Dir(t.TempDir())
		save(t, &sealedDir{Dir: dir, get: func(string, string) (string, error) {
			<-t.Context().Done()
			return "", t.Context().Err()
		}})
		wantStored(t, dir, token)
		wantStored(t, InDir(string(dir), false), token)
	})
}
