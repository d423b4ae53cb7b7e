package store

import (
	"errors"
	"fmt"
)

var (
	// ErrNotFound reports a row or log that is absent, deleted or expired.
	ErrNotFound = errors.New("not in the store")
	// ErrConflict reports a compare-and-swap that lost. Nothing was written.
	ErrConflict = errors.New("changed in the store by another writer")
	// ErrFull reports a write refused by the size bound. Nothing was written.
	ErrFull = errors.New("the store is full: it takes new work again as older work expires")
	// ErrUnavailable reports that the store did not answer. A write may have happened.
	ErrUnavailable = errors.New("the store is unavailable")
	// ErrUndelivered reports a message that reached nobody. It is also an ErrUnavailable.
	ErrUndelivered = fmt.Errorf("%w: the other replica cannot be reached", ErrUnavailable)
	// ErrExpired reports that the next record of a log is past its retention
	// time, though later ones are not. It is also an ErrNotFound.
	ErrExpired = fmt.Errorf("%w: the records have expired", ErrNotFound)
	// ErrFenced reports a write by a replica that has lost its lease.
	ErrFenced = errors.New("this replica has lost its lease")
)

// transientError is a failure that another attempt may cure.
type transientError struct{ error }

func (e transientError) Unwrap() error { return e.error }
