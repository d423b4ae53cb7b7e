package gateway

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"encoding/base64"
	"strings"
	"time"

	"github.com/holdfast-mcp/holdfast/internal/store"
	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// statePrefix tells a requestState of holdfast's from a server's own, and has the format's version.
const statePrefix = "holdfast1."

func isSealed(state string) bool { return strings.HasPrefix(state, statePrefix) }

// roundState is what a requestState holds: where in which call the next round goes on.
type roundState struct {
	Call    string    `json:"call"`
	After   uint64    `json:"after"`
	Expires time.Time `json:"expires"`
	Nonce   string    `json:"nonce"` // claimed on use
}

// A sealer makes a roundState unreadable and unforgeable, with a key that all replicas share.
type sealer struct{ aead cipher.AEAD }

func newSealer(ctx context.Context, s *store.Store) (sealer, error) {
	key, err := s.Secret(ctx, "requestState")
	if err != nil {
		return sealer{}, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return sealer{}, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	return sealer{aead}, err
}

// seal makes a state that opens only with the same binding.
func (s sealer) seal(state roundState, binding []byte) string {
	sealed := s.aead.Seal(nil, nil, wire.Marshal(state), binding) //nolint:gosec // this AEAD draws its own nonce
	return statePrefix + base64.RawURLEncoding.EncodeToString(sealed)
}

func (s sealer) open(sealed string, binding []byte) (state roundState, ok bool) {
	data, err := base64.RawURLEncoding.Strict().DecodeString(strings.TrimPrefix(sealed, statePrefix))
	if err == nil {
		data, err = s.aead.Open(nil, nil, data, binding)
	}
	if err == nil {
		err = wire.Unmarshal(data, &state)
	}
	return state, err == nil && time.Now().Before(state.Expires)
}
