package auth

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"strings"
)

const (
	// tokenPrefix lets people and secret scanners recognise a token.
	tokenPrefix = "hf_"
	hashPrefix  = "sha256:"

	// maxTokenBytes leaves room for a JWT that lists hundreds of groups.
	maxTokenBytes = 64 << 10
)

// A digest stands for a token. Only digests are ever compared, so the time a
// comparison takes says nothing of how near a guess came.
type digest [sha256.Size]byte

func digestOf(token string) digest { return sha256.Sum256([]byte(token)) }

func parseDigest(hash string) (digest, error) {
	digits, ok := strings.CutPrefix(hash, hashPrefix)
	sum, err := hex.DecodeString(digits)
	if !ok || err != nil || len(sum) != sha256.Size {
		return digest{}, errors.New(`tokenHash is not "sha256:" and 64 hexadecimal digits; make one with: holdfast token`)
	}
	return digest(sum), nil
}

// NewToken makes a random token, and the hash to keep in its place as an
// [Entry]'s TokenHash. With 256 random bits, a fast hash is enough.
func NewToken() (token, hash string) {
	secret := make([]byte, 32)
	rand.Read(secret)
	token = spell(secret)
	sum := digestOf(token)
	return token, hashPrefix + hex.EncodeToString(sum[:])
}

// Secrets keeps random values by name. It makes each on first use, and gives
// the same one ever after, on every replica.
type Secrets interface {
	Secret(ctx context.Context, name string) ([]byte, error)
}

// OwnerToken returns the token that guards a gateway with no principals.
func OwnerToken(ctx context.Context, secrets Secrets) (string, error) {
	secret, err := secrets.Secret(ctx, "owner-token")
	if err != nil {
		return "", fmt.Errorf("reading the gateway's token: %w", err)
	}
	return spell(secret), nil
}

func spell(secret []byte) string {
	return tokenPrefix + base64.RawURLEncoding.EncodeToString(secret)
}

// bearerToken returns the request's token, or "" unless it has exactly one.
func bearerToken(r *http.Request) string {
	const scheme = "Bearer "
	values := r.Header["Authorization"]
	if len(values) != 1 || len(values[0]) < len(scheme) || !strings.EqualFold(values[0][:len(scheme)], scheme) {
		return ""
	}
	return strings.TrimLeft(values[0][len(scheme):], " ")
}
