package process

import (
	"errors"
	"os"
)

// streams is one side of a child's three pipes.
type streams struct {
	stdin, stdout, stderr *os.File
}

// direction says which way a pipe's bytes flow.
type direction bool

const (
	toChild   direction = true
	fromChild direction = false
)

func openPipes() (ours, theirs streams, err error) {
	var inErr, outErr, errErr error
	ours.stdin, theirs.stdin, inErr = openPipe(toChild)
	ours.stdout, theirs.stdout, outErr = openPipe(fromChild)
	ours.stderr, theirs.stderr, errErr = openPipe(fromChild)
	if err = errors.Join(inErr, outErr, errErr); err != nil {
		closeAll(ours.stdin, ours.stdout, ours.stderr, theirs.stdin, theirs.stdout, theirs.stderr)
	}
	return ours, theirs, err
}

// closeAll closes pipe ends, which fails only for one that is closed already or was never opened.
func closeAll(files ...*os.File) {
	for _, f := range files {
		_ = f.Close()
	}
}
