package store

import "errors"

var (
	// ErrNotFound reports a row or log that is absent, deleted or expired.
	ErrNotFound = errors.New("not in the store")
	// ErrConflict reports a compare-and-swap that lost. Nothing was written.
	ErrConflict = errors.New("changed in the store by another writer")
	// ErrFull reports a write refused by the size bound. Nothing was written.
	ErrFull = errors.New("the store is full: it takes new work again as older work expires")
	// ErrUnavailable reports that the store did not answer. A write may have happened.
	ErrUnavailable = errors.New("the store is unavailable")
	// ErrFenced reports a write by a replica that has lost its lease.
	ErrFenced = errors.New("this replica has lost its lease")
)

// transientError is a failure that another attempt may cure.
type transientError struct{ error }

func (e transientError) Unwrap() error { return e.error }
