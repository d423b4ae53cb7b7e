package store

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	formatVersion = 1
	formatKey     = "holdfast.format"

	// newWorkPercent is how much of a shelf new work may fill. The rest is for
	// finishing the work that was accepted.
	newWorkPercent = 80

	// Error codes of the JetStream API that its client does not name.
	codeNoRoomForStream   = 10047
	codeNotClustered      = 10074
	codeStoreFailed       = 10077
	codeAccountLimit      = 10002
	codeInvalidConfig     = 10052
	codeSubjectsOverlap   = 10065
	codeWriteInFlight     = 10164
	codeInsufficientSpace = 10023
)

// A shelf is one JetStream stream. Its subjects are PREFIX.item.> for rows or
// logs, and PREFIX.part.> for the pieces of those too large for one message.
type shelf struct {
	*link
	prefix  string
	config  jetstream.StreamConfig
	stream  jetstream.Stream
	readers chan struct{} // holds a place for each request to the leader

	mu       sync.Mutex // guards the fields below, and is never held over a request
	used     int64      // as last measured, plus what this replica wrote since
	measured time.Time
}

func newShelf(l *link, name string, maxBytes int64) *shelf {
	prefix := "holdfast." + name
	return &shelf{link: l, prefix: prefix, readers: make(chan struct{}, maxReaders), config: jetstream.StreamConfig{
		Name:     "HOLDFAST_" + strings.ToUpper(name),
		Subjects: []string{prefix + ".>"},
		Storage:  jetstream.FileStorage,
		Discard:  jetstream.DiscardNew,
		MaxBytes: maxBytes,
		Metadata: map[string]string{formatKey: strconv.Itoa(formatVersion)},
	}}
}

func newRowShelf(l *link, name string, maxBytes int64) *shelf {
	sh := newShelf(l, name, maxBytes)
	sh.config.MaxMsgsPerSubject = 1
	sh.config.AllowMsgTTL = true
	return sh
}

func newLogShelf(l *link, maxBytes int64, retention time.Duration) *shelf {
	sh := newShelf(l, "logs", maxBytes)
	sh.config.MaxAge = retention
	sh.config.AllowDirect = true
	sh.config.RePublish = &jetstream.RePublish{Source: sh.prefix + ".item.*", Destination: changedPrefix + "{{wildcard(1)}}", HeadersOnly: true}
	return sh
}

// token turns any text into one token of a subject.
func token(text string) string {
	sum := sha256.Sum256([]byte(text))
	return base64.RawURLEncoding.EncodeToString(sum[:18])
}

// provide finds or creates the stream, and brings its limits up to date.
func (sh *shelf) provide(ctx context.Context) error {
	return sh.persist(ctx, func(ctx context.Context) error {
		stream, err := sh.jetstream.Stream(ctx, sh.config.Name)
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			stream, err = sh.create(ctx)
		}
		if err != nil {
			return sh.setupError(err)
		}
		found := stream.CachedInfo().Config
		if version, err := strconv.Atoi(found.Metadata[formatKey]); err != nil || version > formatVersion {
			return fmt.Errorf("the store has format %q and this holdfast reads format %d: upgrade holdfast", found.Metadata[formatKey], formatVersion)
		}
		sh.stream = stream
		if found.MaxBytes == sh.config.MaxBytes && found.MaxAge == sh.config.MaxAge {
			return nil
		}
		// NATS meets a lower bound by dropping the oldest messages.
		found.MaxBytes = max(sh.config.MaxBytes, int64(stream.CachedInfo().State.Bytes)) //nolint:gosec // a size on disk
		found.MaxAge, found.Duplicates = sh.config.MaxAge, 0
		_, err = sh.jetstream.UpdateStream(ctx, found)
		return sh.setupError(err)
	})
}

func (sh *shelf) create(ctx context.Context) (jetstream.Stream, error) {
	config := sh.config
	config.Replicas = 3
	stream, err := sh.jetstream.CreateStream(ctx, config)
	if apiCode(err) == codeNotClustered {
		return sh.jetstream.CreateStream(ctx, sh.config)
	}
	return stream, err
}

func (sh *shelf) setupError(err error) error {
	if err == nil {
		return nil
	}
	switch apiCode(err) {
	case codeNoRoomForStream, codeAccountLimit:
		return fmt.Errorf("NATS has no room for the %d bytes of %s: raise its max_file_store: %w", sh.config.MaxBytes, sh.config.Name, err)
	case codeInvalidConfig, codeSubjectsOverlap:
		return fmt.Errorf("NATS refused the stream %s: %w", sh.config.Name, err)
	}
	return transientError{fmt.Errorf("setting up %s (JetStream must be on, with one node or at least three): %w", sh.config.Name, err)}
}

func apiCode(err error) jetstream.ErrorCode {
	if api, ok := errors.AsType[*jetstream.APIError](err); ok {
		return api.ErrorCode
	}
	return 0
}

// admit returns ErrFull unless there is room for new work of this size.
func (sh *shelf) admit(ctx context.Context, size int) error {
	limit := sh.config.MaxBytes/100*newWorkPercent - int64(size)
	sh.mu.Lock()
	used, age := sh.used, time.Since(sh.measured)
	stale := age > time.Second || used > limit && age > 50*time.Millisecond
	if stale {
		sh.measured = time.Now() // others go by the estimate meanwhile
	}
	sh.mu.Unlock()

	if stale {
		var err error
		if used, err = sh.measure(ctx); err != nil {
			return err
		}
	}
	if used > limit {
		return ErrFull
	}
	return nil
}

func (sh *shelf) measure(ctx context.Context) (used int64, err error) {
	err = sh.persist(ctx, func(ctx context.Context) error {
		stream, err := sh.jetstream.Stream(ctx, sh.config.Name)
		if err != nil {
			return transientError{err}
		}
		used = int64(stream.CachedInfo().State.Bytes) //nolint:gosec // a size on disk
		sh.mu.Lock()
		defer sh.mu.Unlock()
		sh.used = used
		return nil
	})
	return used, err
}

func (sh *shelf) grew(size int) {
	const overhead = 100 // NATS's framing and headers
	sh.mu.Lock()
	defer sh.mu.Unlock()
	sh.used += int64(size + overhead)
}
